package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"plabatch/internal/model"
)

// drawn returns rows whose classes follow a softmax of the calibrated scores. With one calibration the
// other class has a logit of 0, and comes first.
func drawn(rows int, truth ...model.Calibration) *observations {
	random := rand.New(rand.NewPCG(1, 1))
	o := &observations{scores: make([]float64, rows*len(truth))}
	for row := range rows {
		var odds []float64
		if len(truth) == 1 {
			odds = append(odds, 1)
		}
		for k, c := range truth {
			o.scores[row*len(truth)+k] = random.NormFloat64()
			odds = append(odds, math.Exp(c.Logit(o.scores[row*len(truth)+k])))
		}
		o.classes, o.weights = append(o.classes, int(distuv.NewCategorical(odds, random).Rand())), append(o.weights, 1)
	}
	return o
}

func near(a, b model.Calibration) bool {
	return math.Abs(a.Slope-b.Slope) < 0.1 && math.Abs(a.Intercept-b.Intercept) < 0.1
}

func TestASigmoidIsRecoveredAndHeedsWeights(t *testing.T) {
	truth := model.Calibration{Slope: 2, Intercept: -1}
	if got := drawn(20_000, truth).fitSigmoid(1, nil); !near(got, truth) {
		t.Errorf("got %v, want %v", got, truth)
	}
	// Three times the weight on one class is three times its odds.
	o := drawn(20_000, truth)
	for i, class := range o.classes {
		o.weights[i] = float64(1 + 2*class)
	}
	truth.Intercept += math.Log(3)
	if got := o.fitSigmoid(1, nil); !near(got, truth) {
		t.Errorf("got %v, want %v", got, truth)
	}
}

func TestScoresThatPointTheWrongWayLeaveTheShareOfPositives(t *testing.T) {
	if got := drawn(5000, model.Calibration{Slope: -1}).fitSigmoid(1, nil); got.Slope != 0 || math.Abs(got.Intercept) > 0.1 {
		t.Errorf("got %v", got)
	}
}

func TestFewRowsNeverMakeACertainty(t *testing.T) {
	o := observations{scores: []float64{-1, -1, -1, 1, 1, 1}, classes: []int{0, 0, 0, 1, 1, 1}, weights: []float64{1, 1, 1, 1, 1, 1}}
	// Platt's prior gives three rows that agree odds of 4 to 1.
	if odds := math.Exp(o.fitSigmoid(1, nil).Logit(1)); math.Abs(odds-4) > 1e-2 {
		t.Errorf("the odds are %v", odds)
	}
}

func TestASoftmaxIsRecovered(t *testing.T) {
	truth := []model.Calibration{{Slope: 1}, {Slope: 2, Intercept: 1}, {Slope: 1.5, Intercept: -1}}
	fitted, err := drawn(20_000, truth...).fitSoftmax(t.Context(), 3, minSoftmaxGain)
	for k, got := range fitted {
		if got.Intercept -= fitted[0].Intercept; err != nil || !near(got, truth[k]) {
			t.Errorf("class %d has %v, want %v: %v", k, got, truth[k], err)
		}
	}
}

func TestAFoldsRowsHaveNoPartInItsOwnFit(t *testing.T) {
	const rows, left = 300, 100
	byFold := [][]int32{make([]int32, left), make([]int32, rows-left)}
	for _, classes := range []int{1, 11} {
		all := drawn(rows, slices.Repeat([]model.Calibration{{Slope: 2}}, classes)...)
		rest := &observations{all.scores[left*classes:], all.classes[left:], slices.Clone(all.weights[left:])}
		fit := func(o *observations) []model.Calibration {
			if classes == 1 {
				return []model.Calibration{o.fitSigmoid(1, nil)}
			}
			fitted, err := o.fitSoftmax(t.Context(), classes, minSoftmaxGain)
			if err != nil {
				t.Fatal(err)
			}
			return fitted
		}
		if got, want := fit(all.without(byFold, 0)), fit(rest); !slices.Equal(got, want) {
			t.Errorf("%d scores a row: got %v, want %v", classes, got, want)
		}
	}
}
