package perceptron

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/short"
)

// cellSource returns ordinary values, values that tie, or values at the ends of the type's range.
func cellSource(r *rand.Rand, narrow bool) func() float64 {
	top := 1020
	if narrow {
		top = 124
	}
	scale := math.Ldexp(1, pick(r, top, top/2, top/2-4, -top/2, -top-10))
	return pick(r,
		r.NormFloat64,
		r.NormFloat64,
		func() float64 { return float64(r.IntN(3) - 1) },
		func() float64 { return float64(r.IntN(3)-1) / 4 },
		func() float64 { return float64(r.IntN(3)-1) * 0.1 },
		func() float64 { return float64(r.IntN(4096)) },
		func() float64 { return scale * r.NormFloat64() },
		func() float64 { return math.Ldexp(float64(r.IntN(3)-1), r.IntN(top)-top/2) },
	)
}

func randomProblems(t *testing.T, r *rand.Rand, width int, narrow bool, order Order) []Problem {
	return problemsOn(t, r, 3+r.IntN(pick(r, 45, 45, 8000/(width+16))+1), width, narrow, order)
}

func problemsOn(t *testing.T, r *rand.Rand, count, width int, narrow bool, order Order) []Problem {
	rows := Rows{X: newMatrix(count, width, narrow, cellSource(r, narrow)), Key: r.Uint64()}
	return problemsOnRows(t, r, rows, pick(r, 1, 2, 3, 4, 6, 7, 8), order)
}

// problemsOnRows returns classes against the rest, pairs or folds, on most of the rows.
func problemsOnRows(t *testing.T, r *rand.Rand, rows Rows, count int, order Order) []Problem {
	labels := make([]uint16, rows.X.Rows)
	for i := range labels {
		labels[i] = uint16(i % 3)
		if i >= 3 {
			labels[i] = uint16(r.IntN(3))
		}
		if i < 3 || r.IntN(8) > 0 {
			rows.Training = append(rows.Training, int32(i))
		} else if rows.X.IsFloat32() {
			rows.X.F32[i*rows.X.Width] = float32(math.NaN()) // a dropped row lies within reach of the last
		}
	}
	if r.IntN(4) == 0 {
		for range labels {
			rows.Weights = append(rows.Weights, 0.1+r.Float64())
		}
	}
	data := prepare(t, rows, order)
	problems := make([]Problem, count)
	pairs, folds := r.IntN(5) == 0, r.IntN(4) == 0
	for i := range problems {
		p := plain(data, labels)
		p.Task.Positive, p.Eta, p.RandomStart = i%3, pick(r, 1, 1, 2, 0.3), r.IntN(5) == 0
		seed := int64(i / pick(r, 7, 100))
		p.Seed, p.Margin, p.ClassWeights[1] = seed, pick(r, 0, 0, 0, 0.25), pick(r, 1, 1, 1, 0.7)
		if pairs && i > 0 {
			p.Task.Negative = (i + 1) % 3
		}
		if folds && i > 0 {
			p.Task.Labels = slices.Clone(labels)
			for row := 3 + i%3; row < len(labels); row += 5 {
				p.Task.Labels[row] = dataset.NoClass
			}
		}
		problems[i] = p
	}
	return problems
}

func TestEveryKernelFollowsTheBook(t *testing.T) {
	widths := []int{96, 127, 128, 129, 255, 384, 785, 4096}
	for width := range 70 {
		widths = append(widths, width+1)
	}
	for _, width := range widths {
		r := rand.New(rand.NewPCG(uint64(width), 1))
		for round := range short.Rounds(1 + 5*70/max(width, 70)) {
			o := Options{pick(r, Classic, Averaged, Pocket), pick(r, Cyclic, Shuffle, Random), pick(r, 1, 2, 5, 12), pick(r, 0, 0, 2), false}
			narrow := (round+width)%2 == 0
			checkAgainstTheBook(t, o, slices.Concat(randomProblems(t, r, width, narrow, o.Order), randomProblems(t, r, width, narrow, o.Order)))
		}
	}
}

// The digest is the reference kernel's on amd64. It changes only with the rule, the order or the sums.
func TestWeightsAreTheSameBitsOnEveryCPU(t *testing.T) {
	const want = 0xd99a2f3a5c470b7f
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: 4}
	for _, name := range kernel.Available() {
		r, digest := rand.New(rand.NewPCG(3, 3)), xxh3.New()
		for _, narrow := range []bool{true, false} {
			dense := newMatrix(map[bool]int{true: maxRowsByRow + 1, false: 300}[narrow], 37, narrow, func() float64 { return float64(r.IntN(2001)-1000) / 999 })
			labels := make([]uint16, dense.Rows)
			for i := range labels {
				labels[i] = uint16(r.IntN(7))
			}
			for _, x := range []*dataset.Matrix{dense, sparseForm(dense, 3)} {
				problems := slices.Repeat([]Problem{plain(prepare(t, Rows{X: x}, o.Order), labels)}, 7)
				for i := range problems {
					problems[i].Task.Positive, problems[i].Eta, problems[i].Margin = i, 0.3, 0.7
				}
				for _, got := range train(t, name, o, problems) {
					_, _ = digest.Write(dataset.Bytes(slices.Concat(got.Last.W, got.Average.W, []float64{got.Last.Bias, got.Average.Bias})))
				}
			}
		}
		if got := digest.Sum64(); got != want {
			t.Errorf("%s: the digest is %#x", name, got)
		}
	}
}

func TestALargeTeamFollowsTheBook(t *testing.T) {
	r, o := rand.New(rand.NewPCG(5, 5)), Options{Rule: Classic, Order: Shuffle, Epochs: 3}
	x := newMatrix(96, 130, true, r.NormFloat64)
	data := prepare(t, Rows{X: x}, o.Order)
	for _, size := range []int{64, 65, 131} {
		problems := make([]Problem, size)
		for i := range problems {
			problems[i] = plain(data, planted(r, x, 0))
			problems[i].RandomStart, problems[i].Eta = true, 1/float64(i+1)
		}
		checkAgainstTheBook(t, o, problems)
	}
}

func TestFewModelsAndPairsOnLargeDataFollowTheReference(t *testing.T) {
	r, o := rand.New(rand.NewPCG(6, 6)), Options{Rule: Pocket, Order: Cyclic, Epochs: 2}
	x := newMatrix(34000, 16, false, r.NormFloat64)
	data, labels := prepare(t, Rows{X: x}, o.Order), make([]uint16, x.Rows)
	for i := range labels {
		labels[i] = uint16(r.IntN(4))
	}
	var problems []Problem
	for _, task := range [][2]int{{0, dataset.Rest}, {1, dataset.Rest}, {0, 1}, {0, 2}, {2, 3}} {
		p := plain(data, labels)
		p.Task.Positive, p.Task.Negative = task[0], task[1]
		problems = append(problems, p)
	}
	if data.bytes <= cachedBytes || data.bytes/x.Rows > streamedRowBytes {
		t.Fatal("the test needs short rows that exceed the cache")
	}
	want := train(t, kernel.Reference, o, problems)
	for _, name := range kernel.Available() {
		if got := train(t, name, o, problems); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

// planted labels x by a random plane, and moves the rows that lie within the margin away from it.
func planted(r *rand.Rand, x *dataset.Matrix, margin float64) []uint16 {
	normal, labels := r.NormFloat64()/4, make([]uint16, x.Rows)
	for i := range labels {
		row := x.Row(i, make([]float64, x.Width))
		score := row[0] + normal*row[1] + 0.2
		if score > 0 {
			labels[i] = 1
		}
		if math.Abs(score) < margin && x.IsFloat32() {
			x.F32[i*x.Width] += float32(math.Copysign(margin, score))
		} else if math.Abs(score) < margin {
			x.F64[i*x.Width] += math.Copysign(margin, score)
		}
	}
	return labels
}

// screenedEpochs trains a problem, and counts the epochs that began on a screen and that broke it.
func screenedEpochs[T exact.Float](t *testing.T, o Options, p Problem) (screened, broken int) {
	l := begun[T](t, kernel.Available()[0], o, &p)
	for more := true; more; more = l.nextPass() {
		began := l.screen.active
		for more := true; more; more = l.nextSegment() {
			l.kernel.Sequential(l.Learner)
		}
		if began {
			screened++
			if !l.screen.active {
				broken++
			}
		}
	}
	return screened, broken
}

func TestSkippingRowsChangesNothing(t *testing.T) {
	screens, breaks := 0, 0
	for seed := range short.Cut(12, 5) {
		r := rand.New(rand.NewPCG(uint64(seed), 2))
		o := Options{Rule: []Rule{Classic, Averaged, Pocket}[seed%3], Order: []Order{Cyclic, Shuffle}[seed%2], Epochs: 80}
		x := newMatrix(4000, 2, seed < 6, r.NormFloat64)
		p := plain(prepare(t, Rows{X: x}, o.Order), planted(r, x, 1e-5))
		if p.Margin = pick(r, 0, 0.01); seed%5 == 4 {
			p.ClassWeights[0], p.Start = 0.5, &dataset.Plane{W: []float64{2000, 0}, Bias: 400} // far to turn
		}
		problems := slices.Repeat([]Problem{p}, 1+seed%4*2)
		for i := range problems {
			problems[i].RandomStart, problems[i].Eta = i > 0, 1/float64(i+1)
		}
		checkAgainstTheBook(t, o, problems)

		count := screenedEpochs[float64]
		if x.IsFloat32() {
			count = screenedEpochs[float32]
		}
		screened, broken := count(t, o, p)
		screens, breaks = screens+screened, breaks+broken
	}
	if screens < 100 || breaks == 0 {
		t.Errorf("the test needs screens that hold and that break, but had %d epochs and %d breaks", screens, breaks)
	}
}

func TestHistoryKeepsTheEpochsThatItSays(t *testing.T) {
	var h history
	for epoch := int64(1); epoch <= 5000; epoch++ {
		h.add(epoch)
		if got := slices.Clone(h.thinned()); !slices.Equal(got, HistoryEpochs(epoch)) || len(got) > historyLimit+1 {
			t.Fatalf("after %d epochs the history has %d entries, and HistoryEpochs %d", epoch, len(got), len(HistoryEpochs(epoch)))
		}
	}
}
