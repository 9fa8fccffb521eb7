package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPrecisionAndRecallAreScikitLearns(t *testing.T) {
	var predictions []prediction
	weights := []float64{1, 2, 1, 1, 3, 1}
	for i, score := range []float64{0.1, 0.4, 0.35, 0.8, 0.4, -2} {
		predictions = append(predictions, prediction{Positive: i >= 2 && i < 5, Weight: weights[i], Score: score, Probability: math.NaN()})
	}
	// From precision_recall_curve with sample_weight, reversed and without its last point.
	const want = "[[0.2 1 NaN] [0.8 0.6667 NaN] [1 0.7143 NaN] [1 0.625 NaN] [1 0.5556 NaN]]"
	const negative = "[[0.25 1 NaN] [0.5 1 NaN] [0.5 0.6667 NaN] [1 0.5 NaN] [1 0.4444 NaN]]"
	if c := newCurves(predictions); fmt.Sprint(c.PrecisionRecall) != want || fmt.Sprint(c.Negative) != negative || c.Calibration != nil {
		t.Errorf("got %+v, want %s and %s", c, want, negative)
	}
	if c := newCurves(predictions[:1]); c != nil {
		t.Errorf("one class has the curves %+v", c)
	}
}

func TestCurvesOfManyRowsAreShortAndShowMiscalibration(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	predictions := make([]prediction, 50_000)
	for i := range predictions {
		p := random.Float64()
		predictions[i] = prediction{Positive: random.Float64() < p*p, Weight: 1, Score: p, Probability: p}
	}
	c := newCurves(predictions)
	if last := c.PrecisionRecall[len(c.PrecisionRecall)-1]; len(c.PrecisionRecall) > 200 || last[0] != 1 || math.Abs(float64(last[1])-1.0/3) > 0.01 {
		t.Errorf("the curve has %d points, and ends at %v", len(c.PrecisionRecall), last)
	}
	if len(c.Calibration) != maxBins {
		t.Fatalf("the bins are %v", c.Calibration)
	}
	for i, bin := range c.Calibration {
		if middle := (float64(i) + 0.5) / maxBins; math.Abs(float64(bin[0])-middle) > 0.01 || math.Abs(float64(bin[1])-middle*middle) > 0.03 || bin[2] != 5000 {
			t.Errorf("bin %d is %v", i, bin)
		}
	}
}

func TestCurvesKeepTheBestPointsAndCutOffsThatReachThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	predictions := make([]prediction, 5000)
	for i := range predictions {
		p := math.Pow(float64(random.IntN(900))/901, 8)
		predictions[i] = prediction{Positive: random.Float64() < p/10, Weight: float64(1 + i%3), Score: p, Probability: p}
	}
	from := func(cut float64) (recall, precision float64) {
		var all, above predictionSum
		all.add(predictions)
		above.add(slices.DeleteFunc(slices.Clone(predictions), func(p prediction) bool { return p.Probability < cut }))
		return above.positive / all.positive, above.positive / above.weight()
	}
	points := newCurves(slices.Clone(predictions)).PrecisionRecall
	for _, point := range points {
		if recall, precision := from(float64(point[2])); rounded(recall, shownDigits) != point[0] || rounded(precision, shownDigits) != point[1] {
			t.Errorf("the point %v has a recall of %v and a precision of %v", point, recall, precision)
		}
	}
	for _, p := range predictions {
		if !p.Positive {
			continue
		}
		recall, precision := from(p.Probability)
		tenth, least := number(math.Floor(10*recall)/10), rounded(precision, shownDigits)
		if tenth > 0 && !slices.ContainsFunc(points, func(point [3]number) bool { return point[0] >= tenth && point[1] >= least }) {
			t.Errorf("no point is as good as a recall of %v at a precision of %v", recall, precision)
		}
	}
}
