package solver

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// member names a point of the active set: the mean of two examples' points, which are usually one.
type member [2]dataset.Example

// activeSet is the state of Lawson and Hanson's non-negative least squares: the positive combination
// of some independent points (z, 1) that is nearest the target (0, 1).
//
// At the optimum over all points the residual is (-p, ‖residual‖²). Either it is zero, and the
// members are a witness, or every z·p ≥ ‖residual‖², and p is a separator.
type activeSet struct {
	size    int // of a point, without its padding
	factors qr  // of the members' points
	members []member
	weights []float64
	target  []float64 // its coordinates along Q

	residual      []float64 // the target less the combination, as of the last updateResidual
	distance      float64   // the residual's length
	unconstrained []float64 // the least squares weights, whatever their signs
}

func (a *activeSet) reset(size int) {
	a.factors.reset(size)
	a.size, a.members, a.weights, a.target = size, a.members[:0], a.weights[:0], a.target[:0]
	a.updateResidual(false)
}

// updateResidual computes the residual from the weights. Refining makes it orthogonal to the members
// in all its digits, however short it is, and corrects the weights to match.
func (a *activeSet) updateResidual(refine bool) {
	// The errors of an unrefined residual are about the same whatever its length.
	const short = 0x1p-10
	a.residual, a.distance = linalg.Zeroed(a.residual, a.factors.length), 0
	if len(a.members) == a.size {
		return
	}
	a.residual[a.size-1] = 1
	a.factors.subtract(a.residual, a.weights)
	if a.distance = norm(a.residual); refine || a.distance < short {
		a.distance = a.factors.project(a.residual)
		for i := range a.members {
			a.target[i] += a.factors.coordinates[i]
			a.weights[i] = max(0, a.weights[i]+a.factors.coefficients[i])
		}
	}
}

// add records the point that the factors have just gained, and the target's new coordinate.
func (a *activeSet) add(id member, target float64) {
	a.members = append(a.members, id)
	a.weights = append(a.weights, 0)
	a.target = append(a.target, target)
}

// remove drops member j. It returns the factors' rotations, and the target's coordinate along the
// direction that the span has lost.
func (a *activeSet) remove(j int) (rotations []rotation, lost float64) {
	rotations, lost = a.factors.remove(j), a.target[j]
	for i, turn := range rotations {
		next := a.target[j+i+1]
		a.target[j+i] = float64(turn.cos*lost) + float64(turn.sin*next)
		lost = float64(turn.cos*next) - float64(turn.sin*lost)
	}
	a.members, a.weights = slices.Delete(a.members, j, j+1), slices.Delete(a.weights, j, j+1)
	a.target = a.target[:len(a.members)]
	return rotations, lost
}

// advance moves the weights towards the least squares solution until one reaches zero, and returns
// which, or -1 if none does.
func (a *activeSet) advance() (blocking int) {
	a.unconstrained = append(a.unconstrained[:0], a.target...)
	a.factors.Solve(a.unconstrained)
	a.factors.work += solveWork(len(a.target))
	blocking, step := -1, 1.0
	for i, free := range a.unconstrained {
		if free <= 0 {
			if ratio := a.weights[i] / max(a.weights[i]-free, math.SmallestNonzeroFloat64); ratio <= step {
				blocking, step = i, ratio
			}
		}
	}
	if blocking < 0 {
		copy(a.weights, a.unconstrained)
		return blocking
	}
	for i, free := range a.unconstrained {
		if a.weights[i] = float64((1-step)*a.weights[i]) + float64(step*free); a.weights[i] < 0 {
			a.weights[i] = 0
		}
	}
	return blocking
}

// support returns the examples, ascending, of the members whose weight is at least the given
// fraction of the largest.
func (a *activeSet) support(fraction float64) []dataset.Example {
	examples := make([]dataset.Example, 0, len(a.members))
	minWeight := fraction * largest(a.weights)
	for i, m := range a.members {
		if !(a.weights[i] < minWeight) {
			examples = m.appendTo(examples)
		}
	}
	return sortedUnique(examples)
}

func (m member) appendTo(examples []dataset.Example) []dataset.Example {
	if m[0] == m[1] {
		return append(examples, m[0])
	}
	return append(examples, m[:]...)
}

// sortedUnique sorts examples by row, in place, and drops repeats.
func sortedUnique(examples []dataset.Example) []dataset.Example {
	slices.SortFunc(examples, func(a, b dataset.Example) int { return a.Row() - b.Row() })
	return slices.Compact(examples)
}

// largest returns the maximum magnitude among the values, or NaN if one is.
func largest(values []float64) (magnitude float64) {
	for _, value := range values {
		magnitude = max(magnitude, math.Abs(value))
	}
	return magnitude
}
