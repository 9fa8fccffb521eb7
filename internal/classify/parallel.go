package classify

import (
	"cmp"
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// A worker takes about spanCells of the matrix at a time, and holds about spanValues of predictions.
const spanCells, spanValues = 1 << 17, 1 << 16

// SpanRows returns how many rows of a matrix, up to a limit, are worth handing to a worker.
func SpanRows(x *dataset.Matrix, limit int) int {
	return max(1, min(spanCells/max(x.Width, 16), limit)/BlockRows) * BlockRows
}

// Predict is Panel.Predict on all the workers. It may call take concurrently for different rules.
func Predict(ctx context.Context, pool *work.Pool, rules []*Rule, want Want, in Input, rows []int32, take func(rule int, p *Predictions)) error {
	panel, values := &Panel{Rules: rules, Want: want, Rows: len(rows)}, len(rules)
	for _, r := range rules {
		if want.Probabilities && r.Usable() && r.Calibrations != nil {
			values += len(r.Classes) / 2
		}
	}
	span := SpanRows(in.X, spanValues/values)
	if len(rows) <= span || pool.Workers() == 1 { // spares the pool, and a copy of the predictions
		for rows := range slices.Chunk(rows, span) {
			if err := cmp.Or(panel.Predict(in, rows, take), context.Cause(ctx)); err != nil {
				return err
			}
		}
		return nil
	}
	spans := pool.Workers() * max(1, spanValues/values/span)
	held := make([]Predictions, spans*len(rules)) // by span and then by rule
	for rows := range slices.Chunk(rows, spans*span) {
		err := pool.Spans(ctx, len(rows), span, func(at, from, to int) error {
			own := held[at*len(rules):]
			for i, r := range rules {
				own[i].reset(r, own[i].Rows[:0], want)
			}
			return panel.Predict(in, rows[from:to], func(rule int, p *Predictions) { own[rule].append(p) })
		})
		if err == nil {
			err = pool.Each(ctx, len(rules), func(_ context.Context, rule int) error {
				for at := range work.SpanCount(len(rows), span) {
					take(rule, &held[at*len(rules)+rule])
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
