package solver

import (
	"math"
	"slices"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
)

// member is a point of a corral: the mean of two examples' points, which are usually the same one.
type member [2]dataset.Example

// corral is the state of Lawson and Hanson's non-negative least squares: the positive combination
// of some independent points (z, 1) that is nearest the goal (0, 1).
//
// At the optimum over all points the residual is (-p, ‖residual‖²). Either it is zero, and the
// members are a witness, or every z·p ≥ ‖residual‖², and p is a separator.
type corral struct {
	basis    basis // of the members' points
	members  []member
	weights  []float64
	residual []float64 // the goal less the combination
	distance float64   // the residual's length
	peak     float64   // the greatest distance since the residual was last made orthogonal
	wanted   []float64 // the least squares weights, whatever their signs
}

func (c *corral) reset(size int) {
	c.basis.reset(size)
	c.members, c.weights, c.residual = c.members[:0], c.weights[:0], resized(c.residual, size)
	clear(c.residual)
	c.residual[size-1], c.distance, c.peak = 1, 1, 1
}

// enter admits a point, which it consumes, and drops the members that it makes needless. It
// reports false if rounding left the point nothing to add.
func (c *corral) enter(point []float64, id member) bool {
	if !c.basis.add(point, 0x1p-48) {
		return false
	}
	newest := c.basis.vector(len(c.members))
	floats.AddScaled(c.residual, -vek.Dot(newest, c.residual), newest)
	c.members, c.weights = append(c.members, id), append(c.weights, 0)

	last := len(c.residual) - 1
	for blocker := c.advance(); blocker >= 0; blocker = c.advance() {
		freed := c.basis.remove(blocker)
		floats.AddScaled(c.residual, freed[last], freed)
		c.members, c.weights = slices.Delete(c.members, blocker, blocker+1), slices.Delete(c.weights, blocker, blocker+1)
	}

	// A residual that has shrunk keeps the rounding errors of when it was long.
	c.distance = vek.Norm(c.residual)
	if c.peak = max(c.peak, c.distance); c.distance < c.peak/16 && len(c.members) > 0 {
		c.basis.project(c.residual)
		c.distance = vek.Norm(c.residual)
		c.peak = c.distance
	}
	return len(c.members) > 0 && c.members[len(c.members)-1] == id
}

// advance moves the weights towards the least squares solution until one reaches zero, and returns
// which, or -1 if none does.
func (c *corral) advance() (blocker int) {
	c.wanted = resized(c.wanted, len(c.members))
	for i := range c.wanted {
		c.wanted[i] = c.basis.vector(i)[len(c.residual)-1]
	}
	c.basis.solve(c.wanted)
	blocker, step := -1, 1.0
	for i, wanted := range c.wanted {
		if wanted <= 0 {
			if reach := c.weights[i] / max(c.weights[i]-wanted, math.SmallestNonzeroFloat64); reach <= step {
				blocker, step = i, reach
			}
		}
	}
	for i, wanted := range c.wanted {
		c.weights[i] = max(0, (1-step)*c.weights[i]+step*wanted)
	}
	return blocker
}

// support returns the examples, ascending, of the members whose weight is at least the given
// share of the greatest.
func (c *corral) support(share float64) []dataset.Example {
	examples := make([]dataset.Example, 0, len(c.members))
	least := share * floats.Norm(c.weights, math.Inf(1))
	for i, m := range c.members {
		if !(c.weights[i] < least) {
			examples = m.appendTo(examples)
		}
	}
	return ascending(examples)
}

func (m member) appendTo(examples []dataset.Example) []dataset.Example {
	if m[0] == m[1] {
		return append(examples, m[0])
	}
	return append(examples, m[:]...)
}

// ascending sorts examples by row, in place, and drops repeats.
func ascending(examples []dataset.Example) []dataset.Example {
	slices.SortFunc(examples, func(a, b dataset.Example) int { return a.Row() - b.Row() })
	return slices.Compact(examples)
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }
