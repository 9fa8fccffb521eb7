package ingest

import (
	"bytes"
	"cmp"
	"context"
	"unicode/utf8"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// slabBytes is about how much text gathers on the heap before it moves to the allocator.
const slabBytes = 1 << 20

// idWriter spells out the IDs of one span.
type idWriter struct {
	mem     dataset.Allocator
	as      scalar.Type
	lengths []int64 // of the rows to come
	text    []byte
	slabs   [][]byte
}

func (l *loading) readIDs(ctx context.Context, pool *work.Pool) error {
	column := l.Columns.ID
	if column == nil {
		return nil
	}
	as, err := scalar.Parse(column.Type)
	if err != nil {
		return err
	}
	ends, err := dataset.Make[int64](l.mem, l.positions)
	if err != nil {
		return err
	}
	clear(ends)
	slabs := make([][][]byte, len(l.spans))
	err = each(ctx, pool, len(l.spans), func(i int) error {
		s := l.spans[i]
		from, to := s.positions()
		w := idWriter{mem: l.mem, as: as, lengths: ends[from:to]}
		return s.read(ctx, func(file *opened) (err error) {
			reader := file.reader()
			for part := s.from; part < s.to && err == nil; part++ {
				err = w.part(ctx, s.source, reader, part, s.column(column.Name))
			}
			err = cmp.Or(err, w.flush())
			slabs[i] = w.slabs
			return inColumn(column.Name, err)
		})
	})
	if err != nil {
		return err
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	all, err := dataset.Make[byte](l.mem, int(ends[len(ends)-1]))
	if err != nil {
		return err
	}
	all = all[:0]
	for _, span := range slabs {
		for _, slab := range span {
			all = append(all, slab...)
		}
	}
	l.table.IDs = &dataset.Texts{Bytes: all, Ends: ends}
	return nil
}

func (w *idWriter) part(ctx context.Context, s *source, reader *columnar.Reader, part, column int) (err error) {
	rows := s.layout.Parts[part].Rows
	if value, ok := s.partition(column); ok {
		for ; rows > 0 && err == nil; rows-- {
			err = w.add(append(w.text, value.Text...))
		}
		return err
	}
	cursor, err := reader.Cursor(part, column, 0)
	if err != nil {
		return err
	}
	defer cursor.Close()
	stored := s.field(column).Type
	return columnar.Each(cursor, rows, func(v *scalar.Values, from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			err = w.add(stored.AppendText(w.text, v, i, w.as))
		}
		return cmp.Or(err, ctx.Err())
	}, func() error { return w.add(w.text) })
}

// add takes w.text with the next ID appended.
func (w *idWriter) add(text []byte) error {
	if id := text[len(w.text):]; !utf8.Valid(id) {
		text = append(text[:len(w.text)], bytes.ToValidUTF8(id, []byte("\uFFFD"))...)
	}
	w.lengths[0] = int64(len(text) - len(w.text))
	w.text, w.lengths = text, w.lengths[1:]
	if len(text) < slabBytes {
		return nil
	}
	return w.flush()
}

func (w *idWriter) flush() error {
	slab, err := cloneTo(w.mem, w.text)
	w.slabs, w.text = append(w.slabs, slab), w.text[:0]
	return err
}
