package gate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/plan/plantest"
)

// shop is the true chances of a group's rows.
type shop struct {
	rows              int
	positive, missing float64
	// wrong is of today's models. Worse is that only the previous ones are right, and better that only today's are.
	wrong, worse, better float64
}

// simulation draws the results of nightly runs, and takes them through the gates.
type simulation struct {
	plan     *plan.Plan
	limits   Limits
	random   *rand.Rand
	previous *Previous
}

func newSimulation(t *testing.T, limits Limits) *simulation {
	p, err := plan.New(&model.Footer{Version: model.FormatVersion, Settings: model.DefaultSettings(perceptron.Averaged), Columns: feature.Columns{
		Features: []feature.Column{{Name: "x", Type: "float64"}},
		Labels:   []feature.Column{{Name: "label", Type: "int64", Values: []string{"0", "1"}}},
		By:       []feature.Column{{Name: "shop", Type: "int64"}},
	}})
	plantest.Check(t, err)
	return &simulation{plan: p, limits: limits, random: rand.New(rand.NewPCG(1, 1))}
}

func (s *simulation) count(rows, chance float64) float64 {
	if rows == 0 || chance == 0 || chance >= 1 {
		return rows * min(chance, 1)
	}
	return distuv.Binomial{N: rows, P: chance, Src: s.random}.Rand()
}

// classifier draws a shop's results.
func (s *simulation) classifier(number int, truth shop) (*model.Classifier, Comparison) {
	rows := float64(truth.rows)
	wrong := s.count(rows, truth.wrong)
	c := s.plan.NewClassifier(model.Group{File: dataset.Value{Null: true}, Key: []dataset.Value{{Text: fmt.Sprint(number)}}}, 0)
	c.Models = []*model.Model{{Task: model.Task{Positive: 1}, Best: true, Rows: int64(rows), Positives: int64(s.count(rows, truth.positive))}}
	c.Profile = &model.Profile{Rows: int64(rows), Missing: []model.MissingCount{{Column: "x", Rows: int64(s.count(rows, truth.missing))}}}
	c.Evaluation = &model.Evaluation{
		On: model.OnHoldout, Rows: int64(rows), SquaredWeights: rows, Confusion: []model.Cell{{Weight: rows - wrong}, {Predicted: 1, Weight: wrong}},
	}
	return &c, Comparison{
		Rows: int64(rows), Weight: rows, SquaredWeights: rows, Right: rows - wrong,
		Worse: s.count(wrong, truth.worse/truth.wrong), Better: s.count(rows-wrong, truth.better/(1-truth.wrong)),
	}
}

// night returns the failures of one run, which becomes the previous one if it has none.
func (s *simulation) night(shops []shop) finding.List {
	gates, totals := New(s.plan, s.limits, Consent{}, s.previous), metrics.NewTotals(s.plan.Footer, model.OnHoldout)
	today := NewPrevious(s.plan.Footer, s.plan.Footer)
	for number, truth := range shops {
		c, comparison := s.classifier(number, truth)
		gates.Add(c, 0, comparison)
		totals[0].Add(c)
		today.Count(c, false)
	}
	failures := gates.Close(metrics.OfTotals(totals)).Failures
	if failures.Count == 0 {
		s.previous = today
	}
	return failures
}

// healthyShops returns 400 shops of 5 to 2,000 rows. All but every tenth only just meet --min-accuracy 0.8
// and --max-regression 0.02, which is the worst case. A class and a feature's values are so rare that
// some nights have none.
func healthyShops() (shops []shop) {
	for i := range 400 {
		truth := shop{rows: int(5 * math.Pow(400, float64(i)/399)), positive: 2e-5, missing: 1 - 2e-5, wrong: 0.2, better: float64(i%3) * 0.01}
		if truth.worse = truth.better + 0.02; i%10 == 0 {
			truth.wrong, truth.worse = 0.1, truth.better/2
		}
		shops = append(shops, truth)
	}
	return shops
}

var nightly = Limits{MinAccuracy: new(0.8), MaxRegression: new(0.02)}

func TestUnderOneHealthyNightInAHundredFails(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a thousand nights")
	}
	const nights = 1000
	s, shops, alarms := newSimulation(t, nightly), healthyShops(), 0
	for range nights {
		if failures := s.night(shops); failures.Count > 0 {
			alarms++
			t.Log(failures.First)
		}
	}
	if alarms >= nights/100 {
		t.Errorf("%d of %d healthy nights failed", alarms, nights)
	}
}

func TestOneBadGroupAmongManyIsCaught(t *testing.T) {
	for gate, bad := range map[string]shop{
		"--min-accuracy":   {rows: 200, wrong: 0.45},
		"--max-regression": {rows: 400, wrong: 0.18, worse: 0.17, better: 0.01},
	} {
		s, shops := newSimulation(t, nightly), healthyShops()
		s.night(shops)
		shops[7] = bad
		for range 20 {
			if got := s.night(shops); got.Count != 1 || got.First[0].Model != "shop=7/label" || !strings.HasPrefix(got.First[0].Reason, gate) {
				t.Errorf("%s: got %v", gate, got)
			}
		}
	}
}

func TestALabelIsHeldToItsLimitsThoughNoGroupIsToBlame(t *testing.T) {
	s, shops := newSimulation(t, nightly), make([]shop, 4000)
	for i := range shops {
		shops[i] = shop{rows: 5, wrong: 0.22, worse: 0.03}
	}
	if got := s.night(shops); got.Count != 2 || got.First[0].Model != "label" || got.First[1].Model != "label" {
		t.Errorf("got %v", got)
	}
}

func TestAShareCollapsesOnlyBeyondChance(t *testing.T) {
	for counts, want := range map[[4]float64]bool{
		{500, 1000, 0, 1000}: true, {500, 1000, 190, 1000}: true, {500, 1000, 210, 1000}: false, {30, 1000, 0, 1000}: true,
		{5, 1000, 0, 1000}: false, {500, 1000, 0, 5}: false, {500, 1000, 0, 0}: false, {0, 0, 0, 1000}: false, {1000, 1000, 800, 1000}: false,
	} {
		if chance := chanceOfShare(presence{counts[0], counts[1] - counts[0]}, presence{counts[2], counts[3] - counts[2]}); chance < falseAlarms != want {
			t.Errorf("%v of %v, and then %v of %v: want %v", counts[0], counts[1], counts[2], counts[3], want)
		}
	}
}

// The true chance is summed over every outcome that is judged at least as bad.
func TestTheChanceOfAFallIsNeverUnderstated(t *testing.T) {
	const rows = 300
	for _, limit := range []float64{0, 0.02, 0.2} {
		for _, better := range []float64{0.001, 0.02, 0.2} {
			alarms := 0.0
			for lost := 0.0; lost <= rows; lost++ {
				for won := 0.0; won < lost && lost+won <= rows; won++ {
					if chanceOfFall(lost/rows, won/rows, rows, limit) < 1e-5 {
						alarms += distuv.Binomial{N: rows, P: better + limit}.Prob(lost) * distuv.Binomial{N: rows - lost, P: better / (1 - better - limit)}.Prob(won)
					}
				}
			}
			if alarms > 1e-5 || better > 0.01 && alarms < 1e-7 {
				t.Errorf("with a limit of %v, and %v of rows better, a chance of 1e-5 comes up with the chance %v", limit, better, alarms)
			}
		}
	}
}
