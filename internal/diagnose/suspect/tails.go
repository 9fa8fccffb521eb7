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

// shortenTails gives a set a copy of its rows without long tails, if it has any. A plane is surest of the
// rows that lie furthest out, so an odd value would otherwise outrank a wrong label.
func shortenTails(ctx context.Context, pool *work.Pool, from dataset.Allocator, p *plan.Plan, s *plan.TrainingSet) error {
	if s.X.Width == 0 || s.Failure != "" || !slices.ContainsFunc(s.Classifiers, func(c *plan.Classifier) bool { return len(c.Models) > 0 }) {
		return nil
	}
	scaler, err := dataset.FitScaler(ctx, pool, &s.X, s.Training, p.Scaling())
	if err != nil {
		return err
	}
	long, err := longTailed(ctx, pool, s, scaler)
	if err != nil || len(long) == 0 {
		return err
	}
	own, err := s.X.CloneCells(from)
	if err != nil {
		return err
	}
	own.Sparse = s.X.Sparse
	s.X = own
	return pool.Spans(ctx, own.Rows, dataset.SpanRows(own.Width), func(_, first, end int) error {
		some := own.Slice(first, end)
		if some.IsFloat32() {
			shorten(some.F32, some.Width, scaler, long)
		} else {
			shorten(some.F64, some.Width, scaler, long)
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

func shorten[T float32 | float64](cells []T, width int, scaler *dataset.Scaler, long []int) {
	for row := range slices.Chunk(cells, width) {
		for _, j := range long {
			z := (float64(row[j]) - scaler.Mean[j]) * scaler.Gain[j] / tailLimit
			row[j] = T(z / math.Sqrt(1+float64(z*z)))
		}
	}
}
