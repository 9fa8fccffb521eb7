package perceptron

import (
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

func TestEachShapeGetsItsLoop(t *testing.T) {
	const large = 1 << 30
	for name, c := range map[string]struct {
		passShape
		want loop
	}{
		"a small group":          {passShape{rowBytes: 64, dataBytes: 1 << 14, team: 1, peers: 1}, interleaved},
		"which seldom errs":      {passShape{rowBytes: 64, dataBytes: 1 << 14, team: 1, peers: 1, rareMistakes: true}, sequential},
		"with many labels":       {passShape{rowBytes: 64, dataBytes: 1 << 14, team: 8, peers: 8}, tiled},
		"pairs on short rows":    {passShape{rowBytes: 64, dataBytes: large, team: 45, peers: 1, inMemoryOrder: true}, interleaved},
		"which are scattered":    {passShape{rowBytes: 64, dataBytes: large, team: 45, peers: 1}, sequential},
		"pairs on long rows":     {passShape{rowBytes: 3136, dataBytes: large, team: 45, peers: 1, leads: true, inMemoryOrder: true}, sequential},
		"labels in a fold":       {passShape{rowBytes: 1536, dataBytes: large, team: 12, peers: 2}, tiled},
		"one of them, screened":  {passShape{rowBytes: 1536, dataBytes: large, team: 12, peers: 2, screened: true}, sequential},
		"one model on long rows": {passShape{rowBytes: 1536, dataBytes: large, team: 1, peers: 1, leads: true, mostRows: true, inMemoryOrder: true}, tiled},
		"sparse folds":           {passShape{sparse: true, team: 6, peers: 1, mostRows: true}, tiled},
		"sparse pairs":           {passShape{sparse: true, team: 45, peers: 1}, sequential},
	} {
		if got := chooseLoop(&c.passShape); got != c.want {
			t.Errorf("%s: got loop %d, want %d", name, got, c.want)
		}
	}
}

// On Intel the size of the second-level cache limits how many learners are interleaved.
func TestTheSizeOfTheCacheChangesNoResult(t *testing.T) {
	r, o := rand.New(rand.NewPCG(8, 8)), Options{Rule: Averaged, Order: Shuffle, Epochs: 4}
	var problems []Problem
	for range 12 {
		problems = append(problems, problemsOn(t, r, 100, 10, true, o.Order)[0])
	}
	want, dataBytes := train(t, kernel.Reference, o, problems), problems[0].Data.bytes
	for fit, count := range []int{4, 1, 1, 3, 4, 4} {
		d := newDriver[float32](Trainer{Options: o, Kernel: kernel.Available()[0], Memory: dataset.Heap{}, Visited: new(atomic.Int64)})
		d.cacheBytes = fit * dataBytes
		if got := interleaveCount(dataBytes, d.cacheBytes); got != count {
			t.Errorf("with room for %d, %d are interleaved, want %d", fit, got, count)
		}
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
