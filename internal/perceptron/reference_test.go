package perceptron

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// textbook is the algorithm as a book gives it, with signs from math/big. It shares nothing with
// the product but the order of the rows.
type textbook[T exact.Float] struct {
	x       []T
	w       []T // the bias is last
	factors []T
	sum     []float64
	updates int64
}

// excess returns the sign of y·score - threshold, and -1 if a weight is not finite.
func (b *textbook[T]) excess(e dataset.Example, threshold float64) int {
	width := len(b.w) - 1
	rough, size := -threshold, threshold
	b.factors = append(append(b.factors[:0], b.x[e.Row()*width:][:width]...), 1)
	factors := b.factors
	for j, w := range b.w {
		term := e.Y() * float64(w) * float64(factors[j])
		if w*0 != 0 {
			return -1
		}
		rough, size = rough+term, size+math.Abs(term)
	}
	if math.Abs(rough) > 1e-9*size && size > 1e-200 {
		return int(math.Copysign(1, rough))
	}
	total := new(big.Float).SetPrec(4400).SetFloat64(-threshold)
	for j, w := range b.w {
		total.Add(total, new(big.Float).SetPrec(106).Mul(big.NewFloat(e.Y()*float64(w)), big.NewFloat(float64(factors[j]))))
	}
	return total.Sign()
}

func (b *textbook[T]) count(examples []dataset.Example, threshold float64) (n int64) {
	for _, e := range examples {
		if sign := b.excess(e, threshold); sign < 0 || sign == 0 && threshold == 0 {
			n++
		}
	}
	return n
}

func (b *textbook[T]) plane() dataset.Plane {
	all := make([]float64, len(b.w))
	for j, w := range b.w {
		all[j] = float64(w)
	}
	return dataset.Plane{W: all[:len(all)-1], Bias: all[len(all)-1]}
}

// begun returns a learner that has begun its first pass.
func begun[T exact.Float](t *testing.T, name kernel.Name, o Options, p *Problem) *learner[T] {
	team, err := newDriver[T](Trainer{Options: o, Kernel: name, Memory: dataset.Heap{}, Visited: nil}).begin([]*Problem{p})
	if err != nil {
		t.Fatal(err)
	}
	return team[0]
}

func trainByTheBook[T exact.Float](t *testing.T, o Options, p Problem) Result {
	orders := begun[T](t, kernel.Reference, o, &p)
	width, threshold, start := p.Data.X.Width, orders.rule.Threshold, orders.Weights(nil)
	b := textbook[T]{x: dataset.Cells[T](&p.Data.trained)}
	for _, w := range append(start.W, start.Bias) {
		b.w = append(b.w, T(w))
	}
	rowWeights := dataset.Cells[T](&p.Data.rowWeights)
	b.sum = make([]float64, width+1)
	result, fewestErrors := Result{Stop: Capped}, math.Inf(1)
	// The mean leaves out the first third of the visits, or two epochs if that is less.
	visits, burnIn := 0, int(float64(min(o.Epochs, 6)*len(orders.base.examples)/3)*(slices.Min(p.ClassWeights[:])/slices.Max(p.ClassWeights[:])))
	for epoch := 1; epoch <= o.Epochs; epoch++ {
		if epoch > 1 && o.Order == Shuffle {
			shuffle(&orders.random, orders.blocks)
		}
		if epoch > 1 {
			orders.planEpoch()
		}
		before := b.updates
		for _, e := range orders.current.examples {
			if b.count([]dataset.Example{e}, threshold) > 0 {
				step := T(e.Y()) * T(p.Eta*p.ClassWeights[e>>31])
				if rowWeights != nil {
					step *= rowWeights[e.Row()]
				}
				for j := range width {
					b.w[j] += T(step * b.x[e.Row()*width+j]) //nolint:unconvert // forbids fusing
				}
				b.w[width] += step
				b.updates++
			}
			if visits++; visits <= burnIn+1 {
				clear(b.sum) // a run that ends sooner has its last weights as its mean
			}
			for j, w := range b.w {
				b.sum[j] += float64(w)
			}
		}
		result.Mistakes = append(result.Mistakes, b.updates-before)
		result.EpochsRun, result.Updates, result.Last = int64(epoch), b.updates, b.plane()
		if result.Overflowed = !result.Last.Finite() || math.IsInf(threshold, 0); result.Overflowed {
			break
		}
		if b.updates == before && b.count(orders.base.examples, threshold) == 0 {
			result.Stop, result.Kept = Converged, dataset.Plane{}
			break
		}
		if o.Rule == Pocket {
			var wrong [2]float64
			for _, e := range orders.base.examples {
				weight := float64(b.count([]dataset.Example{e}, 0))
				if rowWeights != nil {
					weight *= float64(rowWeights[e.Row()])
				}
				wrong[e>>31] += weight
			}
			// Sums of row weights may differ in their last bits, with the order of the rows.
			if errors := p.ClassWeights[0]*wrong[0] + p.ClassWeights[1]*wrong[1]; errors < fewestErrors*(1-1e-13) {
				result.Kept, fewestErrors = b.plane(), errors
			}
		}
		if o.Patience > 0 && epoch < o.Epochs && epoch-1-slices.Index(result.Mistakes, slices.Min(result.Mistakes)) >= o.Patience {
			result.Stop = Stalled
			break
		}
	}
	if o.Rule == Averaged {
		for j := range b.sum {
			b.sum[j] /= float64(max(visits-burnIn, 1))
		}
		if result.Average = (dataset.Plane{W: b.sum[:width], Bias: b.sum[width]}); b.count(orders.base.examples, 0) > 0 {
			result.Kept = result.Average
		}
	}
	return result
}

func samePlane(a, b dataset.Plane) bool {
	return slices.Equal(dataset.Bytes(a.W), dataset.Bytes(b.W)) && a.Bias == b.Bias
}

func sameWeights(a, b Result) bool {
	return samePlane(a.Last, b.Last) && samePlane(a.Kept, b.Kept) && samePlane(a.Average, b.Average)
}

func nearPlane(a, b dataset.Plane, last dataset.Plane) bool {
	tolerance := 1e-3 * (exact.Norm(b.W, b.Bias) + exact.Norm(last.W, last.Bias))
	return slices.EqualFunc(append(slices.Clone(a.W), a.Bias), append(slices.Clone(b.W), b.Bias), func(x, y float64) bool {
		return math.Abs(x-y) <= tolerance
	})
}

func copiesOf(problems []Problem) []*Problem {
	pointers := make([]*Problem, len(problems))
	for i, p := range problems {
		pointers[i] = &p
	}
	return pointers
}

func train(t testing.TB, name kernel.Name, o Options, problems []Problem) []Result {
	pointers := copiesOf(problems)
	if err := (Trainer{Options: o, Kernel: name, Memory: dataset.Heap{}, Visited: new(atomic.Int64)}).Train(t.Context(), pointers); err != nil {
		t.Fatal(err)
	}
	results := make([]Result, len(problems))
	for i, p := range pointers {
		results[i] = p.Result
	}
	return results
}

// checkAgainstTheBook trains the problems together on every kernel, and each alone by the book.
func checkAgainstTheBook(t *testing.T, o Options, problems []Problem) {
	t.Helper()
	reference := train(t, kernel.Reference, o, problems)
	for i, p := range problems {
		book := trainByTheBook[float64]
		if p.Data.trained.IsFloat32() {
			book = trainByTheBook[float32]
		}
		got, want := reference[i], book(t, o, p)
		if got.Overflowed && want.Overflowed {
			continue
		}
		keptRight := samePlane(got.Kept, want.Kept)
		if o.Rule == Averaged {
			keptRight = got.Average.W == nil && !want.Average.Finite() ||
				nearPlane(got.Average, want.Average, want.Last) && len(got.Kept.W) == len(want.Kept.W) && (got.Kept.W == nil || samePlane(got.Kept, got.Average))
		}
		if !samePlane(got.Last, want.Last) || !keptRight || got.Stop != want.Stop || !slices.Equal(got.Mistakes, want.Mistakes) {
			t.Fatalf("%+v, width %d, problem %d:\n got %+v\nwant %+v", o, p.Data.X.Width, i, got, want)
		}
	}
	for _, name := range kernel.Available() {
		for i, got := range train(t, name, o, problems) {
			want := reference[i]
			same := sameWeights(got, want) && got.MarginBound == want.MarginBound
			if got.Overflowed != want.Overflowed || !slices.Equal(got.Mistakes, want.Mistakes) || !same && !want.Overflowed {
				t.Fatalf("%s, %+v, width %d, problem %d:\n got %+v\nwant %+v", name, o, problems[i].Data.X.Width, i, got, want)
			}
		}
	}
}

// newMatrix fills a matrix from cell, and poisons the memory that the kernels may read past it.
func newMatrix(rows, width int, narrow bool, cell func() float64) *dataset.Matrix {
	m, _ := dataset.NewMatrix(dataset.Heap{}, rows, width, narrow)
	for i := range max(cap(m.F32), cap(m.F64)) {
		value := math.NaN()
		if i < rows*width {
			value = cell()
		}
		if narrow {
			m.F32[:cap(m.F32)][i] = float32(value)
		} else {
			m.F64[:cap(m.F64)][i] = value
		}
	}
	return &m
}

func prepare(t testing.TB, rows Rows, order Order) *Data {
	if rows.Training == nil {
		rows.Training, _ = dataset.Sequence(dataset.Heap{}, rows.X.Rows)
	}
	data, err := Prepare(t.Context(), nil, dataset.Heap{}, rows, order)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func plain(data *Data, labels []uint16) Problem {
	return Problem{Data: data, Task: dataset.Task{Labels: labels, Positive: 1, Negative: dataset.Rest}, Eta: 1, ClassWeights: [2]float64{1, 1}}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
