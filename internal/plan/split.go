package plan

import (
	"context"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/work"
)

// Split says what each row of a training set is for. Both lists ascend, and a row in neither is dropped.
type Split struct{ Training, Holdout []int32 }

// Judged returns the rows that the set's models are judged on.
func (s Split) Judged() []int32 {
	if len(s.Holdout) > 0 {
		return s.Holdout
	}
	return s.Training
}

// split drops the rows with a null label, a weight of zero or a gap that will not be filled, and
// holds out some of the others.
func (p *Plan) split(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (split Split, err error) {
	usable, err := dataset.Make[int32](from, s.Stored.Rows)
	if err != nil {
		return split, err
	}
	var gaps []int32
	if p.Settings.Missing != model.MissingMean {
		gaps = s.incomplete()
	}
	usable = usable[:0]
	for row, class := range s.Classifiers[0].Classes {
		if len(gaps) > 0 && int(gaps[0]) == s.group.From+row {
			gaps = gaps[1:]
		} else if class != dataset.NoClass && (s.Weights == nil || s.Weights[row] > 0) {
			usable = append(usable, int32(row))
		}
	}
	if p.Settings.Holdout == 0 {
		return Split{Training: usable}, nil
	}
	hashes, err := p.hashRows(ctx, pool, from, s, usable)
	if err != nil {
		return split, err
	}
	split = Split{usable[:0], hashes[:0]}
	for i, row := range usable {
		if float64(hashes[i]) < p.Settings.Holdout*0x1p31 {
			split.Holdout = append(split.Holdout, row)
		} else {
			split.Training = append(split.Training, row)
		}
	}
	return split, nil
}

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
				identity = dataset.Bytes([]uint64{p.sumFeatures(s.Stored.Row(int(rows[i]), buffer))})
			}
			hashes[i] = int32(xxh3.Hash(identity) >> 33)
		}
		return nil
	})
}

// sumFeatures adds up a hash of each feature's name and value. Zeros and missing values add nothing,
// so the sum survives both reordered columns and a categorical column's new levels.
func (p *Plan) sumFeatures(row []float64) (sum uint64) {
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
