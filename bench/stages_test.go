package bench

import (
	"testing"

	"plabatch/internal/audit"
	"plabatch/internal/ingest"
	"plabatch/internal/solver"
	"plabatch/internal/store"
)

var (
	columnRows = shape{rows: 5_000, width: 16, labels: 1, noise: 0.02}
	vectorRows = shape{rows: 1_000, width: 384, labels: 1, narrow: true}
	pooled     = ingest.Request{Labels: []string{"label"}}
	byStore    = ingest.Request{Labels: []string{"label"}, By: []string{"store"}}
)

func BenchmarkIngest(b *testing.B) {
	for _, c := range []struct {
		name string
		shape
		layout
		request ingest.Request
	}{
		{"columns", columnRows, layout{groups: 1, copies: 16}, pooled},
		{"vectors", vectorRows, layout{vector: true, groups: 1, copies: 8}, pooled},
		{"groups", columnRows, layout{groups: 1_000, copies: 16}, byStore},
		{"csv", columnRows, layout{csv: true, groups: 1, copies: 4}, pooled},
	} {
		b.Run(c.name, func(b *testing.B) {
			files, err := store.List(b.Context(), []string{c.write(b, c.draw(b, 0))})
			check(b, err)
			arena := newMemory(b).NewArena()
			repeat(b, func() {
				input, err := ingest.InferSchema(b.Context(), nil, arena, files, c.request)
				check(b, err)
				_, err = input.Load(b.Context(), nil, arena)
				check(b, err)
				arena.Free()
			})
		})
	}
}

func BenchmarkAudit(b *testing.B) {
	s := shape{rows: 20_000, width: 64, labels: 32, narrow: true, noise: 0.02}.draw(b, 0)
	var claims []audit.Claim
	for label, plane := range s.planes {
		claims = append(claims, audit.Claim{Plane: plane, Examples: s.examples(b, label)})
	}
	repeat(b, func() {
		_, err := audit.Check(b.Context(), nil, &s.x, claims)
		check(b, err)
	})
}

func BenchmarkSolver(b *testing.B) {
	for _, c := range []struct {
		name string
		shape
	}{
		{"separator", shape{rows: 20_000, width: 64, labels: 1, gap: 0.005}},
		{"witness", shape{rows: 5_000, width: 128, labels: 1, noise: 0.02}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := c.draw(b, 0)
			problem := solver.Problem{X: &s.x, Examples: s.examples(b, 0)}
			problem.Start.W = make([]float64, c.width)
			repeat(b, func() {
				outcome, err := solver.Decide(b.Context(), nil, problem)
				check(b, err)
				if (outcome.Separator != nil) != (c.noise == 0) || (outcome.Witness != nil) != (c.noise > 0) {
					b.Fatalf("found no %s", c.name)
				}
			})
		})
	}
}
