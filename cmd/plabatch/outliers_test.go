package main

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAWildValueIsNamedAndCannotRuinAModel(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		classes, every int
		value          float64
		flags          string
	}{
		{2, 2000, 1e9, ""}, {2, 2000, -1e300, ""}, {2, 50, -9999, ""}, {3, 50, -9999, ""},
		{3, 2000, 1e9, "--multiclass ovr"}, {3, 50, -9999, "--multiclass ovr"},
	} {
		rows := points(1, 2000, 1, c.classes)
		writePoints(t, "clean", rows)
		writePoints(t, "unseen", points(2, 2000, 1, c.classes))
		for i := 0; i < len(rows); i += c.every {
			rows[i].x = c.value
		}
		writePoints(t, "wild", rows)
		flags := " --features x,y,z --missing mean --prove off --force " + c.flags
		clean, wild := summaryOf(t, 0, "train clean --out sound"+flags), summaryOf(t, 0, "train wild"+flags)
		if strings.Contains(fmt.Sprint(clean.Notes), "extreme") || !strings.Contains(fmt.Sprint(wild.Notes), `typos, in "x";`) {
			t.Errorf("%+v: the notes are %q, and without the value %q", c, wild.Notes, clean.Notes)
		}
		got, want := accuracyOn(t, "models.parquet", "unseen"), accuracyOn(t, "sound", "unseen")
		allowed := 0.03
		if c.every == 50 && c.flags != "" {
			allowed = 0.04 // over seeds, ovr loses 0.025 ± 0.005
		}
		if fill := readModels(t, "models.parquet").Models[0].Fill[0]; got < want-allowed || math.Abs(fill-0.5) > 0.05 {
			t.Errorf("%+v: the accuracy is %v, want %v, and a missing x is %v", c, got, want, fill)
		}
		runLine(t, 0, "audit models.parquet wild")
	}
}

func TestASecondClusterIsNotTakenForOutliers(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, every := range []int{2, 5} {
		rows, mean := points(1, 1000, 1, 2), 0.0
		for i := range rows {
			if i%every == 0 {
				rows[i].x, rows[i].label = rows[i].x+1e4, 1
			}
			mean += rows[i].x / 1000
		}
		writePoints(t, "data", rows)
		s := summaryOf(t, 0, "train data --features x,y --missing mean --prove off --force")
		if fill := readModels(t, "models.parquet").Models[0].Fill[0]; strings.Contains(fmt.Sprint(s.Notes), "extreme") || math.Abs(fill-mean) > 1e-6 {
			t.Errorf("one row in %d: the mean is %v, want %v, and the notes are %q", every, fill, mean, s.Notes)
		}
	}
}
