package metrics

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/metrics/calibrate"
	"plabatch/internal/model"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/compute"
	"plabatch/internal/train/plan"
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

// evaluation is one call of Evaluate, with buffers that last from one training set to the next.
type evaluation struct {
	*Evaluator
	scratch    *arena.Arena
	candidates []candidate
	// The queries at hand are about set and fold, and each has its tally.
	queries []classify.Query
	tallies []*tally
	set     *plan.TrainingSet
	fold    int
	take    func(query int, rows []int32, predictions []classify.Prediction) // count, bound once
}

// propose adds a candidate, which has the memory of an earlier one's tally.
func (j *evaluation) propose(planned *plan.Classifier, sweep int) {
	j.candidates = slices.Grow(j.candidates, 1)[:len(j.candidates)+1]
	c := &j.candidates[len(j.candidates)-1]
	*c = candidate{planned: planned, sweep: sweep, tally: tally{confusion: c.tally.confusion}}
}

// maxCandidates is how many classifiers share a pass over the rows.
const maxCandidates = 32

// Evaluate gives each classifier of the sets its best point of the sweep, its probabilities if the
// run has folds, and its evaluation.
func (e *Evaluator) Evaluate(ctx context.Context, sets []*plan.TrainingSet) error {
	defer e.Progress.Spent(compute.Evaluating, time.Now())
	memory := e.Memory.NewArena()
	defer memory.Free()
	j := &evaluation{Evaluator: e, scratch: memory}
	j.take = j.count
	held := 0 // about how many values the memory holds
	for _, s := range sets {
		j.candidates = j.candidates[:0]
		for _, c := range s.Classifiers {
			switch {
			case len(c.Models) == 0 || c.HasEvaluation:
			case !e.plan.IsWhole(c.Label):
				plan.MarkFewestErrors(c.Models, len(e.plan.Sweeps))
			default:
				sweep, err := j.bestSweep(ctx, c)
				if err != nil {
					return err
				}
				j.propose(c, sweep)
			}
		}
		for some := range slices.Chunk(j.candidates, maxCandidates) {
			if err := j.measure(ctx, some, s.On, s.Evaluated); err != nil {
				return err
			}
			for i := range some {
				if err := e.record(&some[i]); err != nil {
					return err
				}
			}
			// Freeing costs as much as evaluating a tiny group.
			if held += len(some[0].planned.Models) * (len(s.Evaluated) + s.X.Features()); held > 1<<12 || len(some) > 1 {
				memory.Free()
				held = 0
			}
		}
	}
	return nil
}

// bestSweep returns the first point of the sweep whose classifier is the most accurate. If the classes
// were balanced for training, they are here too.
func (j *evaluation) bestSweep(ctx context.Context, planned *plan.Classifier) (best int, err error) {
	if len(j.plan.Sweeps) == 1 {
		return 0, nil
	}
	on, rows := planned.Set.Choosing()
	top := math.Inf(-1)
	for first := 0; first < len(j.plan.Sweeps); first += maxCandidates {
		var candidates []candidate
		for sweep := first; sweep < min(first+maxCandidates, len(j.plan.Sweeps)); sweep++ {
			candidates = append(candidates, candidate{planned: planned, sweep: sweep})
		}
		if err := j.measure(ctx, candidates, on, rows); err != nil {
			return 0, err
		}
		for _, c := range candidates {
			if c.final == nil {
				continue
			}
			quality := c.evaluation.Accuracy()
			if j.plan.Settings.ClassWeight == model.Balanced {
				quality = c.evaluation.BalancedAccuracy()
			}
			if quality > top {
				best, top = c.sweep, quality
			}
		}
		j.scratch.Free()
	}
	return best, nil
}

// measure evaluates candidates of one training set on some of its rows.
func (j *evaluation) measure(ctx context.Context, candidates []candidate, on model.On, rows []int32) (err error) {
	j.set = candidates[0].planned.Set
	for i := range candidates {
		c := &candidates[i]
		if err := j.assemble(ctx, j.scratch, c); err != nil {
			return err
		}
		if c.final != nil {
			if c.tally.reset(c.final, len(j.plan.ClassIndices[c.planned.Label])); c.tally.binary {
				if c.tally.ranking, err = newRanking(j.scratch, len(rows), j.set.Weights != nil); err != nil {
					return err
				}
			}
		}
	}
	if on != model.OnFolds {
		err = j.prediction(ctx, candidates, rows, -1)
	} else {
		for fold, rows := range j.set.ByFold(rows) {
			err = cmp.Or(err, j.prediction(ctx, candidates, rows, fold))
		}
	}
	if err != nil {
		return err
	}
	return j.Pool.Each(ctx, len(candidates), func(_ context.Context, i int) (err error) {
		if c := &candidates[i]; c.final != nil {
			c.evaluation, err = c.tally.evaluation(j.scratch, on, c.tally.majority(c.planned.Classes, j.set))
		}
		return err
	})
}

// assemble makes a candidate's classifiers.
func (e *Evaluator) assemble(ctx context.Context, from dataset.Allocator, c *candidate) (err error) {
	atSweep := func(models []*plan.Model) model.Records { return e.plan.AtSweep(models, c.sweep) }
	c.final, c.folds, err = calibrate.Assemble(ctx, e.Pool, from, e.plan, c.planned, atSweep)
	return err
}

// prediction adds the answers for some rows to the candidates' tallies. They are those of a fold's
// classifiers, or if that is negative of the final ones.
func (j *evaluation) prediction(ctx context.Context, candidates []candidate, rows []int32, fold int) error {
	j.queries, j.tallies, j.fold = j.queries[:0], j.tallies[:0], fold
	for i := range candidates {
		c := &candidates[i]
		asked := c.final
		if asked != nil && fold >= 0 {
			asked = c.folds[fold]
		}
		if asked != nil {
			j.queries, j.tallies = append(j.queries, classify.Query{Classifier: asked, Truth: c.planned.Classes}), append(j.tallies, &c.tally)
		}
	}
	if len(j.queries) == 0 {
		return nil
	}
	return classify.Apply(ctx, j.Pool, nil, &j.set.X, rows, j.queries, j.take)
}

// count adds a query's answers to its tally.
func (j *evaluation) count(query int, rows []int32, predictions []classify.Prediction) {
	t, asked := j.tallies[query], &j.queries[query]
	first := len(t.ranking.scores)
	if t.add(rows, asked.Truth, j.set.Weights, predictions); j.fold >= 0 { // each fold's scores have their own scale
		t.ranking.calibrate(asked.Classifier, first)
	}
}

// majority returns the class with the most weight among a set's training rows.
func (t *tally) majority(classes []uint16, s *plan.TrainingSet) int64 {
	weights := make([]float64, t.confusion.size)
	if s.Weights == nil && len(s.Holdout) == 0 && t.rows == int64(len(s.Training)) { // the tally has them already
		for _, cell := range t.confusion.cells() {
			weights[cell.True+1] += cell.Weight
		}
		return int64(floats.MaxIdx(weights)) - 1
	}
	for _, row := range s.Training {
		weights[t.index(classes[row])+1] += s.Weight(row)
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
	return e.pools[c.planned.Label].keep(e.memory, c.planned.Name, c.tally.ranking)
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
