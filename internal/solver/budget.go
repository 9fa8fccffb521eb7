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

// WorkPerSecond is about what one core does.
const WorkPerSecond = 8e9

// Share says what a model shares its budget with.
type Share struct {
	Labels, Models int // of its group, and of its classifier
	Grouped        bool
}

// AutoBudget returns the work that a model on some rows of x gets by default. That is about a quarter of the time to
// read, train and evaluate it, and its share of a small allowance.
func AutoBudget(x *dataset.Matrix, rows, epochs int, share Share) int64 {
	const (
		readingPasses, trainingSpeedup = 8, 16
		runAllowance, minAllowance     = 300e6, 16e6
	)
	allowance := max(runAllowance/float64(share.Labels), minAllowance)
	if share.Grouped {
		allowance = minAllowance
	}
	reading := readingPasses * float64(x.Rows) * float64(rowWork(x)) / float64(share.Labels)
	training := float64(rows) * float64(rowWork(x)) * float64(epochs+2) / trainingSpeedup
	return int64(min((allowance+reading)/float64(share.Models)+training, math.MaxInt64/2))
}

// rowWork returns the work of scoring an average row.
func rowWork(x *dataset.Matrix) int { return x.Width + 4*x.Sparse.Entries()/max(x.Rows, 1) }

// UsualWork returns what a model usually takes, given its rows, their mean number of values and its terms. Since the
// perceptron did not converge, it will have about as many support vectors as dimensions, and spend most of its time
// exchanging them if there are rows enough.
func UsualWork(rows, values, terms int) float64 {
	const exchanging, growing, passes = 8, 2, 3
	size := float64(terms)
	support := min(size, float64(rows))
	factor := max(growing, exchanging*support/size)
	return float64(factor*support*support*size) + float64(passes*min(float64(rows), sampleFactor*6*size)*float64(values))
}

// unaffordable reports whether the budget is short of what the problem usually takes, with points of the given size.
func (p *Problem) unaffordable(size int) bool {
	return p.Budget > 0 && UsualWork(len(p.Examples), rowWork(p.X), size) > float64(p.Budget)
}

// solveWork returns the work of a triangular solve for n unknowns.
func solveWork(n int) int64 { return int64(n * (n/2 + callWork)) }

func padded(n int) int { return linalg.Padded[float64](n) }
