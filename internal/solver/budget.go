package solver

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// Work is counted in multiply-adds of a matrix and a vector, so that it does not depend on the clock.
const (
	callWork    = 32  // the overhead of a call to vector code
	stepWork    = 500 // the overhead of a step of the search
	exactWork   = 24  // a term of an exact dot product
	tileSpeedup = 3   // of a product of two matrices
)

// narrowWidth is the maximum number of features for which a pass over the rows costs more than the search itself.
const narrowWidth = 64

const minAllowance, sharedAllowance = 250_000_000, 1_200_000_000

// ManyModels is the number of models from which AutoBudget no longer depends on their number.
const ManyModels = (sharedAllowance + minAllowance - 1) / minAllowance

// AutoBudget returns the work that a model on that many rows of x gets by default: the sum of an
// allowance, some passes over narrow rows, and about the time that training took. The models of the
// run, which may be overstated, share a larger allowance if they are few.
func AutoBudget(x *dataset.Matrix, rows, epochs, models int) int64 {
	const (
		passes   = 48
		slowness = 8 // of the solver's multiply-adds, against those of training
	)
	fade := min(1, narrowWidth/float64(x.Features()))
	perCell := float64(passes*fade*fade) + float64(float64(epochs)/slowness)
	allowance := max(minAllowance, sharedAllowance/float64(models))
	return int64(min(allowance+float64(float64(rows)*float64(rowWork(x))*perCell), math.MaxInt64/2))
}

// rowWork returns the work of scoring an average row.
func rowWork(x *dataset.Matrix) int { return x.Width + 4*x.Sparse.Entries()/max(x.Rows, 1) }

// unaffordable reports whether the budget is short of what the problem usually takes, with points
// of the given size. Since the perceptron did not converge, it will have about as many support vectors as
// dimensions, and spend most of its time exchanging them if there are rows enough.
func (p *Problem) unaffordable(size int) bool {
	const exchanging, growing, passes = 8, 2, 3
	rows := float64(len(p.Examples))
	support := min(float64(size), rows)
	factor := max(growing, exchanging*support/float64(size))
	usual := float64(factor*support*support*float64(size)) + float64(passes*rows*float64(rowWork(p.X)))
	return p.Budget > 0 && usual > float64(p.Budget)
}

// solveWork returns the work of a triangular solve for n unknowns.
func solveWork(n int) int64 { return int64(n * (n/2 + callWork)) }

func padded(n int) int { return linalg.Padded[float64](n) }
