package feature

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"
)

// fanIns says how many features successive units read. Those that read few find what depends on a
// few columns among many, as a tree would.
var fanIns = []int{MaxUnitFeatures, 1, MaxUnitFeatures, 2, MaxUnitFeatures, 2, MaxUnitFeatures, 4}

// DrawUnits returns count units for the features of some columns. A feature's draws follow its name, so
// little changes when other columns or levels come, go or move.
func DrawUnits(columns []Column, count int) *Units {
	var features []featureDraws
	variables := 0 // a category counts once
	for _, column := range columns {
		levels := 1
		if column.Traits().KeepsZeros {
			levels = max(column.Width(), 1)
		}
		for i := range column.Width() {
			features = append(features, featureDraws{rand.NewPCG(xxh3.HashString(column.FeatureName(i)), 1), uint64(levels)})
		}
		variables += column.Width() / levels
	}
	u := &Units{Weights: make([]byte, len(features)*count), Offsets: make([]int32, count)}
	weights := make([]int, len(features))
	ranks := make([]uint64, len(features))
	offsets := rand.NewPCG(0, 0)
	for k := range count {
		for j, f := range features {
			weights[j], ranks[j] = f.draw()
		}
		last, squares, read := uint64(math.MaxUint64), 0, 0
		if fanIn := fanIns[k%len(fanIns)]; fanIn < len(features) {
			last = slices.Sorted(slices.Values(ranks))[fanIn-1]
		}
		for j, weight := range weights {
			if ranks[j] <= last {
				u.Weights[j*count+k] = byte(weight)
				squares += weight * weight
				read++
			}
		}
		// The offset puts the unit's bend within two deviations of its sum's mean, and mostly within one.
		deviation := spread * math.Sqrt(float64(squares)/float64(max(read, variables)))
		bits := offsets.Uint64()
		u.Offsets[k] = int32(deviation * (float64(int64(int32(bits))+int64(bits)>>32) * 0x1p-31))
	}
	return u
}

// featureDraws is the source of one feature's draws.
type featureDraws struct {
	random *rand.PCG
	levels uint64 // of its column, which is then read no more often than a column of numbers
}

// draw returns the feature's weight in the next unit, which is not 0, and its rank. A unit reads the features that rank lowest.
func (f featureDraws) draw() (weight int, rank uint64) {
	bits := f.random.Uint64()
	weight = 1 + int(uint32(bits)>>1%maxWeight)
	return weight * (1 - 2*int(bits&1)), (bits >> 32) * f.levels
}
