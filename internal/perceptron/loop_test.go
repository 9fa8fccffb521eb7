package perceptron

import (
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

// On Intel the size of the second-level cache limits how many learners are interleaved.
func TestTheSizeOfTheCacheChangesNoResult(t *testing.T) {
	r, o := rand.New(rand.NewPCG(8, 8)), Options{Rule: Averaged, Order: Shuffle, Epochs: 4}
	var problems []Problem
	for range 12 {
		problems = append(problems, problemsOn(t, r, 100, 10, true, o.Order)[0])
	}
	want, dataBytes := train(t, kernel.Reference, o, problems), problems[0].Data.bytes
	for fit := range 6 {
		d := newDriver[float32](Trainer{Options: o, Kernel: kernel.Available()[0], Memory: dataset.Heap{}, Visited: new(atomic.Int64)})
		d.cacheBytes = fit * dataBytes
		copies := copiesOf(problems)
		if err := d.train(t.Context(), copies); err != nil {
			t.Fatal(err)
		}
		for i, p := range copies {
			if !p.Overflowed && !reflect.DeepEqual(p.Result, want[i]) {
				t.Errorf("with room for %d:\n got %+v\nwant %+v", fit, p.Result, want[i])
			}
		}
	}
}
