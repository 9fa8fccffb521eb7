package audit

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// signs is what floating point can prove about the solution of Σαz = 0, Σα = 1.
type signs int

const (
	unknownSigns signs = iota
	allPositive        // it is unique and positive
	mixedSigns         // it is unique and has a negative part
)

// system is those equations, as a matrix M with entries no larger than 1.
type system struct {
	size    int       // the number of examples
	matrix  []float64 // a row for Σαy, one for each source, and one for Σα
	sources []source
	inverse []float64 // R, near M⁻¹
	product []float64 // a row of RM
	buffer  []float64
	pivots  []int
}

// source is the column of x that an equation came from, and the power of two that scaled it.
type source struct {
	feature int
	scale   float64
}

var systems = sync.Pool{New: func() any { return new(system) }}

func resized[T exact.Float | int](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// enclose settles the usual case, in which there are as many equations as examples once the
// plainly redundant are gone.
//
// Let E = I - RM, and δᵢ ≥ Σⱼ|Eᵢⱼ|. If every δᵢ ≤ 1/2 then M is invertible, and as α = α̃ + Eα,
// where α̃ is R's last column, |αᵢ - α̃ᵢ| ≤ δᵢ·max|α| ≤ 2δᵢ·max|α̃|. How R was found is immaterial.
func enclose(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (signs, error) {
	s := systems.Get().(*system)
	defer systems.Put(s)
	if !s.fill(x, examples) {
		return unknownSigns, nil
	}
	if square, err := s.invert(ctx, x, examples); !square {
		return unknownSigns, err
	}

	n, largest := s.size, 0.0
	for i := range n {
		largest = max(largest, math.Abs(s.inverse[i*n+n-1]))
	}
	positive, negative := 0, 0
	for row := range n {
		if ctx.Err() != nil {
			return unknownSigns, context.Cause(ctx)
		}
		defect := s.defect(row)
		if !(defect <= 0.5) {
			return unknownSigns, nil
		}
		radius := exact.Above(2*defect*largest, 1)
		if alpha := s.inverse[row*n+n-1]; alpha > radius {
			positive++
		} else if alpha < -radius {
			negative++
		}
	}
	switch {
	case positive == n:
		return allPositive, nil
	case negative > 0:
		return mixedSigns, nil
	}
	return unknownSigns, nil
}

// fill writes the equations and reports whether there are about enough. Since Σαy = 0, each column
// of x may be measured from its first value and scaled, and a constant one says nothing.
func (s *system) fill(x *dataset.Matrix, examples []dataset.Example) bool {
	n := len(examples)
	if n > x.Width+2 {
		return false
	}
	s.size, s.matrix, s.buffer = n, resized(s.matrix, (x.Width+2)*n), resized(s.buffer, 2*x.Width)
	origin, originRest := x.Row(examples[0].Row(), s.buffer[x.Width:]), x.RowResidual(examples[0].Row())
	for i, e := range examples {
		for j, value := range x.Row(e.Row(), s.buffer) {
			s.matrix[(j+1)*n+i] = e.Y() * (value - origin[j])
		}
		// A difference that remainders could cancel was exact, so each entry errs by under 3u.
		for j, rest := range x.RowResidual(e.Row()) {
			s.matrix[(j+1)*n+i] += e.Y() * (float64(rest) - float64(originRest[j]))
		}
	}

	s.sources = s.sources[:0]
	for j := range x.Width {
		row, largest := s.matrix[(j+1)*n:][:n], 0.0
		for _, entry := range row {
			largest = max(largest, math.Abs(entry))
		}
		if largest == 0 {
			continue
		}
		// Overflow here leaves entries that are not finite, and those never pass.
		_, exponent := math.Frexp(largest)
		scale := math.Ldexp(1, -exponent)
		s.sources = append(s.sources, source{j, scale})
		floats.ScaleTo(s.matrix[len(s.sources)*n:][:n], scale, row)
	}
	equations := len(s.sources) + 2
	s.matrix = s.matrix[:equations*n]
	for i, e := range examples {
		s.matrix[i], s.matrix[(equations-1)*n+i] = e.Y(), 1
	}
	return n <= equations && equations <= 2*n
}

// invert is Gauss-Jordan elimination with column pivots, which keeps RM near I. It drops the
// equations that it proves redundant, and reports whether that leaves M square.
func (s *system) invert(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (square bool, err error) {
	n := s.size
	s.inverse, s.pivots = append(s.inverse[:0], s.matrix...), resized(s.pivots, n)
	for k := 0; k < n; {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		row, pivot := s.inverse[k*n:][:n], k
		for j := k + 1; j < n; j++ {
			if math.Abs(row[j]) > math.Abs(row[pivot]) {
				pivot = j
			}
		}
		if len(s.matrix) > n*n && k <= len(s.sources) && math.Abs(row[pivot]) < 0x1p-32 {
			if !s.redundant(ctx, k, x, examples) {
				return false, context.Cause(ctx)
			}
			s.matrix, s.inverse = slices.Delete(s.matrix, k*n, (k+1)*n), slices.Delete(s.inverse, k*n, (k+1)*n)
			s.sources = slices.Delete(s.sources, k-1, k)
			continue
		}
		s.pivots[k] = pivot
		row[k], row[pivot] = row[pivot], row[k]
		scale := 1 / row[k]
		row[k] = 1
		floats.Scale(scale, row)
		for i := range len(s.sources) + 2 {
			if other := s.inverse[i*n:][:n]; i != k {
				factor := other[pivot]
				other[pivot], other[k] = other[k], 0
				floats.AddScaled(other, -factor, row)
			}
		}
		k++
	}
	for k, pivot := range slices.Backward(s.pivots) {
		a, b := s.inverse[k*n:][:n], s.inverse[pivot*n:][:n]
		for j := range a {
			a[j], b[j] = b[j], a[j]
		}
	}
	return len(s.matrix) == n*n, nil
}

// redundant proves that equation k follows from those before it. Elimination has left in its row
// the multiples of them that cancel it. For copies, totals and one-hot columns these are round
// numbers, and give a plane that holds every example exactly. It reports false if cancelled.
func (s *system) redundant(ctx context.Context, k int, x *dataset.Matrix, examples []dataset.Example) bool {
	plane := dataset.Plane{W: s.buffer[:x.Width]}
	clear(plane.W)
	for i, earlier := range s.sources[:k-1] {
		plane.W[earlier.feature] = math.Round(s.inverse[k*s.size+i+1]*0x1p24) * 0x1p-24 * earlier.scale
	}
	plane.W[s.sources[k-1].feature] = s.sources[k-1].scale
	plane.Bias = -x.Score(plane, examples[0].Row())
	return !slices.ContainsFunc(examples, func(e dataset.Example) bool { return ctx.Err() != nil || x.Score(plane, e.Row()) != 0 })
}

// defect returns δ for one row. Each entry of RM is a sum of terms no larger than those of R's
// row, rounded size times, and 4 more allows for the rounding and underflow in M itself.
func (s *system) defect(i int) float64 {
	n := s.size
	row := s.inverse[i*n:][:n]
	s.product = vek.MatMul_Into(resized(s.product, n), row, s.matrix, n)
	s.product[i]--
	return exact.Above(floats.Norm(s.product, 1)+float64(n)*exact.Slack[float64](n+4, floats.Norm(row, 1)), n+3)
}
