package audit

import (
	"context"
	"math"
	"math/big"
	"slices"

	"plabatch/internal/dataset"
)

// Decision is the exact verdict on whether some examples are separable. It has neither witness
// nor plane if they are too many or the work ran out.
type Decision struct {
	Witness []dataset.Example // minimal, in the order given
	Plane   dataset.Plane     // a separator rounded to float64, which may no longer separate
	Work    int64             // spent, in multiply-adds of machine words
}

// Decide tests finite examples for separability by the simplex method on integers, within a limit of work. That
// grows as the fifth power of the width, so this is a last resort after floating point.
func Decide(ctx context.Context, x *dataset.Matrix, examples []dataset.Example, limit int64) (Decision, error) {
	if len(examples)*x.Features() > maxIntegers || limit <= 0 {
		return Decision{}, nil
	}
	rows, err := integersOf(ctx, x, examples)
	if size := len(rows.columns); err != nil || size*size > maxIntegers {
		return Decision{}, err
	}
	s, err := newSimplex(ctx, rows, examples)
	for err == nil && s.work <= limit {
		dual := s.dual()
		if dual[len(dual)-1].Sign() == 0 {
			return Decision{Witness: s.support(examples), Work: s.work}, nil
		}
		entering := s.mostViolated(ctx, dual)
		if ctx.Err() != nil {
			return Decision{}, context.Cause(ctx)
		}
		if entering < 0 {
			return Decision{Plane: planeOf(dual, rows, x.Features()), Work: s.work}, nil
		}
		err = s.pivot(ctx, entering)
	}
	return Decision{Work: s.work}, err
}

const (
	// callWork is the cost of one operation on big integers, apart from that of their length.
	callWork = 64
	// maxIntegers limits the size of the rows, and of the basis, to bound memory.
	maxIntegers = 1 << 18
)

// artificial marks a basic variable that is not an example.
const artificial = -1

// simplex seeks α ≥ 0 with Σα·(z, 1) = (0, 1). It starts from an artificial variable for each
// equation and minimises their sum.
type simplex struct {
	points      [][]big.Int // (z, 1) for each example
	basis       []int
	inverse     [][]big.Int // of the basis, times determinant; its last column is the solution
	determinant big.Int
	work        int64
}

func newSimplex(ctx context.Context, rows integers, examples []dataset.Example) (*simplex, error) {
	size := len(rows.columns) + 2
	s := &simplex{basis: slices.Repeat([]int{artificial}, size)}
	s.determinant.SetInt64(1)
	for i := range size {
		s.inverse = append(s.inverse, make([]big.Int, size))
		s.inverse[i][i].SetInt64(1)
	}
	for i, e := range examples {
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		point := make([]big.Int, size)
		y := point[size-2].SetInt64(int64(e.Y()))
		point[size-1].SetInt64(1)
		for j, c := range rows.columns {
			point[j].Mul(&c.values[i], y)
		}
		s.points = append(s.points, point)
	}
	return s, nil
}

// dual returns the dual solution π. Its last entry is the sum being minimised.
func (s *simplex) dual() []big.Int {
	dual := make([]big.Int, len(s.basis))
	for i, member := range s.basis {
		if member == artificial {
			for j := range dual {
				dual[j].Add(&dual[j], &s.inverse[i][j])
			}
		}
	}
	return dual
}

// mostViolated returns the point with the largest π·point. If none is positive it returns -1, and
// then -π·z is at least π's last entry for every example: a separator. It stops early if cancelled.
func (s *simplex) mostViolated(ctx context.Context, dual []big.Int) int {
	var largest, violation big.Int
	best := -1
	for i, point := range s.points {
		if ctx.Err() != nil {
			break
		}
		if bigDot(&violation, dual, point).Cmp(&largest) > 0 {
			largest.Set(&violation)
			best = i
		}
	}
	s.work += int64(len(s.points) * len(dual) * (callWork + 2*len(s.determinant.Bits())))
	return best
}

// pivot brings a point into the basis. Every division is exact, as in Bareiss's elimination.
func (s *simplex) pivot(ctx context.Context, entering int) error {
	size := len(s.basis)
	direction, leaving := make([]big.Int, size), -1
	for i, row := range s.inverse {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if bigDot(&direction[i], row, s.points[entering]).Sign() > 0 && (leaving < 0 || s.leavesFirst(i, leaving, direction)) {
			leaving = i
		}
	}
	var kept, taken, remainder big.Int
	for i, row := range s.inverse {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if i == leaving {
			continue
		}
		for j := range row {
			kept.Mul(&row[j], &direction[leaving])
			taken.Mul(&s.inverse[leaving][j], &direction[i])
			row[j].QuoRem(kept.Sub(&kept, &taken), &s.determinant, &remainder)
		}
	}
	s.basis[leaving] = entering
	words := len(s.determinant.Set(&direction[leaving]).Bits())
	s.work += int64(size * size * 4 * (callWork + words*words))
	return nil
}

// leavesFirst is the ratio test. Ties go to the other columns of the inverse, which rules out cycling.
func (s *simplex) leavesFirst(a, b int, direction []big.Int) bool {
	var left, right big.Int
	order := 0
	for j := len(direction) - 1; order == 0; j-- {
		order = left.Mul(&s.inverse[a][j], &direction[b]).Cmp(right.Mul(&s.inverse[b][j], &direction[a]))
	}
	return order < 0
}

// support returns the examples with α > 0. A basis is independent, so they are minimal.
func (s *simplex) support(examples []dataset.Example) []dataset.Example {
	var witness []dataset.Example
	for i, e := range examples {
		if at := slices.Index(s.basis, i); at >= 0 && s.inverse[at][len(s.basis)-1].Sign() > 0 {
			witness = append(witness, e)
		}
	}
	return witness
}

// planeOf rounds -π to a plane, scaled so that its coefficients best fit float64's range.
func planeOf(dual []big.Int, rows integers, width int) dataset.Plane {
	coefficients := make([]big.Float, width+1)
	lowest, highest := math.MaxInt32, math.MinInt32
	for j, c := range append(slices.Clip(rows.columns), column{feature: width}) {
		if dual[j].Sign() != 0 {
			value := coefficients[c.feature].SetInt(&dual[j])
			exponent := value.SetMantExp(value, -c.exponent).MantExp(nil)
			lowest, highest = min(lowest, exponent), max(highest, exponent)
		}
	}
	shift := min(-(lowest+highest)/2, 1000-highest)
	rounded := make([]float64, width+1)
	for j := range coefficients {
		value, _ := new(big.Float).SetMantExp(&coefficients[j], shift).Float64()
		rounded[j] = 0 - value
	}
	return dataset.Plane{W: rounded[:width], Bias: rounded[width]}
}
