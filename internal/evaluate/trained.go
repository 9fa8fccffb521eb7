package evaluate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/arena"
	"plabatch/internal/calibrate"
	"plabatch/internal/classify"
	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/plan"
)

// Evaluator judges the classifiers of a run as they are trained. It is safe for concurrent use.
type Evaluator struct {
	compute.Resources
	plan *plan.Plan
	// pools has an entry for each label, in memory that lasts as long as the run. It is nil if the
	// scores are not needed.
	pools  []scorePool
	memory dataset.Allocator
}

// NewEvaluator returns the evaluator of a plan. With memory, which must outlast it, it keeps the scores
// that Complete needs.
func NewEvaluator(res compute.Resources, p *plan.Plan, memory dataset.Allocator) *Evaluator {
	e := &Evaluator{Resources: res, plan: p, memory: memory}
	if p.Grouped() && memory != nil {
		e.pools = make([]scorePool, len(p.Columns.Labels))
	}
	return e
}

// candidate is a classifier at one point of the sweep.
type candidate struct {
	planned *plan.Classifier
	sweep   int
	// final is what predict would apply, and folds its stand-in for each fold's rows. Either is nil
	// where a model failed.
	final *classify.Classifier
	folds []*classify.Classifier

	tally      tally
	evaluation *model.Evaluation
}

// maxCandidates is how many classifiers share a pass over the rows.
const maxCandidates = 32

// Evaluate gives each classifier of the sets its best point of the sweep, its probabilities if the
// run has folds, and its evaluation.
func (e *Evaluator) Evaluate(ctx context.Context, sets []*plan.TrainingSet) error {
	defer e.Progress.Spent(compute.Evaluating, time.Now())
	memory := e.Memory.NewArena()
	defer memory.Free()
	var candidates []*candidate
	held := 0 // about how many values the memory holds
	for _, s := range sets {
		candidates = candidates[:0]
		for _, c := range s.Classifiers {
			switch {
			case len(c.Models) == 0 || c.Settled:
			case !e.plan.IsWhole(c.Label):
				plan.MarkFewestErrors(c.Models, len(e.plan.Sweeps))
			default:
				sweep, err := e.bestSweep(ctx, memory, c)
				if err != nil {
					return err
				}
				candidates = append(candidates, &candidate{planned: c, sweep: sweep})
			}
		}
		for some := range slices.Chunk(candidates, maxCandidates) {
			if err := e.measure(ctx, memory, some, s.On, s.Judged); err != nil {
				return err
			}
			for _, c := range some {
				if err := e.record(c); err != nil {
					return err
				}
			}
			// Freeing costs as much as evaluating a tiny group.
			if held += len(some[0].planned.Models) * (len(s.Judged) + s.X.Features()); held > 1<<12 || len(some) > 1 {
				memory.Free()
				held = 0
			}
		}
	}
	return nil
}

// bestSweep returns the first point of the sweep whose classifier is the most accurate. If the classes
// were balanced for training, they are here too.
func (e *Evaluator) bestSweep(ctx context.Context, memory *arena.Arena, planned *plan.Classifier) (best int, err error) {
	if len(e.plan.Sweeps) == 1 {
		return 0, nil
	}
	on, rows := planned.Set.Choosing()
	top := math.Inf(-1)
	for first := 0; first < len(e.plan.Sweeps); first += maxCandidates {
		var candidates []*candidate
		for sweep := first; sweep < min(first+maxCandidates, len(e.plan.Sweeps)); sweep++ {
			candidates = append(candidates, &candidate{planned: planned, sweep: sweep})
		}
		if err := e.measure(ctx, memory, candidates, on, rows); err != nil {
			return 0, err
		}
		for _, c := range candidates {
			if c.final == nil {
				continue
			}
			quality := c.evaluation.Accuracy()
			if e.plan.Settings.ClassWeight == model.Balanced {
				quality = c.evaluation.BalancedAccuracy()
			}
			if quality > top {
				best, top = c.sweep, quality
			}
		}
		memory.Free()
	}
	return best, nil
}

// measure evaluates candidates of one training set on some of its rows.
func (e *Evaluator) measure(ctx context.Context, from dataset.Allocator, candidates []*candidate, on model.On, rows []int32) (err error) {
	s := candidates[0].planned.Set
	for _, c := range candidates {
		if err := e.assemble(ctx, from, c); err != nil {
			return err
		}
		if c.final != nil {
			c.tally = newTally(c.final, len(e.plan.Places[c.planned.Label]))
			if c.tally.binary {
				if c.tally.ranking, err = newRanking(from, len(rows), s.Weights != nil); err != nil {
					return err
				}
			}
		}
	}
	usable := candidates
	if failed := func(c *candidate) bool { return c.final == nil }; slices.ContainsFunc(candidates, failed) {
		usable = slices.DeleteFunc(slices.Clone(candidates), failed)
	}
	if on != model.OnFolds {
		err = e.answer(ctx, usable, rows, -1)
	} else {
		for fold, rows := range s.ByFold(rows) {
			err = cmp.Or(err, e.answer(ctx, usable, rows, fold))
		}
	}
	if err != nil {
		return err
	}
	return e.Pool.Each(ctx, len(usable), func(_ context.Context, i int) (err error) {
		c := usable[i]
		c.evaluation, err = c.tally.evaluation(from, on, c.tally.commonest(c.planned.Classes, s))
		return err
	})
}

// assemble makes a candidate's classifiers.
func (e *Evaluator) assemble(ctx context.Context, from dataset.Allocator, c *candidate) (err error) {
	of := func(models []*plan.Model) (*classify.Classifier, error) {
		return classify.Trained(from, e.plan.Footer, e.plan.Places[c.planned.Label], c.planned.Label, e.plan.AtSweep(models, c.sweep))
	}
	if c.final, err = of(c.planned.Models); err != nil || c.final == nil || c.planned.Folds == nil {
		return err
	}
	c.folds = make([]*classify.Classifier, len(c.planned.Folds))
	for fold, models := range c.planned.Folds {
		if c.folds[fold], err = of(models); err != nil {
			return err
		}
	}
	return calibrate.Classifier(ctx, e.Pool, c.planned, c.final, c.folds)
}

// answer adds the answers for some rows to the candidates' tallies. They are those of a fold's
// classifiers, or if that is negative of the final ones.
func (e *Evaluator) answer(ctx context.Context, candidates []*candidate, rows []int32, fold int) error {
	var queries []classify.Query
	var tallies []*tally
	for _, c := range candidates {
		asked := c.final
		if fold >= 0 {
			asked = c.folds[fold]
		}
		if asked != nil {
			queries, tallies = append(queries, classify.Query{Classifier: asked, Truth: c.planned.Classes}), append(tallies, &c.tally)
		}
	}
	if len(queries) == 0 {
		return nil
	}
	s := candidates[0].planned.Set
	return classify.Apply(ctx, e.Pool, nil, &s.X, rows, queries, func(query int, rows []int32, answers []classify.Answer) {
		t := tallies[query]
		first := len(t.ranking.scores)
		if t.add(rows, queries[query].Truth, s.Weights, answers); fold >= 0 { // each fold's scores have their own scale
			t.ranking.calibrate(queries[query].Classifier, first)
		}
	})
}

// commonest returns the class with the most weight among a set's training rows.
func (t *tally) commonest(classes []uint16, s *plan.TrainingSet) int64 {
	weights := make([]float64, len(t.confusion))
	if s.Weights == nil && len(s.Holdout) == 0 && t.rows == int64(len(s.Training)) { // the tally has them already
		for class, cells := range t.confusion {
			weights[class] = floats.Sum(cells)
		}
		return int64(floats.MaxIdx(weights)) - 1
	}
	for _, row := range s.Training {
		weights[t.index(classes[row])] += s.Weight(row)
	}
	return int64(floats.MaxIdx(weights)) - 1
}

// record marks the candidate's models as the best, and stores its figures with them.
func (e *Evaluator) record(c *candidate) error {
	for i, m := range c.planned.Models {
		m.Best = i%len(e.plan.Sweeps) == c.sweep
	}
	if c.final == nil {
		return nil
	}
	c.planned.Models[c.sweep].Evaluation = c.evaluation
	if c.folds != nil {
		for k, m := range c.final.Models {
			m.Calibration = new(c.final.Calibrations[k])
		}
	}
	if e.pools == nil || !c.tally.binary {
		return nil
	}
	if c.evaluation.On != model.OnFolds {
		c.tally.ranking.calibrate(c.final, 0)
	}
	return e.pools[c.planned.Label].keep(e.memory, c.tally.ranking)
}

// Complete gives the totals of a run with groups their AUCs, once every classifier is in them.
func (e *Evaluator) Complete(totals []*Total) error {
	defer e.Progress.Spent(compute.Evaluating, time.Now())
	memory := e.Memory.NewArena()
	defer memory.Free()
	for label := range e.pools {
		if err := e.pools[label].complete(memory, totals[label]); err != nil {
			return err
		}
		memory.Free()
	}
	return nil
}
