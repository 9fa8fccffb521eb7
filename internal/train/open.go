package train

import (
	"context"
	"fmt"
	"time"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/gate"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/modelfile"
	"plabatch/internal/plan"
	"plabatch/internal/reuse"
	"plabatch/internal/store"
)

// makePlan opens the input, and settles its columns and the plan.
func (r *run) makePlan(ctx context.Context, from dataset.Allocator, previous *gate.Previous) (err error) {
	defer r.res.Progress.Spent(compute.Reading, time.Now())
	job := &r.job
	var warm *model.File
	if job.Settings.WarmStart = job.WarmStart != ""; job.startsFromOut() {
		warm = previous.Models() // there are none the first time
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
	request.FlagMissing = job.Settings.Missing == model.MissingFlag
	// A basis and a random start give a value to every term, so nothing would stay sparse.
	request.Sparse = job.Settings.Basis == dataset.Linear && job.Settings.Init == model.InitZero
	request.Scratch = r.res.Memory.NewArena()
	request.Keep = plan.GroupFilter(job.Shard, request.PerFile, len(request.By) > 0)
	if r.input, err = ingest.InferSchema(ctx, r.res.Pool, from, files, request); err != nil {
		return err
	}
	footer := &model.Footer{Version: model.FormatVersion, Settings: job.Settings, Columns: r.input.Columns, Shard: job.Shard}
	for i, file := range r.input.Files {
		footer.Inputs = append(footer.Inputs, model.Input{Name: file.Name, Rows: r.input.FileRows(i)})
	}
	if err := footer.DrawUnits(); err != nil {
		return err
	}
	if r.plan, err = plan.New(footer); err != nil {
		return err
	}
	if name, twice := dataset.Repeated(footer.DenseTerms()); twice {
		return fmt.Errorf("--basis %s would make a second term named %q: rename that column, or --exclude it", job.Settings.Basis, name)
	}
	for label, column := range footer.Columns.Labels {
		if !r.plan.IsWhole(label) && (job.Settings.Folds > 0 || job.Gates.MinAccuracy != nil || job.Gates.MaxRegression != nil) {
			return fmt.Errorf("--shard splits the %d classes of %q, so no shard can judge the classifier: leave out --folds, "+
				"--min-accuracy and --max-regression, and run evaluate on the merged models", len(column.Values), column.Name)
		}
	}
	r.plan.KeepGaps = job.Gates.MaxRegression != nil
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
