package linalg

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"
)

// PanelRows is how many rows of a triangle go through one matrix product.
const PanelRows = 4 * TileRows

// Triangle is an upper triangular matrix R, row by row. So that vector code can take whole tiles,
// each row is zero from the start of its diagonal's tile to the diagonal.
type Triangle struct {
	Cells  []float64
	Stride int
}

// TileStart returns the first column of the tile that holds column j.
func TileStart(j int) int { return Padded[float64](j+1) - TileColumns[float64]() }

// Row returns row i, with its padding.
func (t *Triangle) Row(i int) []float64 { return t.Cells[i*t.Stride:][:t.Stride] }

// Grow extends the matrix to n rows, and keeps those that it has.
func (t *Triangle) Grow(n int) {
	old := t.Stride
	// A stride of an odd number of tiles spreads a column over the cache.
	t.Stride = Padded[float64](n) | TileColumns[float64]()
	t.Cells = slices.Grow(t.Cells[:old*old], t.Stride*t.Stride-old*old)[:t.Stride*t.Stride]
	for i := old - 1; i > 0; i-- {
		copy(t.Row(i), t.Cells[i*old:][:old])
	}
}

// Solve replaces v with R⁻¹v.
func (t *Triangle) Solve(v []float64) {
	// The newest unknowns are taken one by one and last, so that a row need not wait for them.
	const newest = 12
	for i := len(v) - 1; i >= 0; i-- {
		row, sum, near := t.Row(i)[:len(v)], v[i], min(len(v), i+newest)
		if near < len(v) {
			sum -= Dot(row[near:], v[near:])
		}
		for j := near - 1; j > i; j-- {
			sum -= float64(row[j] * v[j])
		}
		v[i] = float64(sum * (1 / row[i]))
	}
}

// SolveTransposed replaces v with R⁻ᵀv. It overwrites the rest of v's last tile.
func (t *Triangle) SolveTransposed(v []float64) {
	end := Padded[float64](len(v))
	for i := range v {
		row, start := t.Row(i), TileStart(i)
		unknown := v[i] / row[i]
		AddScaled(v[start:end], -unknown, row[start:])
		v[i] = unknown
	}
}

// Cholesky takes the upper part of -M, for a symmetric M of n rows, and replaces it with the R for
// which RᵀR = M. It reports false if M is not positive definite in floating point, or if cancelled.
func (t *Triangle) Cholesky(ctx context.Context, n int) bool {
	end := Padded[float64](n)
	// update adds to some rows what the finished rows from..to contribute to them.
	update := func(first, rows, from, to int) {
		start, finished := TileStart(first), t.Cells[from*t.Stride:]
		left := RowMajor(finished[first:], to-from, rows, t.Stride).Transposed()
		MulAdd(t.Cells[first*t.Stride+start:], t.Stride, left, finished[start:], t.Stride, end-start)
	}
	for first := 0; first < n; first += PanelRows {
		update(first, min(PanelRows, n-first), 0, first)
		for i := first; i < min(first+PanelRows, n); i++ {
			update(i, 1, first, i)
			row := t.Row(i)
			if !(row[i] < 0) || ctx.Err() != nil {
				return false
			}
			clear(row[TileStart(i):i])
			vek.MulNumber_Inplace(row[i:end], -1/math.Sqrt(-row[i]))
		}
	}
	return true
}
