package report

import (
	"fmt"
	"math"
	"math/rand/v2"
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
