package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Case is a model from a file, with the rows that it would have in the given data.
type Case struct {
	// Stored is the model as the file has it. Model has its weights for the features of X.
	Stored, Model     *model.Model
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
func Revisit(ctx context.Context, res compute.Resources, models *model.File, files []store.File, visit Visitor) error {
	memory := res.Memory.NewArena()
	defer memory.Free()
	p, input, err := Reopen(ctx, res, memory, models, files)
	if err != nil {
		return err
	}
	stored := byName(models)
	return sched.Run(ctx, res, p, input, sched.Stages{
		Process: func(ctx context.Context, chunk sched.Chunk) error {
			for _, s := range chunk.Sets {
				if err := visitSet(ctx, res, p, s, stored, visit); err != nil {
					return err
				}
			}
			return nil
		},
		Write: func([]*plan.Classifier) error { return nil },
	})
}

// Reopen returns the plan of a models file, and the inputs bound to its columns.
func Reopen(ctx context.Context, res compute.Resources, from dataset.Allocator, models *model.File, files []store.File) (*plan.Plan, *ingest.Input, error) {
	p, err := plan.New(models.Footer)
	if err != nil {
		return nil, nil, err
	}
	perFile := p.Settings.PerFile
	request := ingest.Request{PerFile: perFile, Keep: plan.GroupFilter(p.Shard, perFile, len(p.Columns.By) > 0), Keys: models.Keys()}
	input, err := ingest.Reopen(ctx, res.Pool, from, files, p.Columns, request)
	return p, input, err
}

func visitSet(ctx context.Context, res compute.Resources, p *plan.Plan, s *plan.TrainingSet, stored map[string]*model.Model, visit Visitor) error {
	memory := res.Memory.NewArena()
	together := min(maxCases, max(1, maxCaseBytes/(4*s.Stored.Rows)))
	for some := range slices.Chunk(slices.Collect(s.Models()), together) {
		cases, err := casesOf(memory, p, some, stored)
		if err == nil && len(cases) > 0 {
			err = visit(ctx, cases)
		}
		memory.Free()
		if err != nil {
			return err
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
		found := stored[m.Name]
		if found == nil || found.Verdict == model.Failed || m.Verdict == model.Failed {
			continue
		}
		c := &Case{Stored: found, Model: found.WithSparse(m.Set.Sparse), X: &m.Set.X, planned: m, plan: p}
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
