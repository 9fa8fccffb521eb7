package sched

import (
	"context"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// holdOut moves a share of the rows from training to holdout, by a hash of each one's id or else
// its features. A row therefore stays on its side whatever comes and goes around it.
func (p *plan) holdOut(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *sample) (err error) {
	if s.holdout, err = dataset.Make[int32](from, len(s.training)); err != nil {
		return err
	}
	marks := s.holdout
	err = pool.Spans(ctx, len(s.training), dataset.SpanRows(s.stored.Width), func(_, first, end int) error {
		buffer := make([]float64, s.stored.Width)
		for i := first; i < end; i++ {
			row := int(s.training[i])
			identity := s.id(row)
			if len(identity) == 0 {
				identity = dataset.Bytes([]uint64{p.sumFeatures(s.stored.Row(row, buffer))})
			}
			marks[i] = int32(xxh3.Hash(identity) >> 33)
		}
		return nil
	})
	all := s.training
	s.training, s.holdout = all[:0], marks[:0]
	for i, row := range all {
		if float64(marks[i]) < p.Settings.Holdout*0x1p31 {
			s.holdout = append(s.holdout, row)
		} else {
			s.training = append(s.training, row)
		}
	}
	return err
}

// sumFeatures adds up a hash of each feature's name and value. Zeros and missing values add nothing,
// so the sum survives both reordered columns and a categorical column's new levels.
func (p *plan) sumFeatures(row []float64) (sum uint64) {
	for j, x := range row {
		value := math.Float64bits(x)
		high, low := bits.Mul64(value^p.featureKeys[j], 0x9e3779b97f4a7c15)
		high, low = bits.Mul64(high^low, p.featureKeys[j]|1)
		if magnitude := value << 1; magnitude-1 >= 0x7ff<<53-1 {
			high, low = 0, 0
		}
		sum += high ^ low
	}
	return sum
}
