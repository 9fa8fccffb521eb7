package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// loopsOf returns a kernel's loops, each as a function that takes two learners through their segments.
func loopsOf[T exact.Float](k *Kernel[T]) map[string]func([]*Learner[T]) {
	loops := map[string]func([]*Learner[T]){
		"sequential": func(learners []*Learner[T]) { k.Sequential(learners[0]); k.Sequential(learners[1]) },
		"tiled":      func(learners []*Learner[T]) { k.Tiled(learners) },
	}
	loops["interleaved"] = func(learners []*Learner[T]) {
		if len(learners[0].W)*sizeOf[T]() > InterleavedRowBytes {
			loops["sequential"](learners)
			return
		}
		k.Interleaved([]*Learner[T]{learners[1-k.Interleaved(learners)]})
	}
	return loops
}

func matrixOf[T exact.Float](rows ...[]T) (x *dataset.Matrix, radius float64) {
	m, _ := dataset.NewMatrix(dataset.Heap{}, len(rows), len(rows[0]), sizeOf[T]() == 4)
	for i, row := range rows {
		copy(dataset.Cells[T](&m)[i*m.Width:], row)
		radius = max(radius, exact.Above(exact.Norm(row, 1), len(row)+4))
	}
	return &m, radius
}

// checkScores fails unless every loop's score of x is within scoreError of the true one. The loops only
// compare scores with a learner's bounds, so it puts both bounds at one end of that interval and then at
// the other, and sees which way the row goes.
func checkScores[T exact.Float](t *testing.T, k *Kernel[T], w, x []T, scoreError float64) {
	t.Helper()
	matrix, radius := matrixOf(x)
	score := exact.Dot(w, x, nil, 0, 0)
	for name, loop := range loopsOf(k) {
		learners := make([]*Learner[T], 2)
		for i, limit := range []T{T(score - scoreError), T(score + scoreError)} {
			l := newLearner(k, matrix)
			l.SetWeights(dataset.Plane{W: everyNth(w, 1, len(w), nil)})
			l.SetRule(&Rule[T]{Threshold: max(score, 0)})
			l.Begin(make([]dataset.Example, 1, 1+Lookahead), 0, 1, 1, radius)
			*fourOf[T](&l.upperBound) = [4]T{limit, limit, limit, limit}
			l.lowerBound, learners[i] = l.upperBound, l
		}
		if loop(learners); learners[0].logged != 0 || learners[1].logged != 1 {
			t.Fatalf("%s, %s, width %d: the score is not within %g of %g", k.name, name, len(w), scoreError, score)
		}
	}
}

// cancelling returns weights and a row whose large terms cancel. Between them lie terms that are each just
// too small to change a running sum, so that every rounding errs in the same direction.
func cancelling[T exact.Float](width, large int, scale T) (w, x []T) {
	w = slices.Repeat([]T{scale * T(math.Sqrt(0.99*exact.LimitsOf[T]().Roundoff))}, width)
	x = slices.Clone(w)
	for j := range large {
		w[j], x[j], w[width-1-j], x[width-1-j] = scale, scale, scale, -scale
	}
	return w, x
}

func boundsCancellingScores[T exact.Float](t *testing.T) {
	for _, k := range everyKernel[T]() {
		for _, width := range []int{48, 96, 1024, 4096} {
			for _, large := range []int{1, 2, 4, 8, 16} {
				w, x := cancelling[T](width, large, 64)
				matrix, radius := matrixOf(x)
				l := newLearner(k, matrix)
				l.SetWeights(dataset.Plane{W: everyNth(w, 1, len(w), nil)})
				l.SetRule(&Rule[T]{})
				l.Begin(make([]dataset.Example, 1, 1+Lookahead), 0, 1, 1, radius)
				if k.name != Reference {
					checkScores(t, k, w, x, l.bound.scoreError)
				}
			}
		}
	}
}

func TestTheErrorBoundCoversHeavyCancellation(t *testing.T) {
	t.Run("float32", boundsCancellingScores[float32])
	t.Run("float64", boundsCancellingScores[float64])
}

// Added in order, the cancelling terms give 0, though their sum is over the threshold and needs no update.
func boundsSparseScores[T exact.Float](t *testing.T) {
	for _, k := range everyKernel[T]() {
		for _, width := range []int{48, 1024} {
			w, row := cancelling[T](width, 1, 64)
			_, radius := matrixOf(row)
			x, _ := dataset.NewMatrix(dataset.Heap{}, 1, 0, sizeOf[T]() == 4)
			x.Sparse = &dataset.Sparse{Width: width, Starts: []int64{0, int64(width)}, Values: everyNth(row, 1, width, nil)}
			for j := range width {
				x.Sparse.Columns = append(x.Sparse.Columns, uint32(j))
			}
			team, examples := []*Learner[T]{{}, {}}, make([]dataset.Example, 1, 1+Lookahead)
			if err := k.ResetTeam(team, &x, dataset.Heap{}, false); err != nil {
				t.Fatal(err)
			}
			learners := append(slices.Clip(team), newLearner(k, &x))
			for _, l := range learners {
				l.SetWeights(dataset.Plane{W: everyNth(w, 1, width, nil)})
				l.SetRule(&Rule[T]{Threshold: 0.9 * exact.Dot(w, row, nil, 0, 0)})
				l.Begin(examples, 0, 1, 1, radius)
			}
			k.TiledSparse(team, examples)
			k.Sequential(learners[2])
			for i, l := range learners {
				if l.logged != 0 {
					t.Errorf("%s, width %d, learner %d: rounding caused an update", k.name, width, i)
				}
			}
		}
	}
}

func TestTheErrorBoundCoversSparseRows(t *testing.T) {
	t.Run("float32", boundsSparseScores[float32])
	t.Run("float64", boundsSparseScores[float64])
}

// A high threshold makes every row an update, so the weights grow as fast as they can.
func boundsGrowingWeights[T exact.Float](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, k := range everyKernel[T]() {
		for width := 2; width <= 48 && k.name != Reference; width += 2 {
			row := make([]T, width)
			for j := range row {
				row[j] = T(1 + r.Float64())
			}
			matrix, radius := matrixOf(row)
			l := newLearner(k, matrix)
			l.SetRule(&Rule[T]{ClassSteps: [2]T{1, 1}, Threshold: 3 * MaxUpdates * radius * radius})
			examples := make([]dataset.Example, MaxUpdates, MaxUpdates+Lookahead)
			for range 2 {
				l.Begin(examples, 0, MaxUpdates, MaxUpdates, radius)
				if k.Sequential(l); exact.Norm(l.W, float64(*l.Bias())) > l.NormAfter(l.logged) {
					t.Fatalf("%s, width %d: the weights outgrew their bound", k.name, width)
				}
				// The probe is as long as the row, and its score is the difference of two large halves.
				probe := slices.Concat(row[width/2:], row[:width/2])
				for j := range probe[:width/2] {
					probe[j] = -probe[j]
				}
				checkScores(t, k, l.W, probe, l.bound.scoreError)
			}
		}
	}
}

func TestTheErrorBoundCoversWeightsThatGrowInASegment(t *testing.T) {
	t.Run("float32", boundsGrowingWeights[float32])
	t.Run("float64", boundsGrowingWeights[float64])
}
