package score

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// chunkCells is about how many cells of short rows share one sum of squares.
const chunkCells = 512

// bound sets the block's radius and its slacks.
func (b *Block) bound() {
	var terms int
	b.radius, terms = measure(b.x, b.From, b.To)
	b.slacks = linalg.Resized(b.slacks, len(b.planes.planes))
	for k, norm := range b.planes.norms {
		if bias := b.planes.planes[k].Bias; inFloat32(b.x) {
			b.slacks[k] = slack[float32](terms, b.radius, norm, bias)
		} else {
			b.slacks[k] = slack[float64](terms, b.radius, norm, bias)
		}
	}
}

func inFloat32(x *dataset.Matrix) bool { return x.IsFloat32() || x.Sparse != nil }

// measure returns at least the norm of each of the rows from..to, and the maximum number of terms in one.
func measure(x *dataset.Matrix, from, to int) (radius float64, terms int) {
	entries, squares := measureSparse(x.Sparse, from, to)
	terms = x.Width + entries
	if chunkRows := max(1, chunkCells/max(1, x.Width)); x.IsFloat32() {
		squares += maxSquares(x.F32[from*x.Width:to*x.Width], x.Width, chunkRows)
	} else {
		squares += maxSquares(x.F64[from*x.Width:to*x.Width], x.Width, chunkRows)
	}
	// 9/8 covers the rounding of the squares, and Tiny their underflow, for up to 2²⁰ terms.
	tiny := exact.LimitsOf[float64]().Tiny
	if inFloat32(x) {
		tiny = exact.LimitsOf[float32]().Tiny
		if terms > 1<<20 {
			return math.Inf(1), terms
		}
	}
	return math.Sqrt(9.0 / 8 * (squares + tiny)), terms
}

// maxSquares returns the maximum sum of squares of a chunk of rows. It leaves out rows that
// hold a NaN, so that a missing value does not invalidate the bound of its neighbours.
func maxSquares[T exact.Float](cells []T, width, rows int) (largest float64) {
	for len(cells) > 0 {
		chunk := cells[:min(len(cells), rows*width)]
		squares := linalg.Dot(chunk, chunk)
		if math.IsNaN(squares) && rows > 1 {
			squares = maxSquares(chunk, width, 1)
		}
		if squares > largest {
			largest = squares
		}
		cells = cells[len(chunk):]
	}
	return largest
}

// measureSparse returns the maximum number of entries in a row, and the maximum sum of their squares.
func measureSparse(x *dataset.Sparse, from, to int) (entries int, squares float64) {
	for row := from; row < to && x != nil; row++ {
		columns, values := x.Row(row)
		sum := float64(len(columns))
		if values != nil {
			sum = linalg.Dot(values, values)
		}
		entries = max(entries, len(columns))
		if sum > squares {
			squares = sum
		}
	}
	return entries, squares
}

// slack bounds the distance from an estimate computed in T to both the true score and Matrix.Score,
// for a row with the given number of terms and with a norm of at most radius.
//
// By Cauchy and Schwarz Σ|w·x| ≤ ‖w‖·radius. A weight that underflows T errs by u·Tiny, as if it
// were Tiny, and a value that does is covered because radius ≥ √Tiny. Each term is rounded once for
// each term of the sum, and once each for the weight, the value, the bias, the sparse part and the
// use of the slack. Matrix.Score rounds a dense row's terms/2 + 6 times in float64; with a sparse
// part T is float32, and all its roundings come to less than one.
func slack[T exact.Float](terms int, radius, norm, bias float64) float64 {
	limits := exact.LimitsOf[T]()
	if norm >= limits.Huge || radius >= limits.Huge { // a weight or a value may be infinite in T
		return math.Inf(1)
	}
	return exact.Slack[T](terms+terms/2+12, (norm+float64(terms)*limits.Tiny)*radius+math.Abs(bias))
}
