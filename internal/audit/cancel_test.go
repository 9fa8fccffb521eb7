package audit

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"

	"plabatch/internal/audit/audittest"
)

// Arithmetic on big integers allocates, so allocations count its work. Between two checks for
// cancellation there may be a few for each row, but not one for each cell.
func TestIntegerMethodsCheckForCancellationOften(t *testing.T) {
	x, examples := surrounded(60, 1, 3)
	for name, prove := range map[string]func(context.Context) (bool, error){
		"lifting": func(ctx context.Context) (bool, error) {
			proved, _, err := Witness(ctx, x, examples)
			return proved, err
		},
		"simplex": func(ctx context.Context) (bool, error) {
			decision, err := Decide(ctx, x, examples, 2e7)
			return decision.Work > 0, err
		},
	} {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		longest := uint64(0)
		ran, err := prove(audittest.Polled{Context: t.Context(), OnPoll: func() {
			before := stats.Mallocs
			runtime.ReadMemStats(&stats)
			longest = max(longest, stats.Mallocs-before)
		}})
		if !ran || err != nil || longest > 16*uint64(len(examples)) {
			t.Errorf("%s: ran %v, error %v, %d allocations between checks", name, ran, err, longest)
		}
	}
}

func TestCheckLooksForCancellationBetweenClaims(t *testing.T) {
	random := audittest.Seeded(1)
	x := audittest.Normal(random, 20, 2000)
	plane, examples := audittest.Planted(random, x, 0.5)
	claims := slices.Repeat([]Claim{{Plane: plane, Examples: examples}}, 200)
	polls := 0
	_, err := Check(audittest.Polled{Context: t.Context(), OnPoll: func() { polls++ }}, nil, x, claims)
	if products := len(claims) * len(x.F64); err != nil || float64(products)/math.Max(1, float64(polls)) > 1e6 {
		t.Errorf("%d checks in %d multiply-adds, error %v", polls, products, err)
	}
}
