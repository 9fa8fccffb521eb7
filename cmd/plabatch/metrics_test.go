package main

import (
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"

	"plabatch/internal/store"
)

// readMetrics parses run.prom as Prometheus does. Each gauge is under its name and any label but out.
func readMetrics(t *testing.T, out string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(readFile(t, "run.prom")))
	check(t, err)
	gauges := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key, labels := strings.TrimPrefix(name, "plabatch_"), metric.GetLabel()
			if labels[0].GetValue() != out {
				t.Errorf("%s has the labels %v", name, labels)
			}
			for _, label := range labels[1:] {
				key += " " + label.GetValue()
			}
			gauges[key] = metric.GetGauge().GetValue()
		}
	}
	return gauges
}

func TestMetricsKeepTheLastSuccess(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCorners(t, "data", 1, 2)
	const out, success = "a \"b\"} \\\n", "last_success_timestamp_seconds"
	train := func(code int, flags string) map[string]float64 {
		t.Helper()
		runArgs(t, code, append(strings.Fields("train data --label xor --by shop --metrics run.prom "+flags), "--out", out)...)
		gauges := readMetrics(t, out)
		if gauges["exit_code"] != float64(code) {
			t.Errorf("%s: got %v", flags, gauges)
		}
		return gauges
	}
	if got, ok := train(exitError, "--id nothing")[success]; !ok || got != 0 {
		t.Errorf("the last success is %v before any", got)
	}
	good := train(0, "--features x,y")
	if _, timed := good["stage_seconds train"]; !timed || good["models non-separable"] != 2 || good["rows"] != 8 || good[success] < 1e9 {
		t.Errorf("got %v", good)
	}
	for flags, code := range map[string]int{"--id nothing": exitError, "--timeout 1ns": exitError, "--features x,y --require separable": exitRejected} {
		if got := train(code, flags)[success]; got != good[success] {
			t.Errorf("%s: the last success went from %v to %v", flags, good[success], got)
		}
	}
	runLine(t, exitError, "train absent --out other --metrics run.prom")
	if got := readMetrics(t, "other")[success]; got != 0 {
		t.Error("another job's success was taken over")
	}
}

func TestMetricsThatCannotBeWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 20, 1, 2))
	fails(t, exitError, noCode, "train data --metrics nowhere/run.prom", "--metrics", "not exist")
	fails(t, exitError, noCode, "train data --metrics data", "--metrics", "earlier output")
	if filesHere(t) != "data" {
		t.Errorf("left %s", filesHere(t))
	}

	hold := func(path string) *store.Output {
		held, err := store.Claim(t.Context(), path, func(store.Reader) bool { return true })
		check(t, err)
		return held
	}
	held := hold("run.prom")
	says(t, 0, "train data --metrics run.prom", "--metrics", "another run")
	check(t, held.Close())
	defer hold("models.parquet").Close()
	if fails(t, exitBusy, noCode, "train data --metrics run.prom", "models.parquet"); exists("run.prom") {
		t.Error("a run that never started wrote metrics")
	}
}
