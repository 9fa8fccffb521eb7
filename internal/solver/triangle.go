package solver

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/numeric/linalg"
)

// panelRows is how many rows of a triangle go through one matrix product.
const panelRows = 4 * linalg.TileRows

// triangle is an upper triangular matrix R, row by row. So that vector code can take whole tiles,
// each row is zero from the start of its diagonal's tile to the diagonal.
type triangle struct {
	cells  []float64
	stride int
}

func padded(n int) int { return linalg.Padded[float64](n) }

// tileStart returns the first column of the tile that holds column j.
func tileStart(j int) int { return padded(j+1) - linalg.TileColumns[float64]() }

func (t *triangle) row(i int) []float64 { return t.cells[i*t.stride:][:t.stride] }

// grow extends the matrix to n rows, and keeps those that it has.
func (t *triangle) grow(n int) {
	old := t.stride
	// A stride of an odd number of tiles spreads a column over the cache.
	t.stride = padded(n) | linalg.TileColumns[float64]()
	t.cells = slices.Grow(t.cells[:old*old], t.stride*t.stride-old*old)[:t.stride*t.stride]
	for i := old - 1; i > 0; i-- {
		copy(t.row(i), t.cells[i*old:][:old])
	}
}

// solve replaces v with R⁻¹v.
func (t *triangle) solve(v []float64) {
	// The newest unknowns are taken one by one and last, so that a row need not wait for them.
	const newest = 12
	for i := len(v) - 1; i >= 0; i-- {
		row, sum, near := t.row(i)[:len(v)], v[i], min(len(v), i+newest)
		if near < len(v) {
			sum -= linalg.Dot(row[near:], v[near:])
		}
		for j := near - 1; j > i; j-- {
			sum -= float64(row[j] * v[j])
		}
		v[i] = float64(sum * (1 / row[i]))
	}
}

// solveTransposed replaces v with R⁻ᵀv. It overwrites the rest of v's last tile.
func (t *triangle) solveTransposed(v []float64) {
	end := padded(len(v))
	for i := range v {
		row, start := t.row(i), tileStart(i)
		unknown := v[i] / row[i]
		linalg.AddScaled(v[start:end], -unknown, row[start:])
		v[i] = unknown
	}
}

// solveWork returns the work of either solve, for n unknowns.
func solveWork(n int) int64 { return int64(n * (n/2 + callWork)) }

// cholesky takes the upper part of -M, for a symmetric M of n rows, and replaces it with the R for
// which RᵀR = M. It reports false if M is not positive definite in floating point, or if cancelled.
func (t *triangle) cholesky(ctx context.Context, n int) bool {
	end := padded(n)
	// update adds to some rows what the finished rows from..to contribute to them.
	update := func(first, rows, from, to int) {
		start, finished := tileStart(first), t.cells[from*t.stride:]
		left := linalg.RowMajor(finished[first:], to-from, rows, t.stride).Transposed()
		linalg.MulAdd(t.cells[first*t.stride+start:], t.stride, left, finished[start:], t.stride, end-start)
	}
	for first := 0; first < n; first += panelRows {
		update(first, min(panelRows, n-first), 0, first)
		for i := first; i < min(first+panelRows, n); i++ {
			update(i, 1, first, i)
			row := t.row(i)
			if !(row[i] < 0) || ctx.Err() != nil {
				return false
			}
			clear(row[tileStart(i):i])
			vek.MulNumber_Inplace(row[i:end], -1/math.Sqrt(-row[i]))
		}
	}
	return true
}
