package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"plabatch/internal/compute"
	"plabatch/internal/evaluate"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

const (
	metricsMark = "# HELP plabatch_"
	lastSuccess = "plabatch_last_success_timestamp_seconds"
	// Another run holds the file only for as long as one small write takes.
	metricsTries, metricsPause = 25, 20 * time.Millisecond
)

// claimMetrics claims the file for a moment. A run does not hold it while it trains, since only --out
// may keep another from starting.
func claimMetrics(ctx context.Context, path string) (*store.Output, error) {
	return store.Claim(ctx, path, func(old store.Reader) bool {
		start := make([]byte, len(metricsMark))
		_, err := old.ReadAt(start, 0)
		return err == nil && string(start) == metricsMark
	})
}

// checkMetrics reports now what would keep the metrics from being written later.
func checkMetrics(ctx context.Context, path string) error {
	output, err := claimMetrics(ctx, path)
	switch {
	case err == nil:
		return output.Close()
	case errors.Is(err, store.ErrBusy):
		return nil
	}
	return err
}

// previousSuccess returns the last-success time of out in the metrics being replaced, or 0.
func previousSuccess(ctx context.Context, output *store.Output, out string) (float64, error) {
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
		if value, found := strings.CutPrefix(lines.Text(), lastSuccess+`{out="`+out+`"} `); found {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, lines.Err()
}

// writeMetrics writes the run's gauges for Prometheus's textfile collector. Each has the label
// out, so that several jobs can share a collector.
func writeMetrics(ctx context.Context, o *outcome) error {
	output, err := claimMetrics(ctx, o.metrics)
	for tries := 1; errors.Is(err, store.ErrBusy) && tries < metricsTries; tries++ {
		time.Sleep(metricsPause)
		output, err = claimMetrics(ctx, o.metrics)
	}
	if err != nil {
		return err
	}
	defer output.Close()

	out := labelValue(o.job.Out)
	now := float64(time.Now().UnixMilli()) / 1000
	success := now
	if o.exitCode != 0 {
		if success, err = previousSuccess(ctx, output, out); err != nil {
			return err
		}
	}
	var text bytes.Buffer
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
	for stage, name := range compute.StageNames {
		stages(`,stage="`+name+`"`, o.progress.Time(compute.Stage(stage)).Seconds())
	}
	if o.Summary != nil {
		models := gauge("plabatch_models", "The last run's models by verdict.")
		for _, verdict := range model.Verdicts {
			models(`,verdict="`+string(verdict)+`"`, float64(o.Verdicts[verdict]))
		}
		gauge("plabatch_models_reused", "Models that the last run did not have to train.")("", float64(o.Reused))
		gauge("plabatch_rows", "Rows that the last run read.")("", float64(o.Rows))
		gauge("plabatch_rows_dropped", "Rows that the last run left out.")("", float64(o.Dropped))
		quality := func(name, help string, figure func(evaluate.Figures) *float64) {
			set := gauge(name, help)
			for _, f := range o.Evaluation {
				if value := figure(f); value != nil {
					set(`,label="`+labelValue(f.Label)+`",on="`+string(f.On)+`"`, *value)
				}
			}
		}
		quality("plabatch_accuracy", "The share of right answers.", func(f evaluate.Figures) *float64 { return f.Accuracy })
		quality("plabatch_balanced_accuracy", "The mean of the classes' recalls.", func(f evaluate.Figures) *float64 { return f.BalancedAccuracy })
		quality("plabatch_baseline", "The accuracy of the commonest training class.", func(f evaluate.Figures) *float64 { return f.Baseline })
		quality("plabatch_auc", "The area under the ROC curve.", func(f evaluate.Figures) *float64 { return f.AUC })
		quality("plabatch_log_loss", "The log loss of the probabilities.", func(f evaluate.Figures) *float64 { return f.LogLoss })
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

// labelValue escapes text for a gauge's label.
func labelValue(text string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\ufffd"))
}
