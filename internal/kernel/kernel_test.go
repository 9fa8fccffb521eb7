package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// The perceptron package's tests check every loop's results. These check what they touch.

// fenced allocates flush against a page that cannot be read, so one byte too far crashes the test.
type fenced struct{ t *testing.T }

func (f fenced) Alloc(size int) ([]byte, error) {
	page := unix.Getpagesize()
	usable := (size + page - 1) / page * page
	memory, err := unix.Mmap(-1, 0, usable+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	f.t.Cleanup(func() { _ = unix.Munmap(memory) })
	return memory[usable-size : usable : usable], unix.Mprotect(memory[usable:], unix.PROT_NONE)
}

func fencedProblem[T exact.Float](t *testing.T, r *rand.Rand, rows, width int) (*dataset.Matrix, []dataset.Example) {
	x, err := dataset.NewMatrix(fenced{t}, rows, width, sizeOf[T]() == 4)
	if err != nil {
		t.Fatal(err)
	}
	cells := dataset.Cells[T](&x)
	for i := range cells[:cap(cells)] {
		if cells[:cap(cells)][i] = T(r.NormFloat64()); i >= len(cells) {
			cells[:cap(cells)][i] = T(math.NaN())
		}
	}
	raw, err := fenced{t}.Alloc(4 * (rows + Lookahead))
	if err != nil {
		t.Fatal(err)
	}
	examples := unsafe.Slice((*dataset.Example)(unsafe.Pointer(&raw[0])), rows+Lookahead)[:rows]
	for i := range examples {
		examples[i] = dataset.Example(i) | dataset.Negative*dataset.Example(r.IntN(2))
	}
	return &x, examples
}

func newLearner[T exact.Float](k *Kernel[T], x *dataset.Matrix) *Learner[T] {
	l := new(Learner[T])
	k.Reset(l, x)
	return l
}

// everyKernel returns the available kernels, fastest first, after one that has only the sequential loop.
func everyKernel[T exact.Float]() []*Kernel[T] {
	bare := New[T](Available()[0])
	bare.backend = backend{vectorBytes: bare.backend.vectorBytes, sequential: bare.backend.sequential}
	kernels := []*Kernel[T]{bare}
	for _, name := range Available() {
		kernels = append(kernels, New[T](name))
	}
	return kernels
}

// radiusOf sets each row's ‖z‖², and returns a little more than the largest ‖z‖.
func radiusOf(x *dataset.Matrix, squaredNorms []float64) float64 {
	rows, _ := dataset.Sequence(dataset.Heap{}, x.Rows)
	RowNorms(x, rows, squaredNorms)
	return exact.Above(math.Sqrt(slices.Max(squaredNorms)), x.Features()+2)
}

func staysInBounds[T exact.Float](t *testing.T) {
	for width := 1; width <= 140; width++ {
		r := rand.New(rand.NewPCG(uint64(width), 0))
		x, examples := fencedProblem[T](t, r, 5+r.IntN(12)+width%2*64, width)
		before := slices.Clone(x.Bytes())
		radius, longest := radiusOf(x, make([]float64, x.Rows)), 0.0
		for i := range x.Rows {
			longest = max(longest, exact.Norm(x.Row(i, make([]float64, width)), 1))
		}
		if radius < longest || radius > longest*1.0001 {
			t.Fatalf("width %d: the radius is %g, and the longest row %g", width, radius, longest)
		}

		var want []T
		for _, k := range slices.Backward(everyKernel[T]()) {
			learners := make([]*Learner[T], 22)
			for i := range learners {
				learners[i] = newLearner(k, x)
				learners[i].SetRule(&Rule[T]{ClassSteps: [2]T{1, 0.5}})
				learners[i].Begin(examples, 0, len(examples), MaxUpdates, radius)
			}
			k.Sequential(learners[0])
			k.Tiled(learners[1:6])
			k.Tiled(learners[6:20]) // AVX-512 has another tile for 13 learners or more
			for pending := slices.Clone(learners[20:]); len(pending) > 0; {
				if width*sizeOf[T]() > InterleavedRowBytes {
					k.Sequential(pending[0])
					pending = pending[1:]
					continue
				}
				done := k.Interleaved(pending)
				pending = slices.Delete(pending, done, done+1)
			}
			if want == nil {
				want = learners[0].W
			}
			for i, l := range learners {
				padding := l.W[width : (width+15)&^15]
				if !slices.Equal(l.W, want) || slices.ContainsFunc(padding, func(w T) bool { return w != 0 }) {
					t.Fatalf("%s, width %d, learner %d: weights %v and padding %v, want %v", k.name, width, i, l.W, padding, want)
				}
			}
		}
		if !slices.Equal(before, x.Bytes()) {
			t.Fatalf("width %d: the matrix changed", width)
		}
	}
}

func TestKernelsStayInBounds(t *testing.T) {
	t.Run("float32", staysInBounds[float32])
	t.Run("float64", staysInBounds[float64])
}

func TestChoose(t *testing.T) {
	if name, err := Choose(Auto); err != nil || name != Available()[0] {
		t.Errorf("auto gave %q, %v", name, err)
	}
	if name, err := Choose("mmx"); err == nil {
		t.Errorf("an unknown kernel gave %q", name)
	}
}

// Rows past UncachedBytes are prefetched a span ahead, which must stop at the end of the examples.
func TestPrefetchingSpansStaysInBounds(t *testing.T) {
	const width, segment = 64, 1000
	rows := UncachedBytes/(8*width) + 3
	x, examples := fencedProblem[float64](t, rand.New(rand.NewPCG(1, 0)), rows, width)
	var want []float64
	for _, k := range slices.Backward(everyKernel[float64]()) {
		learners := []*Learner[float64]{newLearner(k, x), newLearner(k, x)}
		for _, l := range learners {
			l.SetRule(&Rule[float64]{ClassSteps: [2]float64{1, 1}})
			l.Begin(examples, rows-segment, rows, MaxUpdates, 20)
		}
		k.Sequential(learners[0])
		if k.Tiled(learners[1:]); want == nil {
			want = learners[0].W
		}
		if !slices.Equal(learners[0].W, want) || !slices.Equal(learners[1].W, want) {
			t.Errorf("%s: the weights differ from the reference's", k.name)
		}
	}
}
