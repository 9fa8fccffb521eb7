package sched

import (
	"context"
	"iter"
	"slices"
	"time"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/solver"
)

// overflowed is the one failure that the data alone does not show.
const overflowed = "the weights overflowed: use --scale standard, or a smaller --eta or --weight"

// judge audits trained models that share a sample, publishes the right weights of each, and gives
// it its verdict.
func (r *run) judge(ctx context.Context, from dataset.Allocator, trainees []*trainee) error {
	started, s := time.Now(), trainees[0].sample
	type candidate struct {
		*trainee
		source model.Source
	}
	var claims []audit.Claim
	var candidates []candidate
	examples := make([][]dataset.Example, len(trainees))
	for i, t := range trainees {
		var err error
		if examples[i], err = t.examples(from, s.training); err != nil {
			return err
		}
		first := len(claims)
		for source, plane := range t.record(r.Settings.Rule) {
			claims = append(claims, audit.Claim{Plane: plane, Examples: examples[i], ErrorsOnly: len(claims) > first})
			candidates = append(candidates, candidate{t, source})
		}
	}
	results, err := audit.Check(ctx, r.Pool, &s.x, claims)
	if err != nil {
		return err
	}
	for i, c := range candidates {
		claim := claims[i]
		if claim.ErrorsOnly {
			if results[i].Errors >= c.Errors {
				continue
			}
			if results[i], err = checkOne(ctx, r.Resources, &s.x, claim.Plane, claim.Examples); err != nil {
				return err
			}
		}
		c.publish(claim.Plane, c.source, results[i])
	}
	r.progress.spent(Auditing, started)

	return r.Pool.Each(ctx, len(trainees), func(ctx context.Context, i int) error {
		t := trainees[i]
		if t.Verdict != model.Failed {
			if err := r.conclude(ctx, from, t, examples[i]); err != nil {
				return err
			}
		}
		r.progress.Models.Add(1)
		r.journal.add(t.Model, true)
		return nil
	})
}

// record copies the account of training into the model, and yields the planes that it might
// publish, the preferred one first.
func (t *trainee) record(rule perceptron.Rule) iter.Seq2[model.Source, dataset.Plane] {
	return func(yield func(model.Source, dataset.Plane) bool) {
		result := &t.problem.Result
		t.Epochs, t.Updates, t.Mistakes, t.Stop = result.EpochsRun, result.Updates, result.Mistakes, result.Stop
		t.MarginBound = result.MarginBound
		switch {
		case t.singleClass():
			constant := dataset.Plane{W: make([]float64, t.sample.x.Width), Bias: float64(2*min(t.Positives, 1) - 1)}
			t.MarginBound = nan
			yield("", constant)
		case result.Overflowed:
			t.Fail(overflowed)
		case result.Kept.W == nil:
			yield(model.FromLast, result.Last)
		case rule == perceptron.Pocket:
			yield(model.FromPocket, result.Kept)
		default:
			_ = yield(model.FromAverage, result.Kept) && yield(model.FromLast, result.Last)
		}
	}
}

func (f *fit) publish(plane dataset.Plane, source model.Source, found audit.Result) {
	f.Plane, f.Source = plane, source
	f.Errors, f.Loss, f.MinMargin = found.Errors, found.Loss, found.MinMargin
}

// conclude settles the verdict of a model whose weights have been audited.
func (r *run) conclude(ctx context.Context, from dataset.Allocator, t *trainee, examples []dataset.Example) error {
	if !t.singleClass() {
		if err := r.prove(ctx, t, examples); err != nil {
			return err
		}
	}
	defer r.progress.spent(Auditing, time.Now())
	switch {
	case t.singleClass():
		t.Verdict = model.SingleClass
	case t.Errors == 0:
		t.Verdict, t.SeparatingFeature = model.Separable, r.separatingFeature(&t.sample.x, examples)
	case t.Witness != nil:
		t.Verdict = model.NonSeparable
	default:
		t.Verdict = model.LikelyNonSeparable
	}
	holdout, err := t.examples(from, t.sample.holdout)
	if err != nil || len(holdout) == 0 {
		return err
	}
	found, err := checkOne(ctx, r.Resources, &t.sample.x, t.Plane, holdout)
	t.HoldoutRows, t.HoldoutErrors = int64(len(holdout)), found.Mispredicted
	return err
}

func checkOne(ctx context.Context, res Resources, x *dataset.Matrix, plane dataset.Plane, examples []dataset.Example) (audit.Result, error) {
	results, err := audit.Check(ctx, res.Pool, x, []audit.Claim{{Plane: plane, Examples: examples}})
	if err != nil {
		return audit.Result{}, err
	}
	return results[0], nil
}

// prove sends the model to the solver if it has errors, or needs the widest margin.
func (r *run) prove(ctx context.Context, t *trainee, examples []dataset.Example) error {
	settle := t.Errors > 0 && r.Settings.Prove != model.ProveOff
	if !settle && !r.Settings.MaxMargin {
		return nil
	}
	defer r.progress.spent(Proving, time.Now())
	r.progress.InSolver.Add(1)
	defer r.progress.InSolver.Add(-1)
	x := &t.sample.x
	problem := solver.Problem{
		X: x, Examples: examples, Scaler: t.problem.Data.Scaler, Start: t.Plane,
		Progress: func(_, _ int) { r.progress.Rounds.Add(1) },
	}
	adopt := func(plane *dataset.Plane) error {
		found, err := checkOne(ctx, r.Resources, x, *plane, examples)
		t.publish(*plane, model.FromSolver, found)
		return err
	}

	if settle {
		if r.Settings.Prove == model.ProveAuto {
			problem.Budget = solver.AutoBudget(len(examples), x.Width, int(t.Epochs))
		}
		outcome, err := solver.Settle(ctx, r.Pool, problem)
		switch {
		case err != nil:
			return err
		case outcome.Separator != nil:
			if err := adopt(outcome.Separator); err != nil {
				return err
			}
		case outcome.Witness != nil:
			for _, e := range outcome.Witness {
				t.WitnessPlaces = append(t.WitnessPlaces, int64(e.Row()))
			}
			t.Witness = t.sample.witnessRows(t.WitnessPlaces)
		default:
			t.MarginBound = min(t.MarginBound, outcome.MarginBound)
		}
	}
	if !r.Settings.MaxMargin || t.Errors > 0 {
		return nil
	}
	problem.Start = t.Plane
	widest, err := solver.Widest(ctx, r.Pool, problem)
	if err != nil || widest == nil {
		t.Message = "the margin is too thin for --max-margin to widen"
		return err
	}
	return adopt(widest)
}

// separatingFeature returns the first of several features that parts the classes alone, or "".
func (p *plan) separatingFeature(x *dataset.Matrix, examples []dataset.Example) string {
	if len(p.features) == 1 {
		return ""
	}
	type extent struct {
		feature   int
		low, high [2]float64 // by class
	}
	apart := make([]extent, len(p.features))
	for j := range apart {
		apart[j] = extent{j, [2]float64{inf, inf}, [2]float64{-inf, -inf}}
	}
	buffer := make([]float64, x.Width)
	// Taking rows from both ends meets both classes soon even in sorted data.
	for i := 0; i < len(examples) && len(apart) > 0; i++ {
		e := examples[i/2]
		if i%2 == 1 {
			e = examples[len(examples)-1-i/2]
		}
		row, class := x.Row(e.Row(), buffer), e>>31
		for k := range apart {
			a := &apart[k]
			a.low[class], a.high[class] = min(a.low[class], row[a.feature]), max(a.high[class], row[a.feature])
		}
		apart = slices.DeleteFunc(apart, func(a extent) bool { return a.low[0] <= a.high[1] && a.low[1] <= a.high[0] })
	}
	if len(apart) == 0 {
		return ""
	}
	return p.features[apart[0].feature]
}
