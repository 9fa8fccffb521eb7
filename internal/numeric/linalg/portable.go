//nolint:unconvert // the conversions forbid fusing
package linalg

import (
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// These are the routines in plain Go. They define the order of rounding that the float64 assembly
// follows. A conversion around a product stops the compiler from fusing it.

// tileGo adds a·b to one tile of c, in pieces whose sums fit the registers.
func tileGo[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	for i := 0; i < TileRows; i += 2 {
		for j := 0; j < TileColumns[T](); j += 4 {
			upper, lower := (*[4]T)(c[i*cStride+j:]), (*[4]T)(c[(i+1)*cStride+j:])
			u0, u1, u2, u3, l0, l1, l2, l3 := upper[0], upper[1], upper[2], upper[3], lower[0], lower[1], lower[2], lower[3]
			for k, left, right := 0, i*aRowStride, j; k < depth; k, left, right = k+1, left+aColumnStride, right+bStride {
				u, l, row := a[left], a[left+aRowStride], (*[4]T)(b[right:right+4])
				u0, u1, u2, u3 = u0+T(u*row[0]), u1+T(u*row[1]), u2+T(u*row[2]), u3+T(u*row[3])
				l0, l1, l2, l3 = l0+T(l*row[0]), l1+T(l*row[1]), l2+T(l*row[2]), l3+T(l*row[3])
			}
			*upper, *lower = [4]T{u0, u1, u2, u3}, [4]T{l0, l1, l2, l3}
		}
	}
}

// combineGo adds a·b to c, where a and c are single rows.
func combineGo[T exact.Float](c, a, b []T, aStride, bStride, depth int) {
	for k := range depth {
		factor, row := a[k*aStride], b[k*bStride:][:len(c)]
		for j := 0; j+4 <= len(c); j += 4 {
			to, from := (*[4]T)(c[j:j+4]), (*[4]T)(row[j:j+4])
			to[0] += T(factor * from[0])
			to[1] += T(factor * from[1])
			to[2] += T(factor * from[2])
			to[3] += T(factor * from[3])
		}
	}
}

// quad is a vector of four partial sums.
type quad[T exact.Float] struct{ a, b, c, d T }

func (q quad[T]) plus(a, b, c, d T) quad[T] { return quad[T]{q.a + a, q.b + b, q.c + c, q.d + d} }

func (q quad[T]) sum() T { return (q.a + q.c) + (q.b + q.d) }

// dotGo keeps eight partial sums, and adds the last few terms one by one.
func dotGo[T exact.Float](a, b []T) T {
	var low, high quad[T]
	for ; len(a) >= 8 && len(b) >= 8; a, b = a[8:], b[8:] {
		low = low.plus(T(a[0]*b[0]), T(a[1]*b[1]), T(a[2]*b[2]), T(a[3]*b[3]))
		high = high.plus(T(a[4]*b[4]), T(a[5]*b[5]), T(a[6]*b[6]), T(a[7]*b[7]))
	}
	sum := low.plus(high.a, high.b, high.c, high.d).sum()
	for j := range a {
		sum += T(a[j] * b[j])
	}
	return sum
}

func dotsGo[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	for i, e := range rows {
		products[i] = dot(w, cells[e.Row()*len(w):])
	}
}

func centredDotGo[T exact.Float](x []T, mean, w []float64) float64 {
	term := func(x T, mean, w float64) float64 { return float64((float64(x) - mean) * w) }
	var low, high quad[float64]
	for ; len(x) >= 8 && len(mean) >= 8 && len(w) >= 8; x, mean, w = x[8:], mean[8:], w[8:] {
		low = low.plus(term(x[0], mean[0], w[0]), term(x[1], mean[1], w[1]), term(x[2], mean[2], w[2]), term(x[3], mean[3], w[3]))
		high = high.plus(term(x[4], mean[4], w[4]), term(x[5], mean[5], w[5]), term(x[6], mean[6], w[6]), term(x[7], mean[7], w[7]))
	}
	sum := low.plus(high.a, high.b, high.c, high.d).sum()
	for j := range x {
		sum += term(x[j], mean[j], w[j])
	}
	return sum
}

func rotateGo(a, b []float64, cos, sin float64) {
	b = b[:len(a)]
	for i, x := range a {
		y := b[i]
		a[i], b[i] = float64(cos*x)+float64(sin*y), float64(cos*y)-float64(sin*x)
	}
}

func sparseSumGo(sum *Lanes, table []float32, columns []uint32, values []float64, valueStride int) {
	for j := 0; j < len(sum); j += 8 {
		var low, high quad[float32]
		for k, column := range columns {
			value, row := float32(values[k*valueStride]), (*[8]float32)(table[int(column)*len(sum)+j:])
			low = low.plus(value*row[0], value*row[1], value*row[2], value*row[3])
			high = high.plus(value*row[4], value*row[5], value*row[6], value*row[7])
		}
		*(*[8]float32)(sum[j:]) = [8]float32{low.a, low.b, low.c, low.d, high.a, high.b, high.c, high.d}
	}
}
