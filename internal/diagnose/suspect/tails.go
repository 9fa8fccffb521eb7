package suspect

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// A feature has a long tail if a value is over longTail standard deviations from its mean. Its values are
// then drawn in, smoothly and in order, to within tailLimit.
const longTail, tailLimit = 5, 3

// shortenTails returns a copy of a set without long tails. A linear model is most confident about outliers, so an
// odd value would otherwise outrank a wrong label.
func shortenTails(ctx context.Context, pool *work.Pool, from dataset.Allocator, p *plan.Plan, s plan.TrainingSet) (*plan.TrainingSet, error) {
	scaler, err := dataset.FitScaler(ctx, pool, &s.X, s.Training, p.Scaling())
	if err != nil {
		return nil, err
	}
	long, err := longTailed(ctx, pool, &s, scaler)
	if err != nil || len(long) == 0 {
		return &s, err
	}
	if s.X, err = s.X.Clone(ctx, pool, from); err != nil {
		return nil, err
	}
	return &s, pool.Spans(ctx, s.X.Rows, dataset.SpanRows(s.X.Width), func(_, first, end int) error {
		for row := first; row < end; row++ {
			for _, j := range long {
				z := (s.X.At(row, j) - scaler.Mean[j]) * scaler.Gain[j] / tailLimit
				s.X.Set(row, j, z/math.Sqrt(1+float64(z*z)))
			}
		}
		return nil
	})
}

// longTailed lists the standardised features that have a long tail among the training rows.
func longTailed(ctx context.Context, pool *work.Pool, s *plan.TrainingSet, scaler *dataset.Scaler) (long []int, err error) {
	width := s.X.Width
	found := make([][]bool, work.SpanCount(len(s.Training), dataset.SpanRows(width)))
	err = pool.Spans(ctx, len(s.Training), dataset.SpanRows(width), func(span, first, end int) error {
		buffer := make([]float64, width)
		found[span] = make([]bool, width)
		for _, row := range s.Training[first:end] {
			for j, x := range s.X.Row(int(row), buffer) {
				if math.Abs(x-scaler.Mean[j])*scaler.Gain[j] > longTail {
					found[span][j] = true
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for j := range width {
		if scaler.Mean[j] != 0 && slices.ContainsFunc(found, func(span []bool) bool { return span[j] }) {
			long = append(long, j)
		}
	}
	return long, nil
}
