package feature

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

func vectorColumn(length int) []Column { return []Column{{Name: "v", Length: length}} }

// reference computes a row's units in integers.
func reference(u *Units, s *Standard, row []float64) (units []float64) {
	for k, offset := range u.Offsets {
		sum := int64(offset)
		for j, x := range row {
			z := max(-s.Limit, min(s.Limit, math.RoundToEven((x-s.Mean[j])*s.Scale[j])))
			sum += int64(z) * int64(int8(u.Weights[j*len(u.Offsets)+k]))
		}
		units = append(units, float64(max(sum, 0))*UnitStep)
	}
	return units
}

func fit(t testing.TB, x *dataset.Matrix, keepZeros ...int) *Standard {
	t.Helper()
	rows, _ := dataset.Sequence(dataset.Heap{}, x.Rows)
	s, err := fitStandard(t.Context(), work.NewPool(2), x, rows, dataset.Scaling{KeepBinary: true, KeepZeros: keepZeros, Robust: true})
	if err != nil || !s.Fits(x.Width) {
		t.Fatalf("got %+v: %v", s, err)
	}
	return s
}

func TestUnitsAreTheirDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 24 {
		x := dataset.Matrix{Rows: 1 + random.IntN(110), Width: 1 + random.IntN(40)}
		size := []float64{1, 1e300, 1e-300}[trial/2%3]
		for range x.Rows * x.Width {
			value := size * math.Pow(random.NormFloat64(), 3)
			if trial%2 == 0 {
				value = float64(random.IntN(99))
			}
			x.F64 = append(x.F64, value)
		}
		u, s := DrawUnits(vectorColumn(x.Width), 1+random.IntN(200)), fit(t, &x)
		phi, err := expand(t, Transform{Expansion: Expansion{Units: u}, Standard: s}, x)
		if err != nil || phi.IsFloat32() != (trial%2 == 0) || u.Check(x.Width, len(u.Offsets)) != nil {
			t.Fatalf("trial %d: float32 is %v: %v", trial, phi.IsFloat32(), err)
		}
		for i := range x.Rows {
			got, want := phi.Row(i, make([]float64, phi.Width)), slices.Concat(x.Row(i, nil), reference(u, s, x.Row(i, nil)))
			if !slices.Equal(dataset.Bytes(got), dataset.Bytes(want)) {
				t.Fatalf("trial %d, row %d: got %v, want %v", trial, i, got, want)
			}
		}
	}
}

func TestTheLargestSumsAreExact(t *testing.T) {
	for _, width := range []int{1, 3, MaxUnitFeatures} {
		u := &Units{Weights: slices.Repeat([]byte{maxWeight}, width), Offsets: []int32{halfExact - 1}}
		s := &Standard{Mean: make([]float64, width), Scale: slices.Repeat([]float64{1e300}, width), Limit: largestLimit(width)}
		phi := dataset.Matrix{Rows: 1, Width: width + 1, F32: slices.Repeat([]float32{3e38}, width+1)}
		want := reference(u, s, phi.Row(0, make([]float64, width+1))[:width])[0]
		if u.complete(&phi, s); float64(phi.F32[width]) != want || !s.Fits(width) {
			t.Errorf("%d features gave %v, want %v", width, phi.F32[width], want)
		}
		if s.Limit++; s.Fits(width) {
			t.Errorf("a limit of %v was allowed on %d features", s.Limit, width)
		}
	}
}

func TestStandardSparesRareAndConstantFeatures(t *testing.T) {
	x := dataset.Matrix{Rows: 1000, Width: 3}
	for i := range x.Rows {
		x.F64 = append(x.F64, float64(i%2*200), 5, float64(i/999))
	}
	// The first feature has a deviation of 100, and nearly all of the spread.
	if s := fit(t, &x); math.Abs(s.Scale[0]*100/spread-1) > 0.01 || s.Scale[1] != 0 || math.Abs(s.Scale[2]/spread-1) > 0.01 {
		t.Errorf("got %+v", s)
	}
}

func TestWeightsFollowNames(t *testing.T) {
	const count = 400
	town := Column{Name: "town", Categorical: true}
	for level := range 30 {
		town.Values = append(town.Values, strconv.Itoa(level))
	}
	a, b := Column{Name: "a"}, Column{Name: "b"}
	first, moved := DrawUnits([]Column{a, b, town}, count), DrawUnits([]Column{town, b, a}, 2*count)
	if !slices.Equal(first.Weights[:count], moved.Weights[31*2*count:][:count]) || !slices.Equal(first.Offsets, moved.Offsets[:count]) {
		t.Error("moving columns and adding units changed the first units")
	}
	town.Values = append(town.Values, "new")
	changed := 0
	for i, weight := range DrawUnits([]Column{a, b, town}, count).Weights[:len(first.Weights)] {
		if weight != first.Weights[i] {
			changed++
		}
	}
	if changed > len(first.Weights)/200 {
		t.Errorf("a new level changed %d of %d weights", changed, len(first.Weights))
	}
}

func BenchmarkExpand(b *testing.B) {
	for _, width := range []int{16, 784} {
		b.Run(strconv.Itoa(width), func(b *testing.B) {
			random, x := rand.New(rand.NewPCG(1, 1)), dataset.Matrix{Rows: 2000, Width: width}
			for range x.Rows * width {
				x.F32 = append(x.F32, float32(random.NormFloat64()))
			}
			u, s := DrawUnits(vectorColumn(width), DefaultUnits), fit(b, &x)
			for b.Loop() {
				if _, err := expand(b, Transform{Expansion: Expansion{Units: u}, Standard: s}, x); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
