package solver

import "math"

// Work is counted in multiply-adds of a matrix and a vector, which take about 0.15 ns each.
const (
	callWork    = 32  // the overhead of a call to vector code
	stepWork    = 500 // the overhead of a step of the search
	exactWork   = 64  // a term of an exact dot product
	tileSpeedup = 3   // of a product of two matrices
)

// narrowWidth is the most features for which a pass over the rows costs more than the search itself.
const narrowWidth = 64

// AutoBudget returns the work that a model deserves by default: the sum of a fixed allowance that
// settles small problems, some passes over narrow ones, and about the time that training took.
func AutoBudget(rows, width, epochs int) int64 {
	const (
		allowance = 5e8
		passes    = 48
		slowness  = 8 // of the solver's multiply-adds, against those of training
	)
	fade := min(1, narrowWidth/float64(width))
	perCell := float64(passes*fade*fade) + float64(float64(epochs)/slowness)
	return int64(min(allowance+float64(float64(rows)*float64(width)*perCell), math.MaxInt64/2))
}

// unaffordable reports whether the budget is far short of what a problem of this shape takes. A problem
// that the perceptron did not solve usually has about as many support vectors as dimensions.
func unaffordable(rows, size int, budget int64) bool {
	support := float64(min(size, rows))
	return budget > 0 && 20*support*support*float64(size) > float64(budget)
}
