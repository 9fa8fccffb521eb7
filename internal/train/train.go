// Package train is the train command's pipeline, from a job to its published models and its summary.
package train

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"plabatch/internal/ingest"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/gate"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// Job is a request to train.
type Job struct {
	Paths     []string
	Request   ingest.Request // as the flags give it; openInput adds what follows from Settings and Shard
	Settings  model.Settings
	Shard     model.Shard
	WarmStart string
	Gates     gate.Limits
	Force     bool
	// Dense holds every feature as dense, which changes no result.
	Dense bool
	// The models go to Stream, as Arrow, or if that is nil to the file Out.
	Out    string
	Stream io.Writer
	// BeforePublish, if set, takes the summary before Out is replaced. If it fails, the run does.
	BeforePublish func(*Summary) error
}

// run is a Job under way.
type run struct {
	job       Job
	res       compute.Resources
	input     *ingest.Input
	plan      *plan.Plan
	warm      *reuse.Matcher
	cache     *reuse.Cache
	journal   reuse.Journal
	evaluator *metrics.Evaluator
	gates     *gate.Gates
	summary   *Summary
}

// pipeline loads the input, and takes each model through the stages to the writer.
func (r *run) pipeline(ctx context.Context, writer *modelfile.Writer) error {
	return sched.Run(ctx, r.res, r.plan, r.input, sched.Stages{ // load and prepare
		Known: r.cache.UnchangedFile,
		Process: func(ctx context.Context, chunk sched.Chunk) error {
			r.reuse(chunk.Sets)
			teams, err := fit.Teams(ctx, r.res, r.plan, chunk)
			if err != nil {
				return err
			}
			err = r.res.Pool.Each(ctx, len(teams), func(ctx context.Context, i int) error {
				defer teams[i].Free()
				if err := teams[i].Train(ctx); err != nil {
					return err
				}
				if err := teams[i].Audit(ctx); err != nil {
					return err
				}
				return teams[i].Prove(ctx, r.journal.Add)
			})
			if err != nil {
				return err
			}
			if err := r.evaluator.Evaluate(ctx, chunk.Sets); err != nil {
				return err
			}
			return r.gates.Compare(ctx, r.res, chunk.Sets)
		},
		Write: func(batch []*plan.Classifier) error { return r.write(writer, batch) },
	})
}

// Run runs a job. A failed gate or model is no error: the Summary tells.
func Run(ctx context.Context, res compute.Resources, job Job) (*Summary, error) {
	r := &run{job: job, res: res, cache: new(reuse.Cache), summary: new(Summary)}
	var output *store.Output
	var previous *gate.Previous
	if job.Stream == nil {
		var err error
		isModels := func(old store.Reader) bool { return store.HasKey(old, store.ModelsKey) }
		if output, err = store.Claim(ctx, job.Out, isModels); err != nil {
			return nil, err
		}
		defer output.Close()
		r.journal.Path = output.JournalPath()
		if previous, err = r.readPrevious(ctx, output); err != nil {
			return nil, err
		}
	}
	memory := res.Memory.NewArena()
	defer memory.Free()
	if err := r.makePlan(ctx, memory, previous); err != nil {
		return nil, err
	}
	r.evaluator, r.gates = metrics.NewEvaluator(res, r.plan, memory), gate.New(r.plan, job.Gates, previous)
	if err := r.digestInputs(ctx); err != nil {
		return nil, err
	}
	if output == nil {
		return r.summary, r.writeAll(ctx, modelfile.NewStreamWriter, job.Stream)
	}
	if !job.Force {
		r.cache = reuse.NewCache(ctx, r.plan, previous.Models(), &r.journal)
	}
	return r.summary, r.publish(ctx, output)
}

// reuse gives each model its warm start, and the record of an earlier run if that still stands.
func (r *run) reuse(sets []*plan.TrainingSet) {
	for _, s := range sets {
		for _, c := range s.Classifiers {
			r.warm.WarmStart(c)
			r.res.Progress.Models.Add(int64(r.cache.Complete(c)))
		}
	}
}

// publish runs the pipeline into a draft, which replaces the output unless a gate or a model has failed.
func (r *run) publish(ctx context.Context, output *store.Output) error {
	draft, err := output.Create()
	if err != nil {
		return err
	}
	stopJournal := r.journal.Keep(r.plan.Footer)
	err = r.writeAll(ctx, modelfile.NewWriter, draft)
	stopJournal(err)
	if err != nil {
		return err
	}
	if r.job.BeforePublish != nil {
		if err := r.job.BeforePublish(r.summary); err != nil {
			return err
		}
	}
	defer r.res.Progress.Spent(compute.Writing, time.Now())
	if r.summary.Published() {
		err = draft.Publish(ctx)
	} else {
		err = draft.Reject(ctx)
	}
	if err == nil {
		r.journal.Remove()
	}
	return err
}

// writeAll runs the pipeline into a new writer, and then completes the summary and closes the gates.
func (r *run) writeAll(ctx context.Context, start func(io.Writer, *model.Footer) (*modelfile.Writer, error), to io.Writer) error {
	writer, err := start(to, r.plan.Footer)
	if err != nil {
		return err
	}
	if err := r.pipeline(ctx, writer); err != nil {
		return err
	}
	if err := cmp.Or(r.warm.CheckHoldout(), r.evaluator.Complete(r.summary.totals), r.completeSummary()); err != nil {
		return err
	}
	var notes []string
	r.summary.Rejections, notes = r.gates.Close(r.summary.Evaluation, gate.Consent{
		Force: r.job.Force, NamedFeatures: len(r.job.Request.Features) > 0, NamedClasses: len(r.job.Request.Classes) > 0,
	})
	r.summary.Notes = append(r.summary.Notes, notes...)
	defer r.res.Progress.Spent(compute.Writing, time.Now())
	return writer.Close()
}

// write takes finished classifiers, in the file's order.
func (r *run) write(writer *modelfile.Writer, batch []*plan.Classifier) error {
	defer r.res.Progress.Spent(compute.Writing, time.Now())
	all := make(model.Records, 0, len(batch))
	for _, c := range batch {
		r.plan.AttachProfile(c)
		first := len(all)
		for _, m := range c.Models {
			all = append(all, m.Model)
		}
		r.summary.add(r.plan, c, all[first:])
		r.gates.Add(c, all[first:])
	}
	if err := writer.Write(all...); err != nil {
		return err
	}
	if r.summary.Models > model.MaxModels {
		return fmt.Errorf("the run is past the limit of %d models", model.MaxModels)
	}
	return nil
}
