package train

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/sched"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// makePlan opens the input, infers its columns and makes the plan.
func (r *run) makePlan(ctx context.Context, from dataset.Allocator) (err error) {
	defer r.res.Progress.Spent(sched.Reading, time.Now())
	r.job.Settings.WarmStart = r.job.WarmStart != ""
	if r.input, err = r.openInput(ctx, from); err != nil {
		return err
	}
	const heapPerFeature = 128 // for its name, its hash and its statistics
	_, sparse := r.input.Columns.Widths()
	r.res.Memory.LeaveToHeap(heapPerFeature * sparse)
	footer := &model.Footer{Version: model.FormatVersion, Settings: r.job.Settings, Columns: r.input.Columns, Shard: r.job.Shard}
	for i, file := range r.input.Files {
		footer.Inputs = append(footer.Inputs, model.Input{Name: file.Name, Rows: r.input.FileRows(i)})
	}
	if err := footer.DrawUnits(); err != nil {
		return err
	}
	if r.plan, err = plan.New(footer); err != nil {
		return err
	}
	if err := r.checkPlan(); err != nil {
		return err
	}
	r.plan.KeepMissing = r.job.Gates.MaxRegression != nil
	r.summary.describeInput(r.plan, r.input)
	return nil
}

// matchWarmStart finds the models that --warm-start names, if any.
func (r *run) matchWarmStart(ctx context.Context) (err error) {
	var warm *model.File
	if r.job.startsFromOut() {
		warm = r.previous.Models() // there are none the first time
	} else if r.job.WarmStart != "" {
		if warm, err = modelfile.Open(ctx, r.job.WarmStart); err != nil {
			return fmt.Errorf("--warm-start: %w", err)
		}
	}
	r.warm = reuse.NewMatcher(r.plan, warm)
	return nil
}

// openInput lists the job's files, and gives each column its role.
func (r *run) openInput(ctx context.Context, from dataset.Allocator) (_ *ingest.Input, err error) {
	files := r.job.Files
	if files == nil {
		if files, err = r.job.List(ctx); err != nil {
			return nil, err
		}
	}
	request, settings := r.job.Request, &r.job.Settings
	request.PerFile = settings.PerFile
	request.Fills, request.Splits = settings.Missing.Fills(), settings.Folds > 0 || settings.Holdout > 0
	request.FlagMissing = settings.Missing == model.MissingFlag
	// Products, units and a random start give a value to every term, so nothing would stay sparse.
	request.Sparse = !r.job.Dense && settings.Basis.IsAdditive() && settings.Init == model.InitZero
	request.Scratch = r.res.Memory.NewArena()
	request.Keep = plan.GroupFilter(r.job.Shard, request.PerFile, len(request.By) > 0)
	return ingest.InferSchema(ctx, r.res.Pool, from, files, request)
}

// checkPlan refuses flags that do not suit the input's columns.
func (r *run) checkPlan() error {
	p, gates := r.plan, r.job.Gates
	if name, twice := feature.Repeated(p.DenseTerms()); twice {
		return finding.BadColumn.Errorf("--basis %s would make a second term named %q: rename that column, or --exclude it", p.Settings.Basis, name)
	}
	needsWhole := p.Settings.Folds > 0 || gates.MinAccuracy != nil || gates.MaxRegression != nil
	for label, column := range p.Columns.Labels {
		if p.Settings.Threshold != "" && !p.IsBinary(label) {
			return finding.InvalidOptions.Errorf("--threshold needs two classes, but %q has %d: name one with --positive, "+
				"or use --class-weight balanced", column.Name, len(column.Values))
		}
		if needsWhole && !p.IsWhole(label) {
			return finding.InvalidOptions.Errorf("--shard splits the %d classes of %q, so no shard can evaluate the classifier: leave out --folds, "+
				"--min-accuracy and --max-regression, and run evaluate on the merged models", len(column.Values), column.Name)
		}
	}
	return nil
}

// digestInputs hashes the files of a --per-file run, so that a rerun can skip those that are unchanged, and those
// of a shard, so that merge can tell if it is outdated.
func (r *run) digestInputs(ctx context.Context) error {
	defer r.res.Progress.Spent(sched.Reading, time.Now())
	p, digests := r.plan, make([]string, len(r.input.Files))
	sharded := p.Shard.Count > 1
	err := r.res.Pool.Each(ctx, len(digests), func(ctx context.Context, i int) (err error) {
		file := r.input.Files[i]
		if p.Settings.PerFile && p.OwnsFile(file) && r.job.Stream == nil {
			p.Inputs[i].Digest, err = plan.DigestFile(ctx, file, true)
		}
		if sharded && err == nil { // a --per-file shard must not read the whole of the others' files
			digests[i], err = plan.DigestFile(ctx, file, !p.Settings.PerFile)
		}
		return err
	})
	if sharded {
		p.InputDigest = strconv.FormatUint(xxh3.HashString(strings.Join(digests, "")), 16)
	}
	return err
}
