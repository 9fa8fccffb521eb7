package audit

import (
	"math/rand/v2"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

func TestKeepingTheScoresChangesNoResult(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for trial := range 20 {
		x, err := dataset.NewMatrix(dataset.Heap{}, 1+random.IntN(5000), 1+random.IntN(20), true)
		if err != nil {
			t.Fatal(err)
		}
		for i := range x.F32 {
			x.F32[i] = float32(random.IntN(5) - 2) // so that some scores are zero
		}
		var claim Claim
		for range x.Width {
			claim.Plane.W = append(claim.Plane.W, float64(random.IntN(7)-3)/10)
		}
		claim.Plane.W[0] = 0.5
		for row := range x.Rows {
			claim.Examples = append(claim.Examples, dataset.Example(row)|dataset.Example(random.IntN(2))*dataset.Negative)
		}
		want, err := Check(t.Context(), work.NewPool(1), &x, []Claim{claim})
		if err != nil {
			t.Fatal(err)
		}
		claim.Scores = make([]float64, x.Rows)
		if got, err := Check(t.Context(), work.NewPool(3), &x, []Claim{claim}); err != nil || got[0] != want[0] {
			t.Fatalf("trial %d: got %v, %v, want %v", trial, got, err, want)
		}
		for row, got := range claim.Scores {
			if want := x.Score(claim.Plane, row); got != want {
				t.Fatalf("trial %d: row %d scores %v, want %v", trial, row, got, want)
			}
		}
	}
}
