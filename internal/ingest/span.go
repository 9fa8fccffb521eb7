package ingest

import (
	"cmp"
	"context"
	"iter"

	"plabatch/internal/sched/work"
)

// A row's position is its index when all the files are laid end to end. Its row in the table differs
// from that once rows are filtered or sorted into groups.

// interval is the positions from..to.
type interval struct{ from, to int }

// inSteps calls do for each run of at most step positions, until there is an error.
func (r interval) inSteps(ctx context.Context, step int, do func(position, n int) error) error {
	for at := r.from; at < r.to; at += step {
		if err := cmp.Or(do(at, min(step, r.to-at)), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// span is some neighbouring parts of a file: enough rows to be worth handing to a worker.
type span struct {
	*source
	base     int // the position of the file's first row
	from, to int // the parts
}

const spanRows = 1 << 16

// spansOf cuts up the usable sources, and counts their rows.
func spansOf(sources []*source) (spans []span, rows int) {
	for _, s := range sources {
		if !s.usable() {
			continue
		}
		parts, from := s.layout.Parts, 0
		for i, part := range parts {
			if i == len(parts)-1 || part.First+int64(part.Rows)-parts[from].First >= spanRows {
				spans, from = append(spans, span{s, rows, from, i + 1}), i+1
			}
		}
		rows += int(s.layout.Rows)
	}
	return spans, rows
}

// positions returns those of the span's rows.
func (s span) positions() (from, to int) {
	last := s.layout.Parts[s.to-1]
	return s.base + int(s.layout.Parts[s.from].First), s.base + int(last.First) + last.Rows
}

// parts yields the index and the positions of each part.
func (s span) parts() iter.Seq2[int, interval] {
	return func(yield func(int, interval) bool) {
		for i := s.from; i < s.to; i++ {
			from := s.base + int(s.layout.Parts[i].First)
			if !yield(i, interval{from, from + s.layout.Parts[i].Rows}) {
				return
			}
		}
	}
}

// eachColumn calls do for n columns of every span, in parallel.
func eachColumn(ctx context.Context, pool *work.Pool, spans []span, n int, do func(s span, file *opened, column int) error) error {
	if n == 0 {
		return nil
	}
	return each(ctx, pool, len(spans), func(i int) error {
		return spans[i].read(ctx, func(file *opened) error {
			return each(ctx, pool, n, func(column int) error { return do(spans[i], file, column) })
		})
	})
}
