package plan

import (
	"context"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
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
				identity = dataset.Bytes([]uint64{sumFeatures(p.featureKeys(), &s.Stored, int(rows[i]), buffer)})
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
		hashes[i] = int64(sumFeatures(p.featureKeys(), &s.Stored, int(row), buffer))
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

// hashHoldout returns the hashes of the held-out rows that no training row equals.
func (p *Plan) hashHoldout(s *TrainingSet) map[int64]bool {
	hashes := map[int64]bool{}
	for _, hash := range p.hashFeatures(s, s.Holdout) {
		hashes[hash] = true
	}
	for _, hash := range p.hashFeatures(s, s.Training) {
		delete(hashes, hash)
	}
	return hashes
}

// sumFeatures adds up a hash of each feature's name and value. Zeros and missing values add nothing,
// so the sum survives both reordered columns and a categorical column's new levels.
func sumFeatures(keys []uint64, x *dataset.Matrix, row int, buffer []float64) (sum uint64) {
	for j, value := range x.Values(row, buffer) {
		sum += hashFeature(keys[j], value)
	}
	return sum
}

func hashFeature(key uint64, x float64) uint64 {
	value := math.Float64bits(x)
	high, low := bits.Mul64(value^key, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, key|1)
	if magnitude := value << 1; magnitude-1 >= 0x7ff<<53-1 { // zero, infinite or NaN, in one comparison
		return 0
	}
	return high ^ low
}
