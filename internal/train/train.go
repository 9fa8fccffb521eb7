// Package train is the train command's pipeline, from a job to its published models and its summary.
package train

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/gate"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// run is a Job under way.
type run struct {
	job       Job
	res       sched.Resources
	input     *ingest.Input
	plan      *plan.Plan
	warm      *reuse.Matcher
	cache     *reuse.Cache
	journal   reuse.Journal
	evaluator *evaluate.Evaluator
	previous  *gate.Previous // or nil
	gates     *gate.Gates
	decision  gate.Decision
	summary   *Summary
}

// outcome is what came of one target.
type outcome struct {
	*model.Classifier
	plan.RowCounts
	reused, warmed int   // models
	constant       []int // the terms that vary only by rounding
	outlying       []int // the features that have outliers
	comparison     gate.Comparison
}

// process takes a chunk's models from their plans to finished classifiers.
func (r *run) process(ctx context.Context, chunk sched.Chunk) ([]outcome, error) {
	var requests []fit.Request
	var outcomes []outcome
	for s, t := range chunk.Targets {
		request, reused := r.cache.Lookup(fit.Request{Set: s, Target: t, Starts: r.warm.WarmStart(s, t)})
		r.res.Progress.Models.Add(int64(reused))
		warmed := len(slices.DeleteFunc(slices.Clone(request.Starts), func(start *dataset.Plane) bool { return start == nil }))
		requests, outcomes = append(requests, request), append(outcomes, outcome{RowCounts: t.RowCounts, reused: reused, warmed: warmed})
	}
	fitted, err := fit.Run(ctx, r.res, r.plan, chunk, requests, r.journal.Add)
	if err != nil {
		return nil, err
	}
	classifiers, err := r.evaluator.Evaluate(ctx, fitted)
	if err != nil {
		return nil, err
	}
	for i, c := range classifiers {
		if outcomes[i].Classifier = c; fitted[i].Scaler != nil {
			outcomes[i].constant = fitted[i].Scaler.Constant
		}
		outcomes[i].outlying = fitted[i].Set.Outlying()
	}
	first := 0
	for _, s := range chunk.Sets {
		comparisons, err := r.gates.Compare(ctx, r.res, s, classifiers[first:][:len(s.Targets)])
		if err != nil {
			return nil, err
		}
		for i, comparison := range comparisons {
			outcomes[first+i].comparison = comparison
		}
		first += len(s.Targets)
	}
	return outcomes, nil
}

// unchangedFile returns the outcomes of a --per-file input whose previous classifiers still stand, or nil.
func (r *run) unchangedFile(input int) (outcomes []outcome) {
	for _, c := range r.cache.UnchangedFile(input) {
		e, dropped := c.Evaluation, c.Models[0].Dropped
		all, right, _ := e.Weights()
		outcomes = append(outcomes, outcome{
			Classifier: c, reused: len(c.Models),
			RowCounts:  plan.RowCounts{Dropped: dropped, HeldOut: c.Profile.Rows - dropped - r.plan.TrainingRows(c)},
			comparison: gate.Comparison{Rows: e.Rows, Weight: all, SquaredWeights: e.SquaredWeights, Right: right},
		})
	}
	return outcomes
}

// Run runs a job. A failed gate or model is no error: the Summary tells.
func Run(ctx context.Context, res sched.Resources, job Job) (*Summary, error) {
	r := &run{job: job, res: res, cache: new(reuse.Cache), summary: new(Summary)}
	var output *store.Output
	if job.Stream == nil {
		var err error
		isModels := func(old store.Reader) bool { return store.HasKey(old, store.ModelsKey) }
		if output, err = store.Claim(ctx, job.Out, isModels); err != nil {
			return nil, err
		}
		defer output.Close()
		r.journal.Path = output.JournalPath()
	}
	memory := res.Memory.NewArena()
	defer memory.Free()
	err := r.makePlan(ctx, memory)
	if err == nil && output != nil {
		r.previous, err = r.readPrevious(ctx, output)
	}
	if err == nil {
		err = r.matchWarmStart(ctx)
	}
	if err != nil {
		return nil, err
	}
	consent := gate.Consent{Force: job.Force, NamedFeatures: len(job.Request.Features) > 0, NamedClasses: len(job.Request.Classes) > 0}
	r.evaluator, r.gates = evaluate.New(res, r.plan, memory), gate.New(r.plan, job.Gates, consent, r.previous)
	if err := r.digestInputs(ctx); err != nil {
		return nil, err
	}
	if job.AsParquet {
		return r.summary, r.writeAll(ctx, modelfile.NewWriter, job.Stream)
	} else if output == nil {
		return r.summary, r.writeAll(ctx, modelfile.NewStreamWriter, job.Stream)
	}
	if !job.Force {
		r.cache = reuse.NewCache(ctx, r.plan, r.previous.Models(), &r.journal)
	}
	return r.summary, r.publish(ctx, output)
}

// publish runs the pipeline into a draft, which replaces the output unless a gate or a model has failed.
func (r *run) publish(ctx context.Context, output *store.Output) error {
	draft, err := output.Create()
	if err != nil {
		return err
	}
	stopJournal := r.journal.Keep(r.plan.Footer)
	if r.job.Gates.Partial == nil {
		err = r.writeAll(ctx, modelfile.NewWriter, draft)
	} else {
		err = r.writePartial(ctx, draft)
	}
	stopJournal(err)
	if err != nil {
		return err
	}
	if r.job.BeforePublish != nil {
		if err := r.job.BeforePublish(r.summary); err != nil {
			return err
		}
	}
	defer r.res.Progress.Spent(sched.Writing, time.Now())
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

// writePartial holds the models back until the gates have closed, and then replaces those that failed.
func (r *run) writePartial(ctx context.Context, to io.Writer) error {
	var held bytes.Buffer
	if err := r.writeAll(ctx, modelfile.NewWriter, &held); err != nil {
		return err
	} else if r.decision.Replaced == nil {
		_, err = held.WriteTo(to)
		return err
	}
	defer r.res.Progress.Spent(sched.Writing, time.Now())
	models, err := modelfile.Read(ctx, store.InMemory(r.job.Out, held.Bytes()))
	if err != nil {
		return err
	}
	r.summary.Stale = r.decision.Apply(models, r.previous.Models())
	r.summary.describePartial(models, r.decision)
	return modelfile.WriteFile(to, models)
}

// writeAll runs the pipeline into a new writer, and then completes the summary and closes the gates.
func (r *run) writeAll(ctx context.Context, start func(io.Writer, *model.Footer) (*modelfile.Writer, error), to io.Writer) error {
	writer, err := start(to, r.plan.Footer)
	if err != nil {
		return err
	}
	write := func(batch []outcome) error { return r.write(writer, batch) }
	if err := sched.Run(ctx, r.res, r.plan, r.input, sched.Stages[outcome]{Known: r.unchangedFile, Process: r.process, Write: write}); err != nil {
		return err
	}
	if err := cmp.Or(r.warm.CheckHoldout(), r.evaluator.Complete(r.summary.totals), r.completeSummary()); err != nil {
		return err
	}
	r.decision = r.gates.Close(r.summary.Evaluation)
	r.summary.Rejections, r.summary.Notes = r.decision.Failures, append(r.summary.Notes, r.decision.Notes...)
	defer r.res.Progress.Spent(sched.Writing, time.Now())
	return writer.Close()
}

// write takes finished classifiers, in the file's order.
func (r *run) write(writer *modelfile.Writer, batch []outcome) error {
	defer r.res.Progress.Spent(sched.Writing, time.Now())
	classifiers := make([]*model.Classifier, len(batch))
	for i, o := range batch {
		classifiers[i] = o.Classifier
		r.summary.add(r.plan, o)
		r.gates.Add(o.Classifier, o.Dropped, o.comparison)
	}
	if err := writer.Write(classifiers...); err != nil {
		return err
	}
	if r.summary.Models > model.MaxModels {
		return finding.PastLimit.Errorf("the run is past the limit of %d models", model.MaxModels)
	}
	return nil
}
