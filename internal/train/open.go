package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"time"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/modelfile"
	"plabatch/internal/plan"
	"plabatch/internal/reuse"
	"plabatch/internal/store"
)

// The previous models are kept for reuse if they fit in 1/reuseShare of the memory, or in leastReuseBytes.
const reuseShare, leastReuseBytes = 4, 32 << 20

// readPrevious reads the models that the run would replace. If they are damaged or too many the run
// does without them, unless a gate or the warm start needs them.
func (r *run) readPrevious(ctx context.Context, output *store.Output) (*model.File, error) {
	file, exists := output.Previous()
	needed := r.job.Gates.MaxRegression != nil || r.job.startsFromOut()
	if !exists || r.job.Force && !needed {
		return nil, nil
	}
	room := max(r.res.Memory.Limit()/reuseShare, leastReuseBytes)
	if needed {
		room = math.MaxInt64
	}
	previous, err := modelfile.ReadWithin(ctx, file, room)
	switch {
	case err == nil:
		return previous, nil
	case errors.Is(err, model.ErrNewer) && !needed:
		return nil, fmt.Errorf("%w; use --force to replace it", err)
	case needed || errors.As(err, new(*store.ReadError)) || ctx.Err() != nil:
		return nil, err
	}
	r.summary.notef("training everything again: %v", err)
	if previous == nil || previous.Footer == nil {
		return nil, nil
	}
	return &model.File{Footer: previous.Footer}, nil // for the gate on features
}

func (j *Job) startsFromOut() bool {
	return j.WarmStart != "" && j.Stream == nil && path.Clean(j.WarmStart) == path.Clean(j.Out)
}

// makePlan opens the input, and settles its columns and the plan.
func (r *run) makePlan(ctx context.Context, from dataset.Allocator, previous *model.File) (err error) {
	defer r.res.Progress.Spent(compute.Reading, time.Now())
	job := &r.job
	var warm *model.File
	if job.Settings.WarmStart = job.WarmStart != ""; job.startsFromOut() {
		warm = previous // there are none the first time
	} else if job.Settings.WarmStart {
		if warm, err = modelfile.Open(ctx, job.WarmStart); err != nil {
			return fmt.Errorf("--warm-start: %w", err)
		}
	}
	files, err := store.List(ctx, job.Paths)
	if err != nil {
		return err
	}
	request := job.Request
	request.PerFile = job.Settings.PerFile
	request.Keep = plan.GroupFilter(job.Shard, request.PerFile, len(request.By) > 0)
	if r.input, err = ingest.InferSchema(ctx, r.res.Pool, from, files, request); err != nil {
		return err
	}
	footer := &model.Footer{Version: model.FormatVersion, Settings: job.Settings, Columns: r.input.Columns, Shard: job.Shard}
	for i, file := range r.input.Files {
		footer.Inputs = append(footer.Inputs, model.Input{Name: file.Name, Rows: r.input.FileRows(i)})
	}
	if r.plan, err = plan.New(footer); err != nil {
		return err
	}
	r.warm = reuse.NewMatcher(r.plan, warm)
	r.summary.describeInput(r.plan, r.input)
	return nil
}

// digestInputs hashes the files of a --per-file run, so that a rerun can skip those that are unchanged.
func (r *run) digestInputs(ctx context.Context) error {
	defer r.res.Progress.Spent(compute.Reading, time.Now())
	return r.res.Pool.Each(ctx, len(r.input.Files), func(ctx context.Context, i int) (err error) {
		if file := r.input.Files[i]; r.plan.Settings.PerFile && r.plan.OwnsFile(file) {
			r.plan.Inputs[i].Digest, err = plan.DigestFile(ctx, file)
		}
		return err
	})
}
