package ingest

import (
	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// chunk is one column of a part. It implements feature.Chunk.
type chunk struct {
	part
	name   string // as the caller gave it, for messages
	column int
	stored columnar.Field
}

// chunk needs the name of a column that the file is known to have.
func (p part) chunk(name string) *chunk {
	column := p.column(name)
	return &chunk{p, name, column, p.field(column)}
}

// cursor opens a scalar column.
func (c *chunk) cursor() (columnar.Cursor, error) {
	switch value, isPartition := c.partition(c.column); {
	case !isPartition:
		cursor, err := c.reader.Cursor(c.index, c.column, c.from)
		return cursor, inColumn(c.name, err)
	case value.Null:
		return columnar.Constant(nil, c.Rows), nil
	default:
		return columnar.Constant(&scalar.Values{Texts: [][]byte{[]byte(value.Text)}}, c.Rows), nil
	}
}

type valueReader struct {
	columnar.Cursor
	stored scalar.Type
}

// Values implements feature.Chunk.
func (c *chunk) Values() (feature.ValueReader, error) {
	cursor, err := c.cursor()
	return valueReader{cursor, c.stored.ScalarType()}, err
}

func (r valueReader) Type() scalar.Type { return r.stored }

func (r valueReader) Read(n int, present func(v *scalar.Values, from, to int) error, null func() error) error {
	return columnar.Each(r.Cursor, n, present, null)
}

// valuesTask calls read for each run of rows of a scalar column.
func valuesTask(name string, read func(r feature.ValueReader, position, n int) error) task {
	return task{step: 4 * columnar.BlockSlots, open: func(p part) (decoder, error) {
		r, err := p.chunk(name).Values()
		return decoder{func(position, n int) error { return inColumn(name, read(r, position, n)) }, func() { r.Close() }}, err
	}}
}

// entryRows is how many rows of entries are read at once.
const entryRows = 2048

// entrySource is a column, and how to read its entries.
type entrySource struct {
	name string
	open func(feature.Chunk) (feature.EntryReader, error)
}

// entriesOf encodes a feature column, which must be a feature.EntryEncoder.
func entriesOf(column *feature.Column, levels *feature.Vocabulary) entrySource {
	kind := column.Encoder().(feature.EntryEncoder)
	return entrySource{column.Name, func(c feature.Chunk) (feature.EntryReader, error) { return kind.Encode(c, levels) }}
}

// task calls visit with the entries of at most step rows at a time, and the position of the first.
func (s entrySource) task(selected dataset.Mask, step int, visit func(position int, e *feature.Entries) error) task {
	return task{step: step, open: func(p part) (decoder, error) {
		r, err := s.open(p.chunk(s.name))
		if err != nil {
			return decoder{}, err
		}
		return decoder{func(position, n int) (err error) {
			for end := position + n; position < end && err == nil; position += step {
				var e *feature.Entries
				if e, err = r.Read(min(step, end-position), selected.From(position)); err == nil {
					err = visit(position, e)
				}
			}
			return err
		}, r.Close}, nil
	}}
}

func codesOf(v *feature.Vocabulary) entrySource {
	return entrySource{v.Column.Name, func(c feature.Chunk) (feature.EntryReader, error) { return c.Codes(v) }}
}

// code is an index into a vocabulary.
type code interface{ uint16 | uint32 }

// codesTask looks up the values of a scalar column, and stores their codes by position unless to is nil.
func codesTask[T code](v *feature.Vocabulary, selected dataset.Mask, to []T) task {
	return codesOf(v).task(selected, entryRows, func(position int, e *feature.Entries) error {
		if to != nil {
			to := to[position:][:len(e.Codes)]
			for i, code := range e.Codes {
				to[i] = T(code)
			}
		}
		return nil
	})
}

// makeColumns returns count arrays of n values, not cleared.
func makeColumns[T dataset.Plain](mem dataset.Allocator, count, n int) (columns [][]T, err error) {
	columns = make([][]T, count)
	for i := 0; i < count && err == nil; i++ {
		columns[i], err = dataset.Make[T](mem, n)
	}
	return columns, err
}
