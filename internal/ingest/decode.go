package ingest

import (
	"context"
	"iter"
	"sync"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/sched/work"
)

// A row's position is its index when all the files are concatenated. Its row in the table differs from
// that once rows are filtered or sorted into groups.

// part is the rows from..to of a row group or record batch.
type part struct {
	*source
	columnar.Part
	reader   *columnar.Reader
	index    int // in the file
	position int // of row 0
	from, to int
}

// task decodes one or a few columns.
type task struct {
	open func(part) (decoder, error)
	step int // how many rows to read at once
	// divisible, if set, reports whether a part can be opened at any row. Each row gives width cells.
	divisible func(part) bool
	width     int
}

// decoder is a task that is open on a part.
type decoder struct {
	// read decodes the next n rows, whose positions start at the given one.
	read  func(position, n int) error
	close func()
}

// decode is the loop through which training and prediction read all rows. It runs some tasks side by side, step
// rows at a time. If yield is set, each step is a batch whose positions start at 0.
func (p part) decode(ctx context.Context, pool *work.Pool, tasks []task, step int, yield func(row int64, n int) error) error {
	decoders := make([]decoder, len(tasks))
	for i, t := range tasks {
		d, err := t.open(p)
		if err != nil {
			return wrapFileError(ctx, p.Path, err)
		}
		defer d.close()
		decoders[i] = d
	}
	for row := p.from; row < p.to; row += step {
		position, n := p.position+row, min(step, p.to-row)
		if yield != nil {
			position = 0
		}
		err := each(ctx, pool, len(decoders), func(i int) error { return decoders[i].read(position, n) })
		if err = wrapFileError(ctx, p.Path, err); err == nil && yield != nil {
			err = yield(p.First+int64(row), n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run decodes a part for one task.
func (p part) run(ctx context.Context, t task) error {
	return p.decode(ctx, nil, []task{t}, t.step, nil)
}

// span is some consecutive parts of a file: enough rows to be worth handing to a worker.
type span struct {
	*source
	base     int // the position of the file's first row
	from, to int // the parts
}

const spanRows = 1 << 16

// spansOf splits the usable sources, and counts their rows.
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

// positions returns the positions of the span's rows.
func (s span) positions() (from, to int) {
	last := s.layout.Parts[s.to-1]
	return s.base + int(s.layout.Parts[s.from].First), s.base + int(last.First) + last.Rows
}

// whole returns the span of all of a file's parts.
func (s *source) whole() span { return span{source: s, to: len(s.layout.Parts)} }

func (s span) part(reader *columnar.Reader, i int) part {
	at := s.layout.Parts[i]
	return part{source: s.source, Part: at, reader: reader, index: i, position: s.base + int(at.First), to: at.Rows}
}

// parts yields the span's parts, for one goroutine.
func (s span) parts(file *openFile) iter.Seq[part] {
	return func(yield func(part) bool) {
		reader := file.reader()
		for i := s.from; i < s.to; i++ {
			if !yield(s.part(reader, i)) {
				return
			}
		}
	}
}

// run decodes a span for one task.
func (s span) run(ctx context.Context, file *openFile, t task) error {
	for p := range s.parts(file) {
		if err := p.run(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// eachSpan calls do n times for every span, in parallel.
func eachSpan(ctx context.Context, pool *work.Pool, spans []span, n int, do func(s span, file *openFile, i int) error) error {
	if n == 0 {
		return nil
	}
	return each(ctx, pool, len(spans), func(s int) error {
		return spans[s].read(ctx, func(file *openFile) error {
			return each(ctx, pool, n, func(i int) error { return do(spans[s], file, i) })
		})
	})
}

// minPieceCells is the least work for which it pays to start in the middle of a part.
const minPieceCells = 1 << 19

// runTasks decodes every span for every task, in parallel. A worker runs one task at a time, to hold few pages.
func runTasks(ctx context.Context, pool *work.Pool, spans []span, tasks ...task) error {
	// Parts are split only when whole ones would leave workers idle.
	maxPieces := 1
	if pool.Workers() > 1 && len(spans)*len(tasks) > 0 {
		maxPieces = work.SpanCount(2*pool.Workers(), len(spans)*len(tasks))
	}
	return eachSpan(ctx, pool, spans, len(tasks), func(s span, file *openFile, i int) error {
		t := tasks[i]
		for p := range s.parts(file) {
			if n := min(maxPieces, p.Rows*t.width/minPieceCells); n > 1 && t.divisible(p) {
				err := each(ctx, pool, n, func(i int) error {
					piece := p
					piece.reader, piece.from, piece.to = file.reader(), i*p.Rows/n, (i+1)*p.Rows/n
					return piece.run(ctx, t)
				})
				if err == nil {
					continue
				}
				// Pieces assume that every vector has the same length. Only a whole pass can say which does not.
			}
			if err := p.run(ctx, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// each is pool.Each, but its error is that of the lowest i, however the calls race.
func each(ctx context.Context, pool *work.Pool, n int, do func(i int) error) error {
	if n == 1 && ctx.Err() == nil {
		return do(0)
	}
	var (
		mu     sync.Mutex
		failed = n
		first  error
	)
	err := pool.Each(ctx, n, func(_ context.Context, i int) error {
		mu.Lock()
		skip := failed < i
		mu.Unlock()
		if skip {
			return nil
		}
		if err := do(i); err != nil {
			mu.Lock()
			defer mu.Unlock()
			if i < failed {
				failed, first = i, err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return first
}
