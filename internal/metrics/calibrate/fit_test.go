package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"plabatch/internal/model"
)

// drawn returns rows whose classes follow a sigmoid of the calibrated scores.
func drawn(rows int, truth model.Calibration) *observations {
	random, o := rand.New(rand.NewPCG(1, 1)), new(observations)
	for range rows {
		score := random.NormFloat64()
		class := distuv.NewCategorical([]float64{1, math.Exp(truth.Logit(score))}, random).Rand()
		o.scores, o.classes, o.weights = append(o.scores, score), append(o.classes, int(class)), append(o.weights, 1)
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

// contests returns rows whose classes follow a softmax of the scores and the log priors.
func contests(rows int, truth model.Calibration, weight float64) (made []contest) {
	random, priors := rand.New(rand.NewPCG(1, 1)), []float64{0, -1, -2}
	for range rows {
		var scores, odds []float64
		for k, prior := range priors {
			scores = append(scores, random.NormFloat64())
			odds = append(odds, math.Exp(truth.Slope*scores[k]+truth.Intercept*prior))
		}
		made = append(made, contest{scores, priors, int(distuv.NewCategorical(odds, random).Rand()), weight})
	}
	return made
}

func TestASoftmaxIsRecoveredAndHeedsWeights(t *testing.T) {
	truth, backwards := model.Calibration{Slope: 2, Intercept: 0.5}, model.Calibration{Slope: -1}
	if got := fitSoftmax(append(contests(10_000, truth, 1), contests(10_000, backwards, 1e-4)...), byPriors, minGain); !near(got, truth) {
		t.Errorf("got %v, want %v", got, truth)
	}
	for _, rows := range []int{0, 1000} {
		if got := fitSoftmax(contests(rows, backwards, 1), byPriors, minGain); got != byPriors {
			t.Errorf("%d rows whose scores point the wrong way gave %v", rows, got)
		}
	}
}

func TestAFoldsRowsHaveNoPartInItsOwnFit(t *testing.T) {
	const rows, left = 300, 100
	all, byFold := drawn(rows, model.Calibration{Slope: 2}), [][]int32{make([]int32, left), make([]int32, rows-left)}
	rest := &observations{all.scores[left:], all.classes[left:], slices.Clone(all.weights[left:])}
	if got, want := all.without(byFold, 0).fitSigmoid(1, nil), rest.fitSigmoid(1, nil); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
