package main

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

func TestSplinesLearnCurves(t *testing.T) {
	t.Chdir(t.TempDir())
	writeRings(t, "old", 1, 1200)
	writeRings(t, "new", 2, 600)
	for _, flags := range []string{"", "--folds 3", "--holdout 0.2", "--fallback 100", "--missing flag", "--missing drop", "--multiclass ovr", "--warm-start models.parquet"} {
		s := summaryOf(t, 0, "train old --by shop --id id --missing mean --basis spline --force "+flags)
		runLine(t, 0, "audit models.parquet old")
		if got := accuracyOn(t, "models.parquet", "new"); got < 0.82 || flags == "" && accuracyOn(t, "models.parquet", "old") != *s.Accuracy {
			t.Errorf("%s: the accuracy is %v, and by train %v", flags, got, *s.Accuracy)
		}
	}
	const train = "train old --by shop --id id --missing mean --basis spline"
	runLine(t, 0, train)
	if s := rerun(t, train+" --kernel go --workers 3"); s.Trained != 0 {
		t.Errorf("a rerun trained %d models", s.Trained)
	}
	everyCommand(t, "models.parquet", "old")
}

func TestKnotsAreQuantilesOfTheTrainingRowsDespiteTies(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 2000, 2, 2)
	for i, p := range rows {
		rows[i].x += 100 * float64(p.shop) // these rows are held out
	}
	writePoints(t, "data", rows, columnOf("seldom", rows, func(p point) float64 { return max(p.y-0.9, 0) }),
		columnOf("three", rows, func(p point) int64 { return int64(3 * p.y) }), columnOf("same", rows, func(point) float64 { return 4 }),
		columnOf("flag", rows, func(p point) bool { return p.z > 0 }))
	runLine(t, 0, "train data --features x,seldom,three,same,flag --holdout-where shop=1 --basis spline")
	runLine(t, 0, "audit models.parquet data")
	file := readModels(t, "models.parquet")
	knots, terms := slices.Collect(slices.Chunk(file.Models[0].Knots, 7)), file.DenseTerms()
	if len(knots) != 4 || len(terms) != 25 || terms[0] != "x#0" || terms[24] != "flag" {
		t.Fatalf("the terms %v have the knots %v", terms, knots)
	}
	if seldom := knots[1]; floats.Distance(knots[0], floats.Span(make([]float64, 7), 0, 1), math.Inf(1)) > 0.04 ||
		seldom[0] != 0 || seldom[6] < 0.09 || len(slices.Compact(slices.Clone(seldom))) < 6 ||
		!slices.Equal(knots[2], []float64{0, 1, 2, 2, 2, 2, 2}) || !slices.Equal(knots[3], []float64{4, 4, 4, 4, 4, 4, 4}) {
		t.Errorf("the knots are %v", knots)
	}
}

// valley returns rows whose class is 1 where x is far from a half, with a gap between the classes.
func valley(rows int) []point {
	made := points(1, rows, 1, 2)
	for i, p := range made {
		made[i].label = int64(math.Abs(p.x-0.5) * 4)
	}
	return slices.DeleteFunc(made, func(p point) bool { return math.Abs(math.Abs(p.x-0.5)-0.25) < 0.05 })
}

func TestASplineHasAnExactVerdictAndACurveToRead(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", valley(400))
	const flags = "data --features y,x --prove full"
	runLine(t, 0, "train --basis spline "+flags)
	m := readModels(t, "models.parquet").Models[0]
	if linear := trained(t, flags)[0]; m.Verdict != model.Separable || linear.Verdict != model.NonSeparable {
		t.Errorf("the spline is %s, and the plane %s", m.Verdict, linear.Verdict)
	}
	printsAll(t, "show models.parquet label=1", "extreme values", "RAMP", "x#5")
	_, page := reportPage(t, "models.parquet")
	curves := reportData(t, page)[0].Body.Models[0].Detail.Splines
	if len(curves) != 2 || curves[0].Name != "x" || len(curves[0].Points) != 7 {
		t.Fatalf("the curves are %v", curves)
	}
	for k, weight := range m.Predicting().W[6:] {
		if from, to := curves[0].Points[k], curves[0].Points[k+1]; from[0] != m.Knots[7+k] || math.Abs(to[1]-from[1]-weight) > 0.1 {
			t.Errorf("ramp %d has the weight %v, and is drawn from %v to %v", k, weight, from, to)
		}
	}
}

// A start that separates the rows needs no update, so the weights are the earlier curve's at the new knots.
func TestAWarmStartFollowsTheEarlierCurve(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "valley", valley(400))
	writePoints(t, "fewer", valley(300))
	writePoints(t, "clear", clearPoints(1, 200, 1, 2))
	for _, c := range [][2]string{{"valley --features x,y --basis spline --max-margin", "fewer --features y,x"}, {"clear --features x,y", "clear --features y,x"}} {
		runLine(t, 0, "train --force --rule pocket --out before "+c[0])
		runLine(t, 0, "train --force --rule pocket --basis spline --warm-start before "+c[1])
		m := readModels(t, "models.parquet").Models[0]
		writeTable(t, "knots", values("y", m.Knots[:7]...), values("x", m.Knots[7:]...))
		before := predictPoints(t, "before", "knots")
		for k, now := range predictPoints(t, "models.parquet", "knots") {
			if m.Updates > 0 || math.Abs(*now.Score-*before[k].Score) > 1e-5*(1+math.Abs(*now.Score)) {
				t.Errorf("%s: after %d updates knot %d has the score %v, want %v", c[0], m.Updates, k, *now.Score, *before[k].Score)
			}
		}
	}
}

func TestDamagedKnotsAreFound(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", valley(100))
	runLine(t, 0, "train data --features x,y --basis spline")
	damage := func(change func([]float64) []float64) {
		alterModels(t, "models.parquet", "bad", func(f *model.File) { f.Classifiers[0].Transform.Knots = change(f.Classifiers[0].Transform.Knots) })
	}
	for _, change := range []func([]float64) []float64{
		func([]float64) []float64 { return nil },
		func(knots []float64) []float64 { return knots[:13] },
		func(knots []float64) []float64 { return slices.Repeat(knots, 2) },
		func(knots []float64) []float64 { return slices.Replace(knots, 2, 3, 9) },
		func(knots []float64) []float64 { return slices.Replace(knots, 0, 1, math.NaN()) },
		func(knots []float64) []float64 { return slices.Replace(knots, 13, 14, math.Inf(1)) },
	} {
		damage(change)
		fails(t, exitError, finding.BadModels, "predict bad data --out out", "knots")
	}
	damage(func(knots []float64) []float64 { return slices.Replace(knots, 0, 1, knots[0]-1e-9) })
	fails(t, exitRejected, finding.FalseClaim, "audit bad data")
}
