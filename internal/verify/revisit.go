package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/fit"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/plan"
	"plabatch/internal/sched"
	"plabatch/internal/store"
)

// Case is a model from a file, with the rows that it would have in the given data.
type Case struct {
	Model             *model.Model
	X                 *dataset.Matrix // φ in the input's units, with missing values filled
	Training, Holdout []dataset.Example

	planned *plan.Model
	plan    *plan.Plan
}

// Visitor takes cases that share rows. They last only for the call, and many calls run at once.
type Visitor func(ctx context.Context, cases []*Case) error

// The cases of one visit share a pass over their rows. They are at most maxCases, whose lists of
// examples take at most about maxCaseBytes.
const maxCases, maxCaseBytes = 64, 32 << 20

// Revisit finds each model's rows in the inputs again. Failed models are left out, and so are those
// whose group the inputs lack.
func Revisit(ctx context.Context, res compute.Resources, models *model.File, inputs []string, visit Visitor) error {
	return revisit(ctx, res, models, inputs, visit, func(*plan.Classifier) error { return nil })
}

// revisit is Revisit that also passes on the classifiers that the data calls for, in order.
func revisit(ctx context.Context, res compute.Resources, models *model.File, inputs []string, visit Visitor, planned func(*plan.Classifier) error) error {
	p, err := plan.New(models.Footer)
	if err != nil {
		return err
	}
	files, err := store.List(ctx, inputs)
	if err != nil {
		return err
	}
	memory := res.Memory.NewArena()
	defer memory.Free()
	perFile := p.Settings.PerFile
	request := ingest.Request{PerFile: perFile, Keep: plan.GroupFilter(p.Shard, perFile, len(p.Columns.By) > 0)}
	input, err := ingest.Reopen(ctx, res.Pool, memory, files, p.Columns, request)
	if err != nil {
		return err
	}
	stored := byName(models)
	return sched.Run(ctx, res, p, input, sched.Stages{Write: planned, Process: func(ctx context.Context, chunk sched.Chunk) error {
		memory := res.Memory.NewArena()
		defer memory.Free()
		for _, s := range chunk.Sets {
			if err := confirmOverflows(ctx, res, p, s, stored); err != nil {
				return err
			}
			for some := range slices.Chunk(slices.Collect(s.Models()), min(maxCases, max(1, maxCaseBytes/(4*s.X.Rows)))) {
				cases, err := casesOf(memory, p, some, stored)
				if err == nil && len(cases) > 0 {
					err = visit(ctx, cases)
				}
				if memory.Free(); err != nil {
					return err
				}
			}
		}
		return nil
	}})
}

// confirmOverflows fails each planned model whose stored one failed in training, as it does again.
// A warm start cannot be repeated, so its failure is taken on trust.
func confirmOverflows(ctx context.Context, res compute.Resources, p *plan.Plan, s *plan.TrainingSet, stored map[string]*model.Model) (err error) {
	for m := range s.Models() {
		claimed := stored[m.Name]
		if claimed == nil || claimed.Verdict != model.Failed || m.Verdict == model.Failed || m.SingleClass() {
			continue
		}
		overflows := p.Settings.WarmStart
		if !overflows {
			if overflows, err = fit.Overflows(ctx, res, p, m); err != nil {
				return err
			}
		}
		if overflows {
			m.Fail(claimed.Message)
		}
	}
	return nil
}

func byName(file *model.File) map[string]*model.Model {
	models := make(map[string]*model.Model, len(file.Models))
	for _, m := range file.Models {
		models[m.Name] = m
	}
	return models
}

func casesOf(from dataset.Allocator, p *plan.Plan, planned []*plan.Model, stored map[string]*model.Model) (cases []*Case, err error) {
	for _, m := range planned {
		c := &Case{Model: stored[m.Name], X: &m.Set.X, planned: m, plan: p}
		if c.Model == nil || c.Model.Verdict == model.Failed || m.Verdict == model.Failed {
			continue
		}
		if c.Training, err = m.Examples(from, m.Set.Training); err != nil {
			return nil, err
		}
		if c.Holdout, err = m.Examples(from, m.Set.Holdout); err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Witness returns the model's witness rows, and an error if one is not among Training.
func (c *Case) Witness() (witness []dataset.Example, err error) {
	for _, named := range c.Model.Witness {
		row, inSet := c.plan.Find(c.planned.Set, named)
		at, trained := slices.BinarySearchFunc(c.Training, row, func(e dataset.Example, row int) int { return e.Row() - row })
		if !inSet || !trained {
			return nil, fmt.Errorf("row %d of %q is not one of its training rows, or has another id", named.Row, named.File)
		}
		witness = append(witness, c.Training[at])
	}
	return witness, nil
}

// Replay trains the model again, and returns its start and its first updates, up to limit.
func (c *Case) Replay(ctx context.Context, res compute.Resources, limit int) ([]perceptron.Step, error) {
	switch {
	case !c.planned.SameRows(c.Model):
		return nil, errors.New("it was trained on other rows")
	case c.Model.Fingerprint != c.planned.Fingerprint:
		return nil, errors.New("it had a warm start")
	case c.planned.SingleClass():
		return nil, errors.New("its rows hold one class, so it was not trained")
	}
	return fit.Replay(ctx, res, c.plan, c.planned, limit)
}
