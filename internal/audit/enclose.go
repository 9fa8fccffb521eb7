package audit

import (
	"context"
	"math"
	"sync"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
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
	size        int       // the number of examples
	stride      int       // of the matrices, whose rows are padded with zeros
	matrix      []float64 // a row for Σαy, one for each varying feature, and one for Σα
	sources     []equation
	inverse     []float64 // R, near M⁻¹
	product     []float64
	factors     []float64
	corrections []float64 // b
	buffer      []float64
	pivots      []int
}

// equation is the column of x that a row of M came from, and the power of two that scaled it.
type equation struct {
	feature int
	scale   float64
}

var systems = sync.Pool{New: func() any { return new(system) }}

func (s *system) equations() int { return len(s.sources) + 2 }

func (s *system) inverseRow(i int) []float64 { return s.inverse[i*s.stride:][:s.stride] }

// enclose decides the usual case by a verified enclosure of α. There must be as many equations as examples
// once the obviously redundant ones are dropped.
//
// Let E = I - RM, and δᵢ ≥ Σⱼ|Eᵢⱼ|. If every δᵢ ≤ 1/2 then M is invertible. Let α̃ be R's last column,
// r what it leaves of the right-hand side, and bᵢ ≥ |(Rr)ᵢ|. As α - α̃ = Rr + E(α - α̃), it follows
// that |αᵢ - α̃ᵢ| ≤ bᵢ + 2δᵢ·max b. How R was found is immaterial.
func enclose(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (signs, error) {
	s := systems.Get().(*system)
	defer systems.Put(s)
	if !s.fill(x, examples) {
		return unknownSigns, nil
	}
	if square, err := s.invert(ctx, x, examples); !square {
		return unknownSigns, err
	}

	n, largest := s.size, s.boundCorrections()
	positive, negative := 0, 0
	for from := 0; from < n; from += panelRows {
		if ctx.Err() != nil {
			return unknownSigns, context.Cause(ctx)
		}
		for i, defect := range s.defects(from, min(n, from+panelRows)) {
			if !(defect <= 0.5) {
				return unknownSigns, nil
			}
			radius := exact.Above(s.corrections[from+i]+2*defect*largest, 2)
			if alpha := s.inverseRow(from + i)[n-1]; alpha > radius {
				positive++
			} else if alpha < -radius {
				negative++
			}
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
// of x may be measured from its first value and scaled, and a constant one is redundant.
func (s *system) fill(x *dataset.Matrix, examples []dataset.Example) bool {
	n := len(examples)
	if n > x.Features()+2 {
		return false
	}
	stride := linalg.Padded[float64](n)
	s.size, s.stride = n, stride
	s.matrix, s.buffer = linalg.Zeroed(s.matrix, (x.Features()+2)*stride), linalg.Resized(s.buffer, 2*x.Features())
	origin := x.FullRow(examples[0].Row(), s.buffer[x.Features():])
	originResidual := x.RowResidual(examples[0].Row())
	for i, e := range examples {
		for j, value := range x.FullRow(e.Row(), s.buffer) {
			s.matrix[(j+1)*stride+i] = e.Y() * (value - origin[j])
		}
		// A difference that residuals could cancel was exact, so each entry errs by under 3u.
		for j, residual := range x.RowResidual(e.Row()) {
			s.matrix[(j+1)*stride+i] += e.Y() * (float64(residual) - float64(originResidual[j]))
		}
	}

	s.sources = s.sources[:0]
	for j := range x.Features() {
		row, largest := s.matrix[(j+1)*stride:][:n], 0.0
		for _, entry := range row {
			if size := math.Abs(entry); size > largest {
				largest = size
			}
		}
		if largest == 0 {
			continue
		}
		// Overflow here leaves entries that are not finite, and those never pass.
		_, exponent := math.Frexp(largest)
		scale := math.Ldexp(1, -exponent)
		s.sources = append(s.sources, equation{j, scale})
		vek.MulNumber_Inplace(row, scale)
		copy(s.matrix[len(s.sources)*stride:], row)
	}
	equations := s.equations()
	s.matrix = s.matrix[:equations*stride]
	for i, e := range examples {
		s.matrix[i], s.matrix[(equations-1)*stride+i] = e.Y(), 1
	}
	return n <= equations && equations <= 2*n
}

// boundCorrections sets b, and returns its largest entry. It bounds each term's rounding by that
// term's own size, as a rare feature leaves some α far smaller than the others.
func (s *system) boundCorrections() (largest float64) {
	n := s.size
	s.product, s.corrections = linalg.Resized(s.product, 3*n), linalg.Resized(s.corrections, n)
	alpha, residual, spread := s.product[:n], s.product[n:2*n], s.product[2*n:]
	for i := range alpha {
		alpha[i] = s.inverseRow(i)[n-1]
	}
	for k := range residual {
		row, side := s.matrix[k*s.stride:][:n], 0.0
		if k == n-1 {
			side = 1 // of Σα = 1
		}
		residual[k] = side - linalg.Dot(row, alpha)
		// This covers the rounding of the residual, that in M itself, and that of R's product with it.
		spread[k] = exact.Slack[float64](n+5, side+absDot(row, alpha)) + exact.Slack[float64](n, math.Abs(residual[k]))
	}
	for i := range s.corrections {
		row := s.inverseRow(i)[:n]
		s.corrections[i] = exact.Above(math.Abs(linalg.Dot(row, residual))+absDot(row, spread), n+2)
		largest = max(largest, s.corrections[i])
	}
	return largest
}

// absDot returns Σ|a·b|.
func absDot(a, b []float64) (sum float64) {
	for j, value := range b[:len(a)] {
		sum += math.Abs(a[j] * value)
	}
	return sum
}

// defects returns δ for the rows from..to. Each entry of RM is a sum of terms no larger than those
// of R's row, rounded size times, and 4 more allows for the rounding and underflow in M itself.
func (s *system) defects(from, to int) []float64 {
	n := s.size
	s.product, s.factors = linalg.Zeroed(s.product, (to-from)*s.stride), s.factors[:0]
	linalg.MulAdd(s.product, s.stride, linalg.RowMajor(s.inverse[from*s.stride:], to-from, n, s.stride), s.matrix, s.stride, s.stride)
	for i := from; i < to; i++ {
		product := s.product[(i-from)*s.stride:][:n]
		product[i]--
		rounding := float64(n) * exact.Slack[float64](n+4, floats.Norm(s.inverseRow(i)[:n], 1))
		s.factors = append(s.factors, exact.Above(floats.Norm(product, 1)+rounding, n+3))
	}
	return s.factors
}
