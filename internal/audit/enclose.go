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

// system is those equations, as a square matrix M with entries no larger than 1.
type system struct {
	size    int
	matrix  []float64 // a row for each varying column of x, then Σαy, then Σα
	inverse []float64 // R, near M⁻¹
	product []float64 // a row of RM
	buffer  []float64
	pivots  []int
}

var systems = sync.Pool{New: func() any { return new(system) }}

func resized[T exact.Float | int](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// enclose settles the usual case, in which there are as many equations as examples.
//
// Let E = I - RM, and δᵢ ≥ Σⱼ|Eᵢⱼ|. If every δᵢ ≤ 1/2 then M is invertible, and as α = α̃ + Eα,
// where α̃ is R's last column, |αᵢ - α̃ᵢ| ≤ δᵢ·max|α| ≤ 2δᵢ·max|α̃|. How R was found is immaterial.
func enclose(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (signs, error) {
	s := systems.Get().(*system)
	defer systems.Put(s)
	if !s.fill(x, examples) {
		return unknownSigns, nil
	}
	if err := s.invert(ctx); err != nil {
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
		if share := s.inverse[row*n+n-1]; share > radius {
			positive++
		} else if share < -radius {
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

// fill writes the equations and reports whether they are square. Since Σαy = 0, each column of x
// may be measured from its first value and scaled, and a constant one says nothing.
func (s *system) fill(x *dataset.Matrix, examples []dataset.Example) bool {
	n := len(examples)
	if n > x.Width+2 {
		return false
	}
	s.size, s.matrix, s.buffer = n, resized(s.matrix, (x.Width+2)*n), resized(s.buffer, 2*x.Width)
	origin, originRest := x.Row(examples[0].Row(), s.buffer[x.Width:]), x.RowRest(examples[0].Row())
	for i, e := range examples {
		for j, value := range x.Row(e.Row(), s.buffer) {
			s.matrix[j*n+i] = e.Y() * (value - origin[j])
		}
		// A difference that remainders could cancel was exact, so each entry errs by under 3u.
		for j, rest := range x.RowRest(e.Row()) {
			s.matrix[j*n+i] += e.Y() * (float64(rest) - float64(originRest[j]))
		}
	}

	equations := 0
	for j := range x.Width {
		row, largest := s.matrix[j*n:][:n], 0.0
		for _, entry := range row {
			largest = max(largest, math.Abs(entry))
		}
		if largest == 0 {
			continue
		}
		// Overflow here leaves entries that are not finite, and those never pass.
		_, exponent := math.Frexp(largest)
		floats.ScaleTo(s.matrix[equations*n:][:n], math.Ldexp(1, -exponent), row)
		equations++
	}
	for i, e := range examples {
		s.matrix[equations*n+i], s.matrix[(equations+1)*n+i] = e.Y(), 1
	}
	s.matrix = s.matrix[:(equations+2)*n]
	return equations+2 == n
}

// invert is Gauss-Jordan elimination with column pivots, which keeps RM near I.
func (s *system) invert(ctx context.Context) error {
	n := s.size
	s.inverse, s.pivots = append(s.inverse[:0], s.matrix...), resized(s.pivots, n)
	for k := range n {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		row, pivot := s.inverse[k*n:][:n], k
		for j := k + 1; j < n; j++ {
			if math.Abs(row[j]) > math.Abs(row[pivot]) {
				pivot = j
			}
		}
		s.pivots[k] = pivot
		row[k], row[pivot] = row[pivot], row[k]
		scale := 1 / row[k]
		row[k] = 1
		floats.Scale(scale, row)
		for i := range n {
			if other := s.inverse[i*n:][:n]; i != k {
				factor := other[pivot]
				other[pivot], other[k] = other[k], 0
				floats.AddScaled(other, -factor, row)
			}
		}
	}
	for k, pivot := range slices.Backward(s.pivots) {
		a, b := s.inverse[k*n:][:n], s.inverse[pivot*n:][:n]
		for j := range a {
			a[j], b[j] = b[j], a[j]
		}
	}
	return nil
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
