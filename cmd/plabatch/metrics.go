package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/store"
)

const (
	metricsMark = "# HELP plabatch_"
	lastSuccess = "plabatch_last_success_timestamp_seconds"
)

func claimMetrics(ctx context.Context, path string) (*store.Output, error) {
	output, err := store.Claim(ctx, path, func(old store.Reader) bool {
		start := make([]byte, len(metricsMark))
		_, err := old.ReadAt(start, 0)
		return err == nil && string(start) == metricsMark
	})
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	return output, nil
}

// previousSuccess returns the last-success time in the metrics being replaced, or 0.
func previousSuccess(ctx context.Context, output *store.Output) (float64, error) {
	file, exists := output.Previous()
	if !exists {
		return 0, nil
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	lines := bufio.NewScanner(io.NewSectionReader(reader, 0, reader.Size()))
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, lastSuccess+"{") {
			return strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		}
	}
	return 0, lines.Err()
}

// writeMetrics writes the run's gauges for Prometheus's textfile collector. Each has the label
// out, so that several jobs can share a collector.
func writeMetrics(ctx context.Context, output *store.Output, o *outcome) (err error) {
	now := float64(time.Now().UnixMilli()) / 1000
	success := now
	if o.exitCode != 0 {
		if success, err = previousSuccess(ctx, output); err != nil {
			return err
		}
	}
	var text bytes.Buffer
	out := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(o.job.Out, "\ufffd"))
	gauge := func(name, help string) func(labels string, value float64) {
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
		return func(labels string, value float64) {
			fmt.Fprintf(&text, "%s{out=\"%s\"%s} %s\n", name, out, labels, strconv.FormatFloat(value, 'f', -1, 64))
		}
	}

	gauge(lastSuccess, "When a run last exited 0, or 0 if none has.")("", success)
	gauge("plabatch_last_run_timestamp_seconds", "When the last run ended.")("", now)
	gauge("plabatch_exit_code", "The last run's exit code.")("", float64(o.exitCode))
	gauge("plabatch_duration_seconds", "How long the last run took.")("", o.elapsed.Seconds())
	stages := gauge("plabatch_stage_seconds", "Time by stage in the last run, added up over the workers.")
	for stage, name := range sched.StageNames {
		stages(`,stage="`+name+`"`, o.progress.Time(sched.Stage(stage)).Seconds())
	}
	if o.Summary != nil {
		models := gauge("plabatch_models", "The last run's models by verdict.")
		for _, verdict := range model.Verdicts {
			models(`,verdict="`+string(verdict)+`"`, float64(o.Verdicts[verdict]))
		}
		gauge("plabatch_models_reused", "Models that the last run did not have to train.")("", float64(o.Reused))
		gauge("plabatch_rows", "Rows that the last run read.")("", float64(o.Rows))
		gauge("plabatch_rows_dropped", "Rows that the last run left out.")("", float64(o.Dropped))
	}

	draft, err := output.Create()
	if err != nil {
		return err
	}
	if _, err := text.WriteTo(draft); err != nil {
		return err
	}
	return draft.Publish(ctx)
}
