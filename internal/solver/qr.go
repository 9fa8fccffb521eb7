package solver

import (
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/numeric/linalg"
)

// maxProjections limits how often a projection is repeated to remove its own rounding errors.
const maxProjections = 6

// qr is a QR factorisation of some vectors, updated as they come and go. It keeps only R: the
// orthonormal vectors of Q are R⁻ᵀ times the vectors, and would cost more to update than to apply.
type qr struct {
	length          int         // of a vector, padded with zeros to whole tiles
	vectors         [][]float64 // those beyond its length are kept for reuse
	linalg.Triangle             // vector j is Σ R[i][j]·q[i] over i ≤ j

	coordinates  []float64 // along Q, of the last projection
	coefficients []float64 // of the vectors, in the same
	scratch      []float64
	rotations    []rotation
	work         int64
}

// rotation is a Givens rotation of two neighbouring rows.
type rotation struct{ cos, sin float64 }

func norm(v []float64) float64 { return math.Sqrt(linalg.Dot(v, v)) }

func (f *qr) reset(length int) {
	f.length, f.vectors, f.Stride = padded(length), f.vectors[:0], 0
}

func (f *qr) count() int { return len(f.vectors) }

// append adds a vector. Its coordinates along Q lie stride apart, and outside is the length of its
// part outside the span.
func (f *qr) append(v, coordinates []float64, stride int, outside float64) {
	n := f.count()
	if n == f.Stride {
		f.Grow(max(min(2*n+32, f.length), n+1))
	}
	f.vectors = slices.Grow(f.vectors, 1)[:n+1]
	f.vectors[n] = append(f.vectors[n][:0], v...)
	for i := range n {
		f.Cells[i*f.Stride+n] = coordinates[i*stride]
	}
	clear(f.Row(n)[linalg.TileStart(n):padded(n+1)])
	f.Row(n)[n] = outside
}

// remove drops vector j. It returns the rotations that it applied to R's rows j and j+1, then j+1
// and j+2, and so on. After them the last row of any coordinates is along the direction that the
// span has lost.
func (f *qr) remove(j int) []rotation {
	last := f.count() - 1
	for i := 0; i <= j; i++ {
		copy(f.Row(i)[j:last], f.Row(i)[j+1:])
	}
	f.rotations = f.rotations[:0]
	for i := j; i < last; i++ {
		upper, lower := f.Row(i)[i:last], f.Row(i + 1)[i:]
		copy(lower[:len(upper)], lower[1:])
		length := math.Sqrt(float64(upper[0]*upper[0]) + float64(lower[0]*lower[0]))
		turn := rotation{upper[0] / length, lower[0] / length}
		linalg.Rotate(upper[1:], lower[1:], turn.cos, turn.sin)
		upper[0], lower[0], f.rotations = length, 0, append(f.rotations, turn)
	}
	unused := f.vectors[j]
	f.vectors = append(append(f.vectors[:j], f.vectors[j+1:]...), unused)[:last]
	f.work += int64(last*(last-j) + callWork*(2*last-j))
	return f.rotations
}

// project takes from v its part in the span, and returns the length of the rest. It sets the
// coordinates and the coefficients of that part.
func (f *qr) project(v []float64) (outside float64) {
	n := f.count()
	f.coordinates, f.coefficients = linalg.Zeroed(f.coordinates, n), linalg.Zeroed(f.coefficients, n)
	outside = norm(v)
	// What cancellation leaves is mostly rounding error, so repeat until little cancels.
	for pass := 0; n > 0 && pass < maxProjections; pass++ {
		f.scratch = linalg.Zeroed(f.scratch, padded(n))[:n]
		for i, vector := range f.vectors {
			f.scratch[i] = linalg.Dot(vector, v)
		}
		f.SolveTransposed(f.scratch)
		vek.Add_Inplace(f.coordinates, f.scratch)
		f.Solve(f.scratch)
		vek.Add_Inplace(f.coefficients, f.scratch)
		f.subtract(v, f.scratch)
		f.work += int64(n*(f.length+callWork)) + 2*solveWork(n)
		before := outside
		if outside = norm(v); !(outside < 0.7*before) {
			break
		}
	}
	return outside
}

// subtract takes a combination of the vectors from v.
func (f *qr) subtract(v, coefficients []float64) {
	for i, vector := range f.vectors {
		linalg.AddScaled(v, -coefficients[i], vector)
	}
	f.work += int64(f.count() * (f.length + callWork))
}
