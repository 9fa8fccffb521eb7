package solver

import (
	"math"
	"slices"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
)

// member is a point of the active set: the mean of two examples' points, which are usually the same one.
type member [2]dataset.Example

// activeSet is the state of Lawson and Hanson's non-negative least squares: the positive combination
// of some independent points (z, 1) that is nearest the target (0, 1).
//
// At the optimum over all points the residual is (-p, ‖residual‖²). Either it is zero, and the
// members are a witness, or every z·p ≥ ‖residual‖², and p is a separator.
type activeSet struct {
	basis         qr // of the members' points
	members       []member
	weights       []float64
	residual      []float64 // the target less the combination
	distance      float64   // the residual's length
	peak          float64   // the greatest distance since the residual was last made orthogonal
	unconstrained []float64 // the least squares weights, whatever their signs
}

func (a *activeSet) reset(size int) {
	a.basis.reset(size)
	a.members, a.weights, a.residual = a.members[:0], a.weights[:0], resized(a.residual, size)
	clear(a.residual)
	a.residual[size-1], a.distance, a.peak = 1, 1, 1
}

// enter admits a point, which it consumes, and drops the members that it makes needless. It
// reports false if, within rounding, the point brings the target no nearer.
func (a *activeSet) enter(point []float64, id member) bool {
	if !a.basis.add(point, 0x1p-48) {
		return false
	}
	newest := a.basis.vector(len(a.members))
	floats.AddScaled(a.residual, -vek.Dot(newest, a.residual), newest)
	a.members, a.weights = append(a.members, id), append(a.weights, 0)

	last := len(a.residual) - 1
	for blocking := a.advance(); blocking >= 0; blocking = a.advance() {
		freed := a.basis.remove(blocking)
		floats.AddScaled(a.residual, freed[last], freed)
		a.members, a.weights = slices.Delete(a.members, blocking, blocking+1), slices.Delete(a.weights, blocking, blocking+1)
	}

	// Rounding errors scale with the longest residual, so project again once it is much shorter.
	a.distance = vek.Norm(a.residual)
	if a.peak = max(a.peak, a.distance); a.distance < a.peak/16 && len(a.members) > 0 {
		a.basis.project(a.residual)
		a.distance = vek.Norm(a.residual)
		a.peak = a.distance
	}
	return len(a.members) > 0 && a.members[len(a.members)-1] == id
}

// advance moves the weights towards the least squares solution until one ratioes zero, and returns
// which, or -1 if none does.
func (a *activeSet) advance() (blocking int) {
	a.unconstrained = resized(a.unconstrained, len(a.members))
	for i := range a.unconstrained {
		a.unconstrained[i] = a.basis.vector(i)[len(a.residual)-1]
	}
	a.basis.solve(a.unconstrained)
	blocking, step := -1, 1.0
	for i, unconstrained := range a.unconstrained {
		if unconstrained <= 0 {
			if ratio := a.weights[i] / max(a.weights[i]-unconstrained, math.SmallestNonzeroFloat64); ratio <= step {
				blocking, step = i, ratio
			}
		}
	}
	for i, unconstrained := range a.unconstrained {
		a.weights[i] = max(0, (1-step)*a.weights[i]+step*unconstrained)
	}
	return blocking
}

// support returns the examples, ascending, of the members whose weight is at least the given
// fraction of the greatest.
func (a *activeSet) support(fraction float64) []dataset.Example {
	examples := make([]dataset.Example, 0, len(a.members))
	least := fraction * floats.Norm(a.weights, math.Inf(1))
	for i, m := range a.members {
		if !(a.weights[i] < least) {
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
