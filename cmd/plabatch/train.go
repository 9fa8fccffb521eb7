package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/sched"
	"plabatch/internal/train"
)

// outcome is all that is known of a run of train when it ends.
type outcome struct {
	*train.Summary // nil if it ended in an error
	*trainFlags
	kernel   string
	progress *sched.Progress
	elapsed  time.Duration
	spilled  int64
	err      error
	exitCode int
}

func trainCommand(ctx context.Context, c console, args []string) error {
	flags, err := parseTrain(c, args)
	if err != nil {
		return err
	}
	return runTrain(ctx, c, flags)
}

func runTrain(ctx context.Context, c console, flags *trainFlags) error {
	res, err := flags.resources.open()
	if err != nil {
		return err
	}
	defer res.Memory.Close()
	withMetrics := flags.metrics != "" && !flags.dryRun
	if withMetrics {
		if err := checkMetrics(ctx, flags.metrics); err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
	}

	asJSON := &jsonSummary{to: c.out}
	if flags.json {
		flags.job.BeforePublish = asJSON.start
	}
	o := flags.run(ctx, c, res)
	if withMetrics && o.exitCode != exitBusy {
		// The models are published or rejected by now, so this must not change the exit code.
		if err := writeMetrics(context.WithoutCancel(ctx), o); err != nil {
			fmt.Fprintln(c.err, "plabatch: --metrics:", printableLines(err.Error()))
		}
	}
	switch {
	case flags.json:
		if err := asJSON.finish(o); err != nil && o.err == nil {
			if flags.dryRun {
				return err
			}
			fmt.Fprintln(c.err, "plabatch:", err) // --out is replaced, which only exit code 0 may mean
		}
	case flags.dryRun && o.Summary != nil:
		text := bufio.NewWriter(c.out)
		o.printPlan(text)
		return cmp.Or(o.err, text.Flush())
	case !flags.quiet && o.Summary != nil:
		o.printSummary(c.err)
	}
	return o.err
}

func (t *trainFlags) run(ctx context.Context, c console, res sched.Resources) *outcome {
	o := &outcome{trainFlags: t, kernel: string(res.Kernel), progress: res.Progress}
	started, limited := time.Now(), ctx
	if t.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	if t.job.Stream != nil {
		t.job.Stream = impatientWriter{limited, t.job.Stream}
	}
	if t.dryRun {
		o.Summary, o.err = train.Preview(limited, res, t.job)
	} else {
		if !t.quiet && isTerminal(c.err) {
			defer showProgress(c.err, o.progress)()
		}
		o.Summary, o.err = train.Run(limited, res, t.job)
	}
	o.elapsed, o.spilled = time.Since(started), res.Memory.Spilled()

	switch {
	case o.err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		o.Summary = nil
		o.err = fmt.Errorf("timed out after %v", t.timeout)
		if t.job.Stream == nil && !t.job.Force && !t.dryRun {
			o.err = fmt.Errorf("%w; run the same command again to resume from the finished models", o.err)
		}
	case o.err != nil:
		o.Summary = nil
	case t.dryRun:
	case o.Rejections.Count > 0:
		o.err = o.refusal(exitRejected, "a gate failed", o.Rejections)
		if slices.ContainsFunc(o.Rejections.First, func(f finding.Finding) bool { return f.Code == finding.DataChanged }) {
			o.err = fmt.Errorf("%w\nif the data has really changed, accept that once with --force", o.err)
		}
	case o.Failed.Count > 0:
		o.err = o.refusal(exitSomeFailed, count(o.Failed.Count, "model")+" failed", o.Failed)
	}
	o.exitCode = exitCode(ctx, o.err)
	return o
}

func (o *outcome) refusal(code int, cause string, findings finding.List) error {
	if o.job.Stream == nil {
		cause += fmt.Sprintf(", so %s is unchanged and the results are in %[1]s.rejected", printable(o.job.Out))
	}
	return findingsError(code, cause, findings)
}
