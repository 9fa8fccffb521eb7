package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/store"
	"plabatch/internal/train/gate"
)

// The previous models are kept for reuse if they fit in 1/reuseShare of the memory, or in minReuseBytes.
const reuseShare, minReuseBytes = 4, 32 << 20

// readPrevious reads the models that the run would replace. If they are damaged or too many the run
// does without them, unless a gate or the warm start needs them.
func (r *run) readPrevious(ctx context.Context, output *store.Output) (*gate.Previous, error) {
	file, exists := output.Previous()
	switch {
	case !exists:
		return nil, nil
	case r.job.needsPrevious():
		previous, _, err := r.scanPrevious(ctx, file, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		return previous, modelfile.RefuseAltered(file.Path, previous.Models())
	case r.job.Force:
		return nil, nil
	}
	previous, kept, err := r.scanPrevious(ctx, file, max(r.res.Memory.Limit()/reuseShare, minReuseBytes))
	switch {
	case errors.Is(err, finding.NewerFormat):
		return nil, fmt.Errorf("%w; use --force to replace it", err)
	case err != nil && (errors.As(err, new(*store.ReadError)) || ctx.Err() != nil):
		return nil, err
	case err != nil:
		r.summary.notef("training everything again: %v", err)
	case !kept:
		r.summary.notef("training everything again: the models in %q would take too large a share of --memory", file.Path)
	}
	return previous, nil
}

// scanPrevious takes the census of a models file, up to any damage. It keeps the models only if they are whole
// and fit in the given bytes. The result is nil if the footer cannot be read.
func (r *run) scanPrevious(ctx context.Context, file store.File, capacity int64) (previous *gate.Previous, kept bool, err error) {
	var classifiers []*model.Classifier
	footer, err := modelfile.Scan(ctx, file, func(footer *model.Footer, c *model.Classifier) {
		if previous == nil {
			previous = gate.NewPrevious(footer, r.plan.Footer)
		}
		previous.Count(c, capacity > 0)
		if classifiers, capacity = append(classifiers, c), capacity-c.Bytes(); capacity < 0 {
			classifiers = nil
		}
	})
	if footer == nil {
		return nil, false, err
	} else if err != nil {
		classifiers = nil
	}
	previous = cmp.Or(previous, gate.NewPrevious(footer, r.plan.Footer))
	previous.Classifiers = classifiers
	return previous, err == nil && capacity >= 0, err
}

func (j *Job) needsPrevious() bool {
	return j.Gates.MaxRegression != nil || j.Gates.Partial != nil || j.startsFromOut()
}

func (j *Job) startsFromOut() bool {
	return j.WarmStart != "" && j.Stream == nil && path.Clean(j.WarmStart) == path.Clean(j.Out)
}
