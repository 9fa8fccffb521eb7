package perceptron

import "math/bits"

// historyLimit is how many evenly spaced epochs a history keeps, besides the last.
const historyLimit = 1024

// history counts mistakes by epoch, and doubles its stride whenever it is full.
type history struct {
	counts []int64
	epochs int64
	last   int64
}

// stride returns the smallest power of two that brings the epochs within historyLimit.
func stride(epochs int64) int64 {
	return 1 << bits.Len64(uint64((epochs-1)/historyLimit))
}

func (h *history) add(mistakes int64) {
	h.epochs++
	h.last = mistakes
	if (h.epochs-1)&(stride(h.epochs)-1) != 0 {
		return
	}
	if len(h.counts) == historyLimit {
		for i := range historyLimit / 2 {
			h.counts[i] = h.counts[2*i]
		}
		h.counts = h.counts[:historyLimit/2]
	}
	h.counts = append(h.counts, mistakes)
}

// thinned returns the mistakes of the epochs that HistoryEpochs lists.
func (h *history) thinned() []int64 {
	if (h.epochs-1)%stride(h.epochs) != 0 {
		return append(h.counts, h.last)
	}
	return h.counts
}

// HistoryEpochs returns the epochs, counting from 1, whose mistakes a run of this length records.
func HistoryEpochs(epochs int64) []int64 {
	var kept []int64
	for epoch, step := int64(0), stride(epochs); epoch < epochs-1; epoch += min(step, epochs-epoch) {
		kept = append(kept, epoch+1)
	}
	if epochs > 0 {
		kept = append(kept, epochs)
	}
	return kept
}
