package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
)

// thresholdGoals gives, for some goals, how far the predictions are above the target.
var thresholdGoals = map[string]func(metrics.Metrics) float64{
	"precision=0.5": func(m metrics.Metrics) float64 { return m.Precision[1] - 0.5 },
	"recall=0.8":    func(m metrics.Metrics) float64 { return m.Recall[1] - 0.8 },
}

func TestAThresholdMeetsItsTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	// With rarer frauds, few rows reach a precision of 0.5, and it is mostly noise.
	writeFrauds(t, "known", 1, 8000, -2)
	writeFrauds(t, "unseen", 2, 8000, -2)
	for goal, excess := range thresholdGoals {
		train := "train known --prove off --threshold " + goal
		if got := excess(summaryOf(t, 0, train).Evaluation[0]); got < 0 || got > 0.01 {
			t.Errorf("%s: the training rows are %v above it", goal, got)
		}
		runLine(t, 0, "audit models.parquet known")
		if s := rerun(t, train+" --folds 4"); s.Reused != 0 || math.Abs(excess(s.Evaluation[0])) > 0.03 {
			t.Errorf("%s: reused %d, and the folds are %v above it", goal, s.Reused, excess(s.Evaluation[0]))
		}
		if got := excess(metricsOf(t, "models.parquet unseen")); math.Abs(got) > 0.05 {
			t.Errorf("%s: unseen rows are %v above it", goal, got)
		}
		runLine(t, 0, "audit models.parquet known")
		if s := rerun(t, train+" --folds 4"); s.Trained != 0 {
			t.Errorf("%s: a rerun trained %d models", goal, s.Trained)
		}
	}
}

func TestAThresholdMovesOnlyTheDecision(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFrauds(t, "data", 1, 2000, -3)
	runLine(t, 0, "train data --folds 3 --out plain")
	plain, want := readModels(t, "plain").Models[0], predictPoints(t, "plain", "data")
	for _, goal := range []string{"accuracy", "balanced", "f1", "recall=1"} {
		runLine(t, 0, "train data --folds 3 --force --threshold "+goal)
		m := readModels(t, "models.parquet").Models[0]
		if !samePlane(m.Plane, plain.Plane, 0) || m.Verdict != plain.Verdict || m.Errors != plain.Errors || m.BiasShift == plain.BiasShift {
			t.Errorf("%s: got %s, want %s", goal, formatted(m), formatted(plain))
		}
		for i, p := range predictPoints(t, "models.parquet", "data") {
			shift := *p.Score - *want[i].Score - (m.BiasShift - plain.BiasShift)
			if math.Abs(*p.Probability-*want[i].Probability) > 1e-5 || math.Abs(shift) > 1e-9 || (*p.Score >= 0) != (*p.Prediction == 1) {
				t.Fatalf("%s: row %d has the score %v and the probability %v, want %v", goal, i, *p.Score, *p.Probability, *want[i].Probability)
			}
		}
	}
}

func TestAThresholdNeverSeesTheHoldoutsLabels(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 900, 3, 2)
	flipped := slices.Clone(rows)
	for i, p := range rows {
		flipped[i].label ^= p.shop / 2
	}
	writePoints(t, "data", rows)
	writePoints(t, "flipped", flipped)
	for _, flags := range []string{"f1", "recall=0.9 --folds 3", "precision=0.9 --folds 3"} {
		flags = " --features x,y --holdout-where shop=2 --force --threshold " + flags
		runLine(t, 0, "train data"+flags)
		runLine(t, 0, "audit models.parquet data")
		m, other := readModels(t, "models.parquet").Models[0], trained(t, "flipped"+flags)[0]
		if !samePlane(m.Predicting(), other.Predicting(), 0) || m.HoldoutErrors+other.HoldoutErrors != 300 {
			t.Errorf("%s: got %s and %s", flags, formatted(m), formatted(other))
		}
	}
}

func TestAThresholdNeedsTwoClassesAndAGoal(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 300, 1, 3))
	const train = "train data --features x,y --threshold"
	fails(t, exitError, finding.InvalidOptions, train+" f1", "two classes", "--positive")
	for _, goal := range []string{"", "0.5", "auc", "f1=0.5", "precision", "precision=0", "recall=1.1", "recall=NaN"} {
		fails(t, exitUsage, finding.InvalidOptions, fmt.Sprint(train, "=", goal, " --positive 2"), "--threshold")
	}
	says(t, 0, "train data --features z --positive 2 --holdout 0.5 --threshold precision=0.99", "misses --threshold precision=0.99")
}
