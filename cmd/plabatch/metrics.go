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

	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/sched"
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
	return store.Claim(ctx, path, func(old store.Reader) bool { return store.StartsWith(old, metricsMark) })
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

// writeMetrics writes the run's gauges for Prometheus's textfile collector.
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
	return publish(ctx, output, func(to io.Writer) error {
		g := gauges{out: out}
		g.single(lastSuccess, "When a run last exited 0, or 0 if none has.", success)
		g.single("plabatch_last_run_timestamp_seconds", "When the last run ended.", now)
		g.addOutcome(o)
		_, err := g.text.WriteTo(to)
		return err
	})
}

// gauges is the text of a metrics file. Each gauge has the label out, so that several jobs can share a collector.
type gauges struct {
	text bytes.Buffer
	out  string
	name string // of the gauge being written
}

// start begins a gauge, whose values follow.
func (g *gauges) start(name, help string) {
	g.name = name
	fmt.Fprintf(&g.text, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
}

func (g *gauges) value(labels string, value float64) {
	fmt.Fprintf(&g.text, "%s{out=\"%s\"%s} %s\n", g.name, g.out, labels, strconv.FormatFloat(value, 'f', -1, 64))
}

func (g *gauges) single(name, help string, value float64) {
	g.start(name, help)
	g.value("", value)
}

func (g *gauges) addOutcome(o *outcome) {
	g.single("plabatch_exit_code", "The last run's exit code.", float64(o.exitCode))
	g.single("plabatch_duration_seconds", "How long the last run took.", o.elapsed.Seconds())
	g.start("plabatch_stage_seconds", "Time by stage in the last run, added up over the workers.")
	for stage, name := range sched.StageNames {
		g.value(`,stage="`+name+`"`, o.progress.Time(sched.Stage(stage)).Seconds())
	}
	if o.Summary == nil {
		return
	}
	g.start("plabatch_models", "The last run's models by verdict.")
	for _, verdict := range model.Verdicts {
		g.value(`,verdict="`+string(verdict)+`"`, float64(o.Verdicts[verdict]))
	}
	g.single("plabatch_models_reused", "Models that the last run did not have to train.", float64(o.Reused))
	g.single("plabatch_rows", "Rows that the last run read.", float64(o.Rows))
	g.single("plabatch_rows_dropped", "Rows that the last run left out.", float64(o.Dropped))
	g.single("plabatch_stale_runs", "The most runs in a row that --partial has kept a classifier for.", float64(o.StaleRuns))
	g.single("plabatch_stale_classifiers", "Classifiers that failed a gate, which --partial kept or withheld.", float64(o.Stale.Count+o.Withheld.Count))
	g.start("plabatch_stale", "1 for each of the first 100 classifiers that --partial kept.")
	for _, f := range o.Stale.First {
		g.value(`,classifier="`+labelValue(f.Model)+`"`, 1)
	}
	for _, gauge := range qualityGauges {
		g.start(gauge.name, gauge.help)
		for _, f := range o.Evaluation {
			if value := gauge.metric(f); value != nil {
				g.value(`,label="`+labelValue(f.Label)+`",on="`+string(f.On)+`"`, *value)
			}
		}
	}
}

var qualityGauges = []struct {
	name, help string
	metric     func(metrics.Metrics) *float64
}{
	{"plabatch_accuracy", "The share of correct predictions.", func(f metrics.Metrics) *float64 { return f.Accuracy }},
	{"plabatch_balanced_accuracy", "The mean of the classes' recalls.", func(f metrics.Metrics) *float64 { return f.BalancedAccuracy }},
	{"plabatch_baseline", "The accuracy of always predicting the majority training class.", func(f metrics.Metrics) *float64 { return f.Baseline }},
	{"plabatch_auc", "The area under the ROC curve.", func(f metrics.Metrics) *float64 { return f.AUC }},
	{"plabatch_average_precision", "The area under the precision-recall curve.", func(f metrics.Metrics) *float64 { return f.AveragePrecision }},
	{"plabatch_log_loss", "The log loss of the probabilities.", func(f metrics.Metrics) *float64 { return f.LogLoss }},
}

// labelValue escapes text for a gauge's label.
func labelValue(text string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\ufffd"))
}
