package perceptron

import (
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
)

// purpose selects one of a model's independent random streams.
type purpose uint64

const (
	forBaseOrder purpose = iota
	forEpochs
	forStart
)

// random draws from PCG by our own arithmetic, so that results do not move with Go's releases.
type random struct{ rand.PCG }

func newRandom(key uint64, seed int64, use purpose) random {
	mixed := xxh3.Hash128(dataset.Bytes([]uint64{key, uint64(seed), uint64(use)}))
	return random{*rand.NewPCG(mixed.Hi, mixed.Lo)}
}

func (r *random) below(n int) int {
	scaled, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(scaled)
}

// signed returns a number in [-1, 1) that float32 holds.
func (r *random) signed() float64 {
	return float64(int64(r.Uint64())>>40) * 0x1p-23
}

func shuffle[T any](r *random, values []T) {
	// One draw serves several small choices: what is left of it after each is still uniform.
	var draw, spent uint64 = 0, 1 << 32
	for i := len(values) - 1; i > 0; i-- {
		choices := uint64(i + 1)
		spent *= choices
		if spent > 1<<32 {
			draw, spent = r.Uint64(), choices
		}
		var j uint64
		j, draw = bits.Mul64(draw, choices)
		values[i], values[j] = values[j], values[i]
	}
}
