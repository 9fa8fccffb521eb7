package feature

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

func TestBasisNames(t *testing.T) {
	for basis, want := range map[Basis]string{Linear: "a b", Poly2: "a b a*a a*b b*b", Poly3: "a b a*a a*b b*b a*a*a a*a*b a*b*b b*b*b"} {
		if got := strings.Join(basis.Names([]string{"a", "b"}), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachTermIsTheProductThatItsNameSpells(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for width := 1; width <= 7; width++ {
		for _, basis := range []Basis{Linear, Poly2, Poly3} {
			x := dataset.Matrix{Rows: 5, Width: width}
			for range x.Rows * width {
				if width%2 == 0 {
					x.F32 = append(x.F32, float32(random.NormFloat64()))
				} else {
					x.F64 = append(x.F64, random.NormFloat64())
				}
			}
			phi, _ := expand(t, Transform{Expansion: Expansion{Products: basis.Products(width)}}, x)
			names := basis.Names(strings.Split("abcdefg"[:width], ""))
			if distinct := slices.Compact(slices.Sorted(slices.Values(names))); phi.Width != basis.Size(width) || len(distinct) != phi.Width {
				t.Fatalf("%s of %d has %d terms: %v", basis, width, phi.Width, names)
			}
			for row := range x.Rows {
				stored, got := x.Row(row, make([]float64, width)), phi.Row(row, make([]float64, width))
				for j, name := range names {
					want := 1.0
					for factor := range strings.SplitSeq(name, "*") {
						want *= stored[factor[0]-'a']
					}
					if got[j] != want {
						t.Errorf("%s: got %v, want %v", name, got[j], want)
					}
				}
			}
		}
	}
}

func TestOnlyTheFeaturesKeepTheirRest(t *testing.T) {
	x := dataset.Matrix{Rows: 2, Width: 1, F64: []float64{0x1p60, 0x1p61}, Residual: []int16{3, -5}}
	if phi, _ := expand(t, Transform{Expansion: Expansion{Products: Poly2.Products(1)}}, x); !slices.Equal(phi.Residual, []int16{3, 0, -5, 0}) {
		t.Errorf("got %v", phi.Residual)
	}
}

func expand(t testing.TB, transform Transform, x dataset.Matrix) (dataset.Matrix, error) {
	return transform.Apply(t.Context(), work.NewPool(2), dataset.Heap{}, Rows{X: x})
}
