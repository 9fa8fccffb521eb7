// Package dataset holds data in memory: the matrix, labels and row origins, φ and scaling.
package dataset

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// Matrix holds features row by row, without padding, in exactly one of F32 and F64.
type Matrix struct {
	Rows, Width int
	F32         []float32
	F64         []float64
	// Residual is what each stored integer exceeds its nearest float64 by. It is nil unless some
	// integer is beyond 2⁵³.
	Residual []int16
	// Sparse holds further features, which Width does not count. It is nil if there are none.
	Sparse *Sparse
}

// Features returns the number of features, dense and sparse.
func (m *Matrix) Features() int {
	if m.Sparse == nil {
		return m.Width
	}
	return m.Width + m.Sparse.Width
}

// NewMatrix returns a matrix whose cells are not cleared.
func NewMatrix(from Allocator, rows, width int, isFloat32 bool) (m Matrix, err error) {
	m = Matrix{Rows: rows, Width: width}
	if isFloat32 {
		m.F32, err = Make[float32](from, rows*width)
	} else {
		m.F64, err = Make[float64](from, rows*width)
	}
	return m, err
}

// Widened returns a copy of m in which each row has the given number of dense cells. Those past m's own are not set.
// The copy is float32 only if narrow is set.
func (m *Matrix) Widened(ctx context.Context, pool *work.Pool, from Allocator, width int, narrow bool) (Matrix, error) {
	wide, err := NewMatrix(from, m.Rows, width, narrow)
	if err == nil && m.Residual != nil {
		wide.Residual, err = Zeros[int16](from, m.Rows*width)
	}
	if err != nil {
		return Matrix{}, err
	}
	wide.Sparse = m.Sparse
	return wide, pool.Spans(ctx, m.Rows, SpanRows(width), func(_, from, to int) error {
		for i := from; i < to; i++ {
			switch {
			case !narrow:
				copy(wide.F64[i*width:], m.Row(i, wide.F64[i*width:]))
			case m.IsFloat32():
				copy(wide.F32[i*width:], m.F32[i*m.Width:][:m.Width])
			default:
				vek.ToFloat32_Into(wide.F32[i*width:][:m.Width], m.Row(i, nil))
			}
			copy(wide.RowResidual(i), m.RowResidual(i))
		}
		return nil
	})
}

// FitsFloat32 reports whether float32 holds every dense value exactly.
func (m *Matrix) FitsFloat32() bool {
	return m.Residual == nil && !slices.ContainsFunc(m.F64, func(x float64) bool { return float64(float32(x)) != x && !math.IsNaN(x) })
}

// Round returns a value as the matrix would store it.
func (m *Matrix) Round(x float64) float64 {
	if m.IsFloat32() {
		return float64(float32(x))
	}
	return x
}

// Clone returns a copy of m whose dense cells can be changed. It is float32 if m is, and that holds the given values too.
func (m *Matrix) Clone(ctx context.Context, pool *work.Pool, from Allocator, values ...float64) (Matrix, error) {
	return m.Widened(ctx, pool, from, m.Width, m.IsFloat32() && m.Holds(values))
}

// Holds reports whether the matrix can store some values exactly.
func (m *Matrix) Holds(values []float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return m.Round(x) != x })
}

// Set sets a dense feature of row i.
func (m *Matrix) Set(i, feature int, x float64) {
	if m.IsFloat32() {
		m.F32[i*m.Width+feature] = float32(x)
	} else {
		m.F64[i*m.Width+feature] = x
	}
}

// IsFloat32 reports whether the cells are float32.
func (m *Matrix) IsFloat32() bool { return m.F32 != nil }

// Cells returns the cells of m, or nil if they are not of type T.
func Cells[T exact.Float](m *Matrix) []T {
	if cells, ok := any(&m.F32).(*[]T); ok {
		return *cells
	}
	return *any(&m.F64).(*[]T)
}

// Bytes returns the memory of the cells.
func (m *Matrix) Bytes() []byte {
	if m.IsFloat32() {
		return Bytes(m.F32)
	}
	return Bytes(m.F64)
}

// Slice returns a view of the rows from..to.
func (m *Matrix) Slice(from, to int) Matrix {
	return Matrix{
		Rows: to - from, Width: m.Width,
		F32:      span(m.F32, from*m.Width, to*m.Width),
		F64:      span(m.F64, from*m.Width, to*m.Width),
		Residual: span(m.Residual, from*m.Width, to*m.Width),
		Sparse:   m.Sparse.slice(from, to),
	}
}

// span is values[from:to], or nil if values is.
func span[T Plain](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to]
}

// Row returns the dense part of row i as float64: a view that must not be changed, or a copy in buffer, which needs
// capacity for Width values.
func (m *Matrix) Row(i int, buffer []float64) []float64 {
	if m.IsFloat32() {
		return vek.FromFloat32_Into(buffer[:m.Width], m.F32[i*m.Width:(i+1)*m.Width])
	}
	return m.F64[i*m.Width : (i+1)*m.Width]
}

// RowResidual returns the part of Residual that belongs to row i, or nil.
func (m *Matrix) RowResidual(i int) []int16 {
	return span(m.Residual, i*m.Width, (i+1)*m.Width)
}

// NotFinite reports NaN or an infinity, which in a matrix is a missing value.
func NotFinite[T exact.Float](x T) bool { return x*0 != 0 }

// Plane is the hyperplane W·x + Bias = 0.
type Plane struct {
	W    []float64
	Bias float64
}

// Finite reports whether the weights and the bias all are.
func (p Plane) Finite() bool {
	zero := p.Bias * 0
	for _, w := range p.W {
		zero += w * 0
	}
	return zero == 0
}

// Nonzero counts the weights that are not zero. Unlike their number, that is the same for dense and sparse features.
func (p Plane) Nonzero() int { return floats.Count(func(w float64) bool { return w != 0 }, p.W) }

// Score returns the plane's value at row i as stored. Its sign is exact, and its bits do not
// depend on which features are stored as sparse.
func (m *Matrix) Score(p Plane, i int) float64 {
	columns, values := m.Sparse.Row(i)
	if m.IsFloat32() {
		return exact.SparseDot(p.W, m.F32[i*m.Width:][:m.Width], nil, columns, values, p.Bias, 0)
	}
	return exact.SparseDot(p.W, m.F64[i*m.Width:][:m.Width], m.RowResidual(i), columns, values, p.Bias, 0)
}

// Example is a row of a matrix together with its label. The top bit is set for y = -1, where
// vector code wants it.
type Example uint32

// Negative is the bit of an Example that marks y = -1.
const Negative Example = 1 << 31

// Row returns the example's row.
func (e Example) Row() int { return int(e &^ Negative) }

// Y returns the example's label, -1 or +1.
func (e Example) Y() float64 { return float64(int32(e)>>31 | 1) }

// HasMissing reports whether row i has a missing value.
func (m *Matrix) HasMissing(i int) bool {
	if m.IsFloat32() {
		return slices.ContainsFunc(m.F32[i*m.Width:][:m.Width], NotFinite)
	}
	return slices.ContainsFunc(m.F64[i*m.Width:][:m.Width], NotFinite)
}
