package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/model/modelfile"
)

// heldOut returns the ids that a run holds out. Each row is a group, so those have no model.
func heldOut(t *testing.T, rows []point, flags string) map[string]bool {
	writePoints(t, "data", rows)
	held := map[string]bool{}
	for _, p := range rows {
		held[p.id] = true
	}
	for _, m := range trained(t, "data --by id --holdout 0.25 "+flags) {
		delete(held, m.Key[0].Text)
	}
	return held
}

func TestTheSameRowsAreHeldOutTomorrow(t *testing.T) {
	t.Chdir(t.TempDir())
	today := points(1, 1000, 3, 2)
	tomorrow := append(points(2, 200, 5, 2), today[100:]...)
	slices.Reverse(tomorrow)
	for first, second := range map[string]string{
		"--features x,y":                  "--features y,x --seed 5",
		"--features x --categorical shop": "--features x --categorical shop --basis poly2",
		"--features x --id id":            "--features z --id id",
	} {
		before, after := heldOut(t, today, first), heldOut(t, tomorrow, second)
		if len(before) < 200 || len(before) > 300 {
			t.Errorf("%s: held out %d of 1000 rows", first, len(before))
		}
		if moved := slices.IndexFunc(today[100:], func(p point) bool { return before[p.id] != after[p.id] }); moved >= 0 {
			t.Errorf("%s, then %s: %s changed sides", first, second, today[100+moved].id)
		}
	}
}

func TestHoldoutTakesItsShareOfPlainFeatures(t *testing.T) {
	t.Chdir(t.TempDir())
	var grid []point
	for i := range 10_000 {
		grid = append(grid, point{x: float64(i % 100), y: float64(i / 100), label: int64(i % 2)})
	}
	writePoints(t, "data", grid)
	if s := summaryOf(t, 0, "train data --holdout 0.1 --epochs 1 --prove off"); s.HeldOut < 900 || s.HeldOut > 1100 {
		t.Errorf("held out %d of 10,000 rows", s.HeldOut)
	}
}

func TestHeldOutRowsStayOutOfTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 300, 1, 2)
	held := heldOut(t, rows, "--features x,y")
	writePoints(t, "rest", slices.DeleteFunc(slices.Clone(rows), func(p point) bool { return held[p.id] }))
	got, want := trained(t, "data --features x,y --holdout 0.25")[0], trained(t, "rest --features x,y")[0]
	var wrong int64
	for _, p := range rows {
		if held[p.id] && (got.W[0]*p.x+got.W[1]*p.y+got.Bias >= 0) != (p.label == 1) {
			wrong++
		}
	}
	if !samePlane(got.Plane, want.Plane, 0) || got.Errors != want.Errors || got.HoldoutRows != int64(len(held)) || got.HoldoutErrors != wrong {
		t.Errorf("got %+v, want %+v with %d of %d held-out rows wrong", got, want, wrong, len(held))
	}
}

func TestASweepIsItsSingleRunsAndMarksTheBest(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 300, 1, 2))
	for flags, errors := range map[string]func(*modelfile.Row) int64{
		"":              func(m *modelfile.Row) int64 { return m.Errors },
		"--holdout 0.3": func(m *modelfile.Row) int64 { return m.HoldoutErrors },
	} {
		flags = "data --rule classic --init random " + flags
		swept := trained(t, flags+" --seed 3,1 --eta 1,0.01 --margin 0,0.5")
		best, fewest, at := -1, int64(math.MaxInt64), 0
		for _, seed := range []int{3, 1} {
			for _, eta := range []float64{1, 0.01} {
				for _, margin := range []float64{0, 0.5} {
					m, alone := swept[at], trained(t, fmt.Sprint(flags, " --seed ", seed, " --eta ", eta, " --margin ", margin))[0]
					if m.Name != fmt.Sprint("label=1/seed=", seed, "/eta=", eta, "/margin=", margin) || !samePlane(m.Plane, alone.Plane, 0) {
						t.Errorf("%s: got %+v, want %+v", flags, m, alone)
					}
					if errors(m) < fewest {
						best, fewest = at, errors(m)
					}
					at++
				}
			}
		}
		for i, m := range swept {
			if m.Best != (i == best) {
				t.Errorf("%s: best is %v for %s", flags, m.Best, m.Name)
			}
		}
	}
	says(t, 0, "train data --eta 1,2", "--eta sweep cannot matter")
	says(t, 0, "train data --seed 1,2 --order cyclic", "--seed sweep cannot matter")
}
