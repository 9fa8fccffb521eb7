package sched

import (
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"sync/atomic"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// Job is a request to train.
type Job struct {
	Paths     []string
	Request   ingest.Request // its PerFile and Keep follow from the rest
	Options   model.Settings
	Share     model.Shard
	WarmStart string
	Gates     Gates
	Force     bool
	// The models go to Stream, as Arrow, or if that is nil to the file Out.
	Out    string
	Stream io.Writer
}

// Published reports whether the run's models replaced the output, or were rejected.
func (s *Summary) Published() bool { return s.Rejections.Count == 0 && s.Failed.Count == 0 }

// run is a Job under way.
type run struct {
	Job
	walker
	summary *Summary

	output         *store.Output // nil for a stream
	journal        journal
	previous       *model.File
	warm, replaced *priors
	// The models of previous and of the journal, by fingerprint.
	reusable, resumable map[string]*model.Model
	reused              atomic.Int64
	// How many models had a warm start, and a previous model to be compared with.
	warmed, compared int
}

func newRun(res Resources, job Job, progress *Progress) *run {
	job.Options.WarmStart = job.WarmStart != ""
	return &run{Job: job, walker: walker{Resources: res, progress: progress}, summary: new(Summary)}
}

// Train runs a job. A failed gate or model is no error: the Summary tells.
func Train(ctx context.Context, res Resources, job Job, progress *Progress) (*Summary, error) {
	r := newRun(res, job, progress)
	if job.Stream == nil {
		var err error
		r.output, err = store.Claim(ctx, job.Out, func(old store.Reader) bool { return store.HasKey(old, store.ModelsKey) })
		if err != nil {
			return nil, err
		}
		defer r.output.Close()
		r.journal.path = r.output.JournalPath()
		if err := r.readPrevious(ctx); err != nil {
			return nil, err
		}
	}
	arena := res.Memory.NewArena()
	defer arena.Free()
	if err := r.survey(ctx, arena); err != nil {
		return nil, err
	}
	r.gatherReusable(ctx)
	if job.Gates.MaxRegression != nil {
		r.replaced = newPriors(r.plan, r.previous)
	}
	r.checkFeatures()
	if job.Stream != nil {
		return r.summary, r.writeAll(ctx, model.NewStreamWriter, job.Stream)
	}
	return r.summary, r.publish(ctx)
}

// survey settles the columns and the plan.
func (r *run) survey(ctx context.Context, from dataset.Allocator) (err error) {
	defer r.progress.spent(Reading, time.Now())
	warm, err := r.openWarmStart(ctx)
	if err != nil {
		return fmt.Errorf("--warm-start: %w", err)
	}
	files, err := store.List(ctx, r.Paths)
	if err != nil {
		return err
	}
	request := r.Request
	request.PerFile = r.Options.PerFile
	request.Keep = keepFor(r.Share, request.PerFile, len(request.By) > 0)
	if r.input, err = ingest.Survey(ctx, r.Pool, from, files, request); err != nil {
		return err
	}
	footer := &model.Footer{Version: model.FormatVersion, Settings: r.Options, Columns: r.input.Columns, Shard: r.Share}
	if r.plan, err = newPlan(footer); err != nil {
		return err
	}
	r.warm = newPriors(r.plan, warm)
	s := r.summary
	s.Files, s.SkippedFiles, s.Columns, s.Terms = len(r.input.Files), r.input.Skipped, r.Columns, r.terms
	s.Verdicts = map[model.Verdict]int64{}
	for _, verdict := range model.Verdicts {
		s.Verdicts[verdict] = 0
	}
	return r.describeInputs(ctx)
}

// openWarmStart returns the models to start from, if any. A run that starts from its own output has
// none the first time.
func (r *run) openWarmStart(ctx context.Context) (*model.File, error) {
	switch {
	case r.WarmStart == "":
		return nil, nil
	case r.startsFromOut():
		return r.previous, nil
	}
	return model.Open(ctx, r.WarmStart)
}

func (j *Job) startsFromOut() bool {
	return j.WarmStart != "" && j.Stream == nil && path.Clean(j.WarmStart) == path.Clean(j.Out)
}

func (r *run) publish(ctx context.Context) error {
	draft, err := r.output.Create()
	if err != nil {
		return err
	}
	stopJournal := r.journal.keep(r.Footer)
	err = r.writeAll(ctx, model.NewWriter, draft)
	if stopJournal(err); err != nil {
		return err
	}
	defer r.progress.spent(Writing, time.Now())
	if r.summary.Published() {
		err = draft.Publish(ctx)
	} else {
		err = draft.Reject(ctx)
	}
	if err == nil {
		r.journal.remove()
	}
	return err
}

func (r *run) writeAll(ctx context.Context, start func(io.Writer, *model.Footer) (*model.Writer, error), to io.Writer) error {
	writer, err := start(to, r.Footer)
	if err != nil {
		return err
	}
	r.handle = r.fitSamples
	if err := r.walkInOrder(ctx, func(fits []*fit) error { return r.write(writer, fits) }); err != nil {
		return err
	}
	if err := r.completeSummary(); err != nil {
		return err
	}
	defer r.progress.spent(Writing, time.Now())
	return writer.Close()
}

func (r *run) write(writer *model.Writer, fits []*fit) error {
	defer r.progress.spent(Writing, time.Now())
	markBest(fits, len(r.sweeps))
	for _, f := range fits {
		r.summary.add(f.Model)
		if reason := r.Gates.check(f); reason != "" {
			r.summary.reject(f.Name, reason)
		}
		if withoutStart(f.Fingerprint) != f.Fingerprint {
			r.warmed++
		}
		if !math.IsNaN(f.previous) {
			r.compared++
		}
		if err := writer.Write(f.Model); err != nil {
			return err
		}
	}
	if r.summary.Models > model.MaxModels {
		return fmt.Errorf("the run is past the limit of %d models", model.MaxModels)
	}
	return nil
}

// Preview reads the input and plans a job's models, but neither trains nor writes.
func Preview(ctx context.Context, res Resources, job Job) (*Summary, error) {
	r := newRun(res, job, new(Progress))
	arena := res.Memory.NewArena()
	defer arena.Free()
	if err := r.survey(ctx, arena); err != nil {
		return nil, err
	}
	r.handle = func(context.Context, dataset.Allocator, []*sample, int) error { return nil }
	err := r.walkInOrder(ctx, func(fits []*fit) error {
		for _, f := range fits {
			r.summary.Models++
			if r.summary.Planned.add(f.Name, "%d rows", f.Rows); f.Verdict == model.Failed {
				r.summary.Failed.add(f.Name, "%s", f.Message)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.summary, r.completeSummary()
}
