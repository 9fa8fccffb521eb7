package linalg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// fenced returns n random values with NaNs on both sides, which a stray read would bring into a sum.
// Whole values make every order of summation exact.
func fenced[T exact.Float](random *rand.Rand, n int, whole bool) []T {
	const fence = 40
	values := slices.Repeat([]T{T(math.NaN())}, n+2*fence)[fence:][:n]
	for i := range values {
		if values[i] = T(random.NormFloat64()); whole {
			values[i] = T(random.IntN(33) - 16)
		}
	}
	return values
}

func testMulAdd[T exact.Float](t *testing.T, whole bool) {
	random := rand.New(rand.NewPCG(1, 1))
	for try := range 300 {
		rows, depth, columns := random.IntN(20), random.IntN(40+600*(try%10/9)), Padded[T](random.IntN(50))
		if try%8 == 0 {
			rows, columns = TileRows+1, TileColumns[T]()
		}
		bStride, cStride := columns+random.IntN(3), columns+random.IntN(3)
		a := RowMajor(fenced[T](random, rows*(depth+1), whole), rows, depth, depth+1)
		if random.IntN(2) == 0 {
			a = RowMajor(fenced[T](random, rows*depth, whole), depth, rows, rows).Transposed()
		}
		b, got := fenced[T](random, depth*bStride, whole), fenced[T](random, rows*cStride, whole)
		want, portable := slices.Clone(got), slices.Clone(got)
		for i := range rows {
			for j := range columns {
				for k := range depth {
					want[i*cStride+j] += T(a.Data[i*a.RowStride+k*a.ColumnStride] * b[k*bStride+j]) //nolint:unconvert // forbids fusing
				}
			}
		}
		if MulAdd(got, cStride, a, b, bStride, columns); !slices.Equal(got, want) {
			t.Fatalf("%d × %d × %d: got %v, want %v", rows, depth, columns, got, want)
		}
		if rows == TileRows+1 && columns == TileColumns[T]() && depth > 0 {
			tileGo(portable, a.Data, b, cStride, a.RowStride, a.ColumnStride, bStride, depth)
			combineGo(portable[TileRows*cStride:][:columns], a.Data[TileRows*a.RowStride:], b, a.ColumnStride, bStride, depth)
			if !slices.Equal(portable, want) {
				t.Fatalf("plain Go, depth %d: got %v, want %v", depth, portable, want)
			}
		}
	}
}

func TestMulAddMatchesThreeLoops(t *testing.T) {
	testMulAdd[float64](t, false)
	testMulAdd[float32](t, true)
}

func testDots[T exact.Float](t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	for n := range 140 {
		a, b, mean, w := fenced[T](random, n, true), fenced[T](random, n, true), fenced[float64](random, n, true), fenced[float64](random, n, true)
		var plain T
		var centred float64
		for j := range a {
			plain, centred = plain+a[j]*b[j], centred+(float64(a[j])-mean[j])*w[j]
		}
		if Dot(a, b) != float64(plain) || dotGo(a, b) != plain || CentredDot(a, mean, w) != centred {
			t.Fatalf("length %d: got %v, %v and %v, want %v and %v", n, Dot(a, b), dotGo(a, b), CentredDot(a, mean, w), plain, centred)
		}
		a, mean, w = fenced[T](random, n, false), fenced[float64](random, n, false), fenced[float64](random, n, false)
		if Dot(mean, w) != dotGo(mean, w) || CentredDot(a, mean, w) != centredDotGo(a, mean, w) {
			t.Fatalf("length %d: the bits differ from plain Go's", n)
		}
		cells, got := fenced[T](random, 4*n, false), make([]float64, 2)
		if Dots(got, cells, a, []dataset.Example{1 | dataset.Negative, 3}); got[0] != Dot(a, cells[n:]) || got[1] != Dot(a, cells[3*n:]) {
			t.Fatalf("length %d: Dots differs from Dot", n)
		}
	}
}

func TestDots(t *testing.T) {
	testDots[float32](t)
	testDots[float64](t)
}

func TestRotate(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 1))
	for n := range 20 {
		a, b := fenced[float64](random, n+1, false), fenced[float64](random, n+1, false)
		wantA, wantB := slices.Clone(a), slices.Clone(b)
		for j := range n {
			wantA[j], wantB[j] = float64(0.6*a[j])+float64(0.8*b[j]), float64(0.6*b[j])-float64(0.8*a[j])
		}
		portableA, portableB := slices.Clone(a), slices.Clone(b)
		Rotate(a[:n], b, 0.6, 0.8)
		rotateGo(portableA[:n], portableB, 0.6, 0.8)
		if want := slices.Concat(wantA, wantB); !slices.Equal(slices.Concat(a, b), want) || !slices.Equal(slices.Concat(portableA, portableB), want) {
			t.Fatalf("length %d: got %v and %v, want %v", n, a, b, want)
		}
	}
}

func TestSparseSum(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 1))
	table := fenced[float32](random, 50*len(Lanes{}), true)
	for n := range 12 {
		columns, values := make([]uint32, n), fenced[float64](random, n, true)
		var scaled, plain, got, portable Lanes
		for k := range columns {
			columns[k] = uint32(4*k + random.IntN(4))
			for j, cell := range Lanes(table[int(columns[k])*len(got):]) {
				scaled[j], plain[j] = scaled[j]+float32(values[k])*cell, plain[j]+cell
			}
		}
		sparseSumGo(&portable, table, columns, values, 1)
		if SparseSum(&got, table, columns, values); got != scaled || portable != scaled {
			t.Fatalf("%d entries: got %v and %v, want %v", n, got, portable, scaled)
		}
		if SparseSum(&got, table, columns, nil); got != plain {
			t.Fatalf("%d ones: got %v, want %v", n, got, plain)
		}
	}
}

func benchmarkMulAdd[T exact.Float](b *testing.B) {
	const rows, depth, columns = 48, 384, 32
	random := rand.New(rand.NewPCG(1, 1))
	a, right, c := fenced[T](random, rows*depth, false), fenced[T](random, depth*columns, false), make([]T, rows*columns)
	for b.Loop() {
		MulAdd(c, columns, RowMajor(a, rows, depth, depth), right, columns, columns)
	}
	b.ReportMetric(rows*depth*columns*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "multiply-adds/ns")
}

func BenchmarkMulAdd(b *testing.B) {
	b.Run("float32", benchmarkMulAdd[float32])
	b.Run("float64", benchmarkMulAdd[float64])
}
