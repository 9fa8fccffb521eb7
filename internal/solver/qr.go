package solver

import (
	"math"
	"slices"

	"github.com/viterin/vek"
)

// serialCells is the size of product below which vek starts no goroutines of its own.
const serialCells = 99_999

// qr is a QR factorisation of some vectors, updated as they come and go.
type qr struct {
	size       int
	q          []float64   // orthonormal vectors, one after another
	r          [][]float64 // vector j is Σ r[i][j]·q[i] over i ≤ j
	along      []float64   // the last projection's coordinates
	projection []float64   // and the projection itself
	column     []float64   // the coordinates of the vector last offered to add
	work       int64       // multiply-adds since reset
}

func (b *qr) reset(size int) {
	b.size, b.q, b.r, b.projection, b.work = size, b.q[:0], b.r[:0], resized(b.projection, size), 0
}

func (b *qr) vector(i int) []float64 { return b.q[i*b.size:][:b.size] }

// project takes from v its part in the span, which must not be empty, and returns that part's
// coordinates.
func (b *qr) project(v []float64) []float64 {
	b.along = resized(b.along, len(b.r))
	multiply(b.along, b.q, v)
	vek.Sub_Inplace(v, vek.MatMul_Into(b.projection, b.along, b.q, len(b.along)))
	b.work += 2 * int64(len(b.q))
	return b.along
}

// add appends v, which it consumes, unless less than the given fraction of it is outside the span.
func (b *qr) add(v []float64, fraction float64) bool {
	count, whole := len(b.r), vek.Norm(v)
	b.column = b.column[:0]
	outside := whole
	if count > 0 {
		b.column = append(b.column, b.project(v)...)
		// Gram-Schmidt loses orthogonality where it cancels; a second pass restores it.
		if outside = vek.Norm(v); outside < whole*0.7 {
			vek.Add_Inplace(b.column, b.project(v))
			outside = vek.Norm(v)
		}
	}
	if count == b.size || !(outside > fraction*whole) {
		return false
	}
	vek.MulNumber_Inplace(v, 1/outside)
	b.q = append(b.q, v...)
	for i, coordinate := range b.column {
		b.r[i] = append(b.r[i], coordinate)
	}
	b.r = slices.Grow(b.r, 1)[:count+1]
	b.r[count] = append(resized(b.r[count], count), outside)
	return true
}

// remove drops vector j, and returns the unit vector that the span loses, valid until the next add.
func (b *qr) remove(j int) []float64 {
	last := len(b.r) - 1
	for i, row := range b.r {
		from := max(j, i-1)
		b.r[i] = row[:from+copy(row[from:], row[from+1:])]
	}
	for i := j; i < last; i++ {
		upper, lower := b.r[i][i:], b.r[i+1][i:]
		length := math.Sqrt(upper[0]*upper[0] + lower[0]*lower[0])
		cos, sin := upper[0]/length, lower[0]/length
		rotate(upper, lower, cos, sin)
		rotate(b.vector(i), b.vector(i+1), cos, sin)
		b.work += 4 * int64(len(upper)+b.size)
	}
	freed := b.vector(last)
	b.q, b.r = b.q[:last*b.size], b.r[:last]
	return freed
}

func rotate(a, b []float64, cos, sin float64) {
	b = b[:len(a)]
	for i, x := range a {
		y := b[i]
		a[i], b[i] = cos*x+sin*y, cos*y-sin*x
	}
}

// solve turns coordinates along q into coefficients of the vectors, in place.
func (b *qr) solve(v []float64) {
	for i, row := range slices.Backward(b.r) {
		if i+1 < len(v) {
			v[i] -= vek.Dot(row[i+1:], v[i+1:])
		}
		v[i] /= row[i]
	}
	b.work += int64(len(v) * len(v) / 2)
}

// multiply sets each product to the dot product of v and a row of the matrix.
func multiply(products, matrix, v []float64) {
	rows := max(1, serialCells/len(v))
	for from := 0; from < len(products); from += rows {
		to := min(from+rows, len(products))
		vek.MatMul_Into(products[from:to], matrix[from*len(v):to*len(v)], v, len(v))
	}
}
