package plan

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// hashRows returns a 31-bit hash of each row's id, or else of its features. A row therefore stays on
// its side whatever comes and goes around it.
func (p *Plan) hashRows(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet, rows []int32) ([]uint64, error) {
	hashes, err := dataset.Make[uint64](from, len(rows))
	if err != nil {
		return nil, err
	}
	err = pool.Spans(ctx, len(rows), dataset.SpanRows(s.Stored.Width), func(_, first, end int) error {
		buffer := make([]float64, s.Stored.Width)
		for i := first; i < end; i++ {
			identity := s.ID(int(rows[i]))
			if len(identity) == 0 {
				identity = dataset.Bytes([]uint64{p.sumFeatures(&s.Stored, int(rows[i]), buffer)})
			}
			hashes[i] = xxh3.Hash(identity)
		}
		return nil
	})
	if err == nil && p.Version > 2 {
		err = p.separateCoincidences(from, s, rows, hashes)
	}
	for i := range hashes {
		hashes[i] >>= 33
	}
	return hashes, err
}

// hashFeatures returns a hash of the features of each of some rows. Their missing values must not be filled yet.
func (p *Plan) hashFeatures(s *TrainingSet, rows []int32) []int64 {
	hashes, buffer := make([]int64, len(rows)), make([]float64, s.Stored.Width)
	for i, row := range rows {
		hashes[i] = int64(p.sumFeatures(&s.Stored, int(row), buffer))
	}
	return hashes
}

// sampleTraining returns the hashes of evenly spaced training rows, for a model.Profile.
func (p *Plan) sampleTraining(s *TrainingSet) []int64 {
	const most, rowsPerSample = 1024, 16
	size := most
	if p.Grouped() { // the groups' samples add up, but the more weights a model has, the more rows it can memorise
		size = min(max(len(s.Training)/rowsPerSample, p.Terms()), most)
	}
	rows := make([]int32, min(size, len(s.Training)))
	for i := range rows {
		rows[i] = s.Training[i*len(s.Training)/len(rows)]
	}
	return p.hashFeatures(s, rows)
}

// HoldoutIndex recognises a set's held-out rows by their features.
type HoldoutIndex struct {
	// Hashes are those of the held-out rows that no training row equals.
	Hashes map[int64]bool
	// Chance bounds how likely a row from elsewhere is to have one of them, going by how often the set's own rows repeat.
	Chance float64
}

func (p *Plan) indexHoldout(s *TrainingSet) HoldoutIndex {
	holdout, training := p.hashFeatures(s, s.Holdout), p.hashFeatures(s, s.Training)
	index := HoldoutIndex{Hashes: map[int64]bool{}}
	for _, hash := range holdout {
		index.Hashes[hash] = true
	}
	for _, hash := range training {
		delete(index.Hashes, hash)
	}
	all := slices.Concat(holdout, training)
	slices.Sort(all)
	rows := float64(len(all))
	repeated := rows - float64(len(slices.Compact(all)))
	index.Chance = min(2*repeated/rows, 1) * float64(len(index.Hashes)) / rows
	return index
}

// sumFeatures adds up a hash of each feature's name and value. Zeros and missing values add nothing,
// so the sum survives both reordered columns and a categorical column's new levels.
func (p *Plan) sumFeatures(x *dataset.Matrix, row int, buffer []float64) (sum uint64) {
	keys, narrow := p.featureKeys(), p.Version > 2
	for j, value := range x.Values(row, buffer) {
		sum += hashFeature(keys[j], value, narrow)
	}
	return sum
}

// hashFeature can narrow the value to float32, so that the hash survives that type and a round trip through text.
func hashFeature(key uint64, x float64, narrow bool) uint64 {
	if narrow {
		x = float64(float32(x))
	}
	value := math.Float64bits(x)
	high, low := bits.Mul64(value^key, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, key|1)
	if magnitude := value << 1; magnitude-1 >= 0x7ff<<53-1 { // zero, infinite or NaN, in one comparison
		return 0
	}
	return high ^ low
}
