package gate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/train/plan/plantest"
)

// shapes draw the values of a feature: normal, skewed, heavy-tailed, mostly zero and a small count.
var shapes = []func(*rand.Rand) float64{
	(*rand.Rand).NormFloat64,
	func(r *rand.Rand) float64 { return math.Exp(1.5 * r.NormFloat64()) },
	func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() },
	func(r *rand.Rand) float64 { return float64(r.IntN(20)/19) * r.ExpFloat64() },
	func(r *rand.Rand) float64 { return math.Floor(r.ExpFloat64()) },
}

// drawn returns the classifier of a shop whose rows are drawn afresh, in a season from -1 to 1.
func (s *simulation) drawn(t *testing.T, number int, size, season, unit float64) *model.Classifier {
	rows := 2 + int(distuv.Poisson{Lambda: size * (1 + 0.3*season), Src: s.random}.Rand())
	c, _ := s.classifier(number, shop{rows: rows, positive: []float64{0.02, 0.2, 0.5}[number%3] * (1 + 0.2*season), missing: float64(number%4) * 0.1, wrong: 0.1})
	x, all := dataset.Matrix{Rows: rows, Width: 1, F64: make([]float64, rows)}, make([]int32, rows)
	for i := range all {
		all[i], x.F64[i] = int32(i), unit*(1+0.2*season)*shapes[number%len(shapes)](s.random)
	}
	scaler, err := dataset.FitScaler(t.Context(), nil, &x, all, dataset.Scaling{Robust: true})
	plantest.Check(t, err)
	c.Profile.Centre, c.Profile.Deviation, c.Profile.Spread = scaler.Centre, scaler.Deviation, x.Spreads(all)
	return c
}

func TestAThousandGroupsPassThroughGrowthAndSeasons(t *testing.T) {
	nights := 400
	if testing.Short() {
		nights = 10
	}
	s, alarms := newSimulation(t, Limits{}), 0
	// run has shops of about 3 to 300 rows, and multiplies the values of one by unit.
	run := func(night int, unit float64) Decision {
		gates, today := New(s.plan, s.limits, Consent{}, s.previous), NewPrevious(s.plan.Footer, s.plan.Footer)
		for number := range 1000 {
			size := 3 * math.Pow(100, float64(number)/999) * (1 + float64(night)/400)
			c := s.drawn(t, number, size, math.Sin(float64(night)), map[bool]float64{true: unit, false: 1}[number == 900])
			gates.Add(c, 0, Comparison{})
			today.Count(c, false)
		}
		d := gates.Close(nil)
		if d.Failures.Count == 0 {
			s.previous = today
		}
		return d
	}
	for night := range nights {
		if failures := run(night, 1).Failures; failures.Count > 0 {
			alarms++
			t.Log(night, failures.First)
		}
	}
	if 100*alarms >= nights {
		t.Errorf("%d of %d healthy nights failed", alarms, nights)
	}
	for _, unit := range []float64{0, 0.01, 100} {
		if got := run(nights, unit).Failures; !strings.Contains(fmt.Sprint(got.First), `shop=900/label`) {
			t.Errorf("one shop's values times %v: got %v", unit, got)
		}
	}
}
