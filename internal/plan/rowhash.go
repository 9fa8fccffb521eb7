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
func (p *Plan) hashRows(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet, rows []int32) ([]int32, error) {
	hashes, err := dataset.Make[int32](from, len(rows))
	if err != nil {
		return nil, err
	}
	return hashes, pool.Spans(ctx, len(rows), dataset.SpanRows(s.Stored.Width), func(_, first, end int) error {
		buffer := make([]float64, s.Stored.Width)
		for i := first; i < end; i++ {
			identity := s.ID(int(rows[i]))
			if len(identity) == 0 {
				identity = dataset.Bytes([]uint64{sumFeatures(p.featureKeys(), &s.Stored, int(rows[i]), buffer)})
			}
			hashes[i] = int32(xxh3.Hash(identity) >> 33)
		}
		return nil
	})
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
