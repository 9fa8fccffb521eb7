package sched

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/store"
)

// Case is a model from a file, with the rows that it would have in the given data.
type Case struct {
	Model             *model.Model
	X                 *dataset.Matrix // φ in the input's units, with missing values filled
	Training, Holdout []dataset.Example

	planned *fit
	walker  *walker
}

// Step is the plane after one update.
type Step = perceptron.Step

// Revisit finds each model's rows in the inputs again. It calls visit concurrently, with models
// that share rows, and the cases last only for the call. Failed models are left out, and so are
// those whose group the inputs lack.
func Revisit(ctx context.Context, res Resources, models *model.File, inputs []string, visit func(ctx context.Context, cases []*Case) error) error {
	return revisit(ctx, res, models, inputs, visit, func([]*fit) error { return nil })
}

// revisit is Revisit, and then passes take the models that the data calls for, in order.
func revisit(ctx context.Context, res Resources, models *model.File, inputs []string,
	visit func(ctx context.Context, cases []*Case) error, take func([]*fit) error,
) (err error) {
	w := &walker{Resources: res, progress: new(Progress)}
	if w.plan, err = newPlan(models.Footer); err != nil {
		return err
	}
	files, err := store.List(ctx, inputs)
	if err != nil {
		return err
	}
	arena := res.Memory.NewArena()
	defer arena.Free()
	perFile := w.Settings.PerFile
	request := ingest.Request{PerFile: perFile, Keep: keepFor(w.Shard, perFile, len(w.Columns.By) > 0)}
	if w.input, err = ingest.Reopen(ctx, res.Pool, arena, files, w.Columns, request); err != nil {
		return err
	}

	byName := make(map[string]*model.Model, len(models.Models))
	for _, m := range models.Models {
		byName[m.Name] = m
	}
	w.handle = func(ctx context.Context, _ dataset.Allocator, samples []*sample, _ int) error {
		arena := res.Memory.NewArena()
		defer arena.Free()
		for _, s := range samples {
			if s.failure != "" {
				for _, f := range s.fits {
					f.Fail(s.failure)
				}
				continue
			}
			most := min(maxTeam, max(1, teamBytes/(4*s.x.Rows)))
			for fits := range slices.Chunk(s.fits, most) {
				cases, err := w.casesOf(arena, fits, byName)
				if err == nil && len(cases) > 0 {
					err = visit(ctx, cases)
				}
				if arena.Free(); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return w.walkInOrder(ctx, take)
}

func (w *walker) casesOf(from dataset.Allocator, fits []*fit, byName map[string]*model.Model) (cases []*Case, err error) {
	for _, f := range fits {
		c := &Case{Model: byName[f.Name], X: &f.sample.x, planned: f, walker: w}
		if c.Model == nil || c.Model.Verdict == model.Failed {
			continue
		}
		if c.Training, err = f.examples(from, f.sample.training); err != nil {
			return nil, err
		}
		if c.Holdout, err = f.examples(from, f.sample.holdout); err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Witness returns the model's witness rows, and an error if one is not among Training.
func (c *Case) Witness() ([]dataset.Example, error) {
	s := c.planned.sample
	// A lone input is the same one under any name, as when it was first read from standard input.
	inputs := c.walker.Inputs
	lone := len(inputs) == 1 && len(s.table.Sources) == 1
	var witness []dataset.Example
	for _, named := range c.Model.Witness {
		file := slices.IndexFunc(s.table.Sources, func(source dataset.Source) bool {
			return source.Name == named.File || lone && inputs[0].Name == named.File
		})
		at := len(c.Training)
		if file >= 0 {
			at = sort.Search(at, func(i int) bool {
				return s.table.Position(s.group.From+c.Training[i].Row()) >= s.table.Sources[file].First+named.Row
			})
		}
		if at < len(c.Training) {
			found := s.witnessRows([]int64{int64(c.Training[at].Row())})[0]
			if found.File == s.table.Sources[file].Name && found.Row == named.Row && found.ID == named.ID {
				witness = append(witness, c.Training[at])
				continue
			}
		}
		return nil, fmt.Errorf("row %d of %q is not one of its training rows, or has another id", named.Row, named.File)
	}
	return witness, nil
}

// Replay trains the model again, and returns its start and its first updates, up to limit.
func (c *Case) Replay(ctx context.Context, limit int) ([]Step, error) {
	w := c.walker
	switch {
	case withoutStart(c.Model.Fingerprint) != c.planned.Fingerprint:
		return nil, errors.New("it was trained on other rows")
	case c.Model.Fingerprint != c.planned.Fingerprint:
		return nil, errors.New("it had a warm start")
	case c.planned.singleClass():
		return nil, errors.New("its rows hold one class, so it was not trained")
	}
	arena := w.Memory.NewArena()
	defer arena.Free()
	data, err := w.prepare(ctx, w.Pool, arena, c.planned.sample)
	if err != nil {
		return nil, err
	}
	problem := w.problem(c.planned, data)
	trainer := perceptron.Trainer{Options: w.Settings.Options, Kernel: w.Kernel, Memory: arena, Visited: new(atomic.Int64)}
	return trainer.Replay(ctx, &problem, limit)
}
