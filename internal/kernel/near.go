package kernel

import (
	"iter"
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// nearBatch is how many examples Near scores at a time.
const nearBatch = 256

// Near finds the examples for which a learner on dense rows may have y·score ≤ threshold + allowance·‖z‖,
// give or take a few float64 roundings. It yields their indices in batches, each with how many examples it
// has read. squaredNorms and radius come from RowNorms, and Lookahead examples must follow the last.
//
// It uses the CPU's fastest code and not the kernel that was chosen, so that every kernel skips the same
// rows and publishes the same margin bound.
func (l *Learner[T]) Near(examples []dataset.Example, squaredNorms []float64, radius, threshold, allowance float64) iter.Seq2[int, []int32] {
	return l.near(New[T](Available()[0]), examples, squaredNorms, radius, threshold, allowance)
}

func (l *Learner[T]) near(k *Kernel[T], examples []dataset.Example, squaredNorms []float64, radius, threshold, allowance float64) iter.Seq2[int, []int32] {
	threshold += exact.Slack[T](len(l.W)+2, math.Sqrt(l.squaredNormAbove())*radius)
	// The test compares squares, in units of the allowance, and so needs no square root.
	perAllowance, widening := 1/allowance, squaresAbove[float64](1, len(l.W)+1)
	return func(yield func(int, []int32) bool) {
		var margins [nearBatch]T
		var indices [nearBatch]int32
		for from := 0; from < len(examples); from += nearBatch {
			batch, near := examples[from:min(from+nearBatch, len(examples))], 0
			k.margins(l, batch, &margins)
			for i, e := range batch {
				indices[near] = int32(from + i)
				excess := (float64(margins[i]) - threshold) * perAllowance
				if far := excess*math.Abs(excess) > squaredNorms[e.Row()]*widening; !far {
					near++
				}
			}
			if !yield(from+len(batch), indices[:near]) {
				return
			}
		}
	}
}

// margins computes each example's y·score.
func (k *Kernel[T]) margins(l *Learner[T], examples []dataset.Example, into *[nearBatch]T) {
	if k.backend.margins == nil {
		for i, e := range examples {
			into[i] = T(e.Y()) * (dot(l.W, l.row(e)) + *l.Bias())
		}
		return
	}
	s := state{bias: l.bias, examples: &examples[0], end: len(examples)}
	locate(&s, l.cells, l.W, k.backend.vectorBytes)
	k.backend.margins(&s, unsafe.Pointer(into))
}
