package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Data is the inputs of a models file, bound to its columns again.
type Data struct {
	sched.Resources
	Plan    *plan.Plan
	input   *ingest.Input
	stored  map[string]storedModel // by name
	skipped map[string]bool        // the classifiers that --partial kept or withheld
}

type storedModel struct {
	*model.Model
	classifier *model.Classifier
}

// Open plans the run of a models file on some inputs.
func Open(ctx context.Context, res sched.Resources, models *model.File, files []store.File) (*Data, error) {
	p, err := plan.New(models.Footer)
	if err != nil {
		return nil, err
	}
	d := &Data{Resources: res, Plan: p, stored: map[string]storedModel{}, skipped: map[string]bool{}}
	for _, name := range models.Withheld {
		d.skipped[name] = true
	}
	for _, c := range models.Classifiers {
		if c.Stale != nil {
			d.skipped[c.Name] = true
			continue
		}
		for _, m := range c.Models {
			d.stored[m.Name] = storedModel{m, c}
		}
	}
	perFile := p.Settings.PerFile
	request := ingest.Request{PerFile: perFile, Keep: plan.GroupFilter(p.Shard, perFile, len(p.Columns.By) > 0), Keys: models.Keys()}
	request.Fills = p.Settings.Missing.Fills()
	if d.input, err = ingest.Reopen(ctx, res.Pool, files, p.Columns, request); err != nil {
		return nil, err
	}
	return d, nil
}

// Walk runs the data through some stages, in the same batches as training.
func Walk[R any](ctx context.Context, d *Data, stages sched.Stages[R]) error {
	return sched.Run(ctx, d.Resources, d.Plan, d.input, stages)
}

// Case is a stored model, with the rows that it would have in the data.
type Case struct {
	// Stored is the model as the file has it. Model has its weights for the features of X.
	Stored, Model     *model.Model
	X                 *dataset.Matrix // the transformed rows, in the input's units
	Training, Holdout []dataset.Example

	data    *Data
	set     *plan.TrainingSet
	target  *plan.Target
	planned *plan.Model
}

// The cases of one visit share a pass over their rows. There are at most maxCases, with about maxCaseBytes of examples.
const maxCases, maxCaseBytes = 64, 32 << 20

// Cases visits the stored models of a set that keep accepts and that have not failed. The cases are valid only during
// the visit.
func (d *Data) Cases(s *plan.TrainingSet, keep func(*model.Model) bool, visit func([]*Case) error) (err error) {
	var all []*Case
	for _, t := range s.Targets {
		for _, planned := range t.Planned {
			if m := d.stored[planned.Name].Model; m != nil && m.Verdict != model.Failed && planned.Verdict != model.Failed && keep(m) {
				all = append(all, &Case{Stored: m, X: &s.X, data: d, set: s, target: t, planned: planned})
			}
		}
	}
	memory := d.Memory.NewArena()
	defer memory.Free()
	for cases := range slices.Chunk(all, min(maxCases, max(1, maxCaseBytes/(4*max(s.Stored.Rows, 1))))) {
		for _, c := range cases {
			c.Model = c.Stored.WithSparse(s.Transform.Sparse)
			if c.Training, err = c.planned.Examples(memory, s.Training); err != nil {
				return err
			}
			if c.Holdout, err = c.planned.Examples(memory, s.Holdout); err != nil {
				return err
			}
		}
		if err := visit(cases); err != nil {
			return err
		}
		clear(cases)
		memory.Free()
	}
	return nil
}

// Predict calls take with a stored classifier's predictions for its evaluation rows. For out-of-fold predictions it
// retrains the folds.
func (d *Data) Predict(ctx context.Context, chunk sched.Chunk, s *plan.TrainingSet, t *plan.Target, c *model.Classifier, take func(*classify.Predictions)) (err error) {
	best := c.Best()
	if len(best) == 0 || len(t.Planned) == 0 || s.Failure != "" {
		return nil
	}
	var rules evaluate.Rules
	if sweep := best[0].Sweep; s.On == model.OnFolds {
		var fitted []fit.Result
		request := fit.FoldsOnly(s, t.Only(func(m *plan.Model) bool { return m.Sweep == sweep }))
		if fitted, err = fit.Run(ctx, d.Resources, d.Plan, chunk, []fit.Request{request}, nil); err == nil {
			rules, err = evaluate.Assemble(ctx, d.Pool, chunk.Memory, d.Plan.Footer, &fitted[0], sweep)
		}
	} else {
		rules.Final, err = classify.OnTerms(chunk.Memory, d.Plan.Footer, c, model.WithSparse(best, s.Transform.Sparse))
	}
	if err != nil {
		return err
	}
	return evaluate.Predict(ctx, d.Pool, s, []evaluate.Rules{rules}, s.On, s.Evaluated, func(_ int, p *classify.Predictions) { take(p) })
}

// Witness returns the model's witness rows, and an error if one is not among Training.
func (c *Case) Witness() (witness []dataset.Example, err error) {
	for _, named := range c.Model.Witness {
		row, inSet := c.data.Plan.Find(c.set, named)
		at, trained := slices.BinarySearchFunc(c.Training, row, func(e dataset.Example, row int) int { return e.Row() - row })
		if !inSet || !trained {
			return nil, fmt.Errorf("row %d of %q is not one of its training rows, or has another id", named.Row, named.File)
		}
		witness = append(witness, c.Training[at])
	}
	return witness, nil
}

// Replay trains the model again, and returns its start and its first updates, up to limit.
func (c *Case) Replay(ctx context.Context, limit int) ([]perceptron.Step, error) {
	switch {
	case !c.planned.SameRows(c.Model):
		return nil, errors.New("it was trained on other rows")
	case c.Model.Fingerprint != c.planned.Fingerprint:
		return nil, errors.New("it had a warm start")
	case c.data.Plan.Version < model.FormatVersion && c.data.Plan.Settings.Rule == perceptron.Averaged:
		return nil, errors.New("it was trained by an earlier release")
	case c.planned.SingleClass():
		return nil, errors.New("its rows hold one class, so it was not trained")
	}
	return fit.Replay(ctx, c.data.Resources, c.data.Plan, c.set, c.target, c.planned, limit)
}
