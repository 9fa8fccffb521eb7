package main

import (
	"slices"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// clearPoints are points whose classes lie around the corners of a triangle, well apart.
func clearPoints(seed uint64, rows, shops, classes int) []point {
	made := points(seed, rows, shops, classes)
	for i := range made {
		p := &made[i]
		p.label = int64(i / shops % classes)
		p.x, p.y = p.x+[]float64{0, 3, 0}[p.label], p.y+[]float64{0, 0, 3}[p.label]
	}
	return made
}

func TestWarmStartGoesOnWhereItLeftOff(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 100, 1, 2)
	writePoints(t, "data", rows)
	const train = "train data --features x,y --epochs 9" + textbook + "--warm-start models.parquet"
	says(t, 0, train, "all started from scratch")
	first := readModels(t, "models.parquet").Models[0]
	runLine(t, 0, train)
	l := newLesson(rows, xy, against(1, 0))
	l.start = append(slices.Clone(first.W), first.Bias)
	l.check(t, readModels(t, "models.parquet").Models[0], perceptron.Classic, "the second run")
	runLine(t, 0, "audit models.parquet data")
	fails(t, exitError, noCode, "train data --warm-start nowhere", "--warm-start", "nowhere")
	fails(t, exitError, finding.BadModels, "train data --warm-start data", "--warm-start", "not a models")
}

// A start that separates the rows needs no update, if it is matched and converted rightly.
func TestWarmStartMatchesByName(t *testing.T) {
	t.Chdir(t.TempDir())
	three := clearPoints(1, 180, 3, 3)
	writePoints(t, "three", three)
	writePoints(t, "two", slices.DeleteFunc(slices.Clone(three), func(p point) bool { return p.label == 2 }))
	writePoints(t, "early", slices.DeleteFunc(slices.Clone(three), func(p point) bool { return p.shop == 2 }))
	writePoints(t, "late", slices.DeleteFunc(slices.Clone(three), func(p point) bool { return p.shop == 0 }))
	for _, c := range []struct {
		before, now string
		cold        []string
	}{
		{"three --features x,y,z", "three --features z,y,x", nil},
		{"three --features x,y,z --basis poly3", "three --features z,x,y --basis poly3", nil},
		{"three --features x,y", "three --features z,x,y --basis poly2", nil},
		{"three --features x,y --scale none --epochs 999", "three --features x,y", nil},
		{"three --features x,y", "three --features x,y --scale none", nil},
		{"three --features x,y --seed 1,2", "three --features x,y --seed 2,3", nil},
		{"three --features x,y", "two --features x,y", nil},
		{"two --features x,y", "two --features x,y --positive 0", nil},
		{"two --features x,y", "two --features x,y --classes 0,1,2", nil},
		{"two --features x,y", "three --features x,y --multiclass ovo", []string{"label=2-vs-0", "label=2-vs-1"}},
		{"early --features x,y --by shop --positive 1", "late --features x,y --by shop --positive 1", []string{"shop=2/label=1"}},
	} {
		runLine(t, 0, "train --force --margin 0 --multiclass ovr --out before "+c.before)
		for _, m := range trained(t, "--margin 0 --multiclass ovr --warm-start before "+c.now) {
			if (m.Updates > 0) != slices.Contains(c.cold, m.Name) || m.Verdict != model.Separable && m.Positives > 0 {
				t.Errorf("%s, then %s: %s is %s after %d updates", c.before, c.now, m.Name, m.Verdict, m.Updates)
			}
		}
	}
}
