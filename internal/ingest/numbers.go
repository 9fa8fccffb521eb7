package ingest

import (
	"math"
	"sync"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/numeric/exact"
)

const (
	// tileColumns float32 cells fill the pair of cache lines that a CPU fetches together. A wider
	// group would hold too many pages at once.
	tileColumns = 32
	tileRows    = 1024
	cacheLine   = 64
)

// tile holds some rows of a group, column by column. The padding keeps columns in different cache sets.
type tile[T exact.Float] [tileColumns][tileRows + 16]T

var tiles = sync.Pool{New: func() any { return new(tile[float64]) }}

// openNumbers decodes scalar columns a tile at a time, and transposes each tile while it is in the cache.
func (c *cells[T]) openNumbers(p part) (decoder, error) {
	readers := make([]columnar.Numbers[T], 0, c.width)
	closeAll := func() {
		for i := range readers {
			readers[i].Close()
		}
	}
	for i := range c.columns {
		chunk := p.chunk(c.columns[i].Name)
		cursor, err := chunk.cursor()
		if err != nil {
			closeAll()
			return decoder{}, err
		}
		readers = append(readers, columnar.Numbers[T]{Cursor: cursor, Type: chunk.stored.Type})
	}
	return decoder{func(position, n int) error { return c.readTiles(readers, position, n) }, closeAll}, nil
}

func (c *cells[T]) readTiles(readers []columnar.Numbers[T], position, n int) error {
	memory := tiles.Get().(*tile[float64])
	defer tiles.Put(memory)
	t := (*tile[T])(unsafe.Pointer(memory))
	var buffer [tileRows]uint32
	for end := position + n; position < end; position += tileRows {
		rows := c.rowOf.slice(position, buffer[:min(tileRows, end-position)])
		for j := range readers {
			if err := c.readColumn(&readers[j], j, t[j][:len(rows)], rows); err != nil {
				return inColumn(c.columns[j].Name, err)
			}
		}
		if c.rowOf != nil {
			c.prefetch(rows)
		}
		t.transpose(c.first, c.Width, c.width, rows)
	}
	return nil
}

// prefetch touches the cache lines of scattered rows in a tight loop, so that many misses overlap.
func (c *cells[T]) prefetch(rows []uint32) {
	cells, stride, last := c.first, c.Width, c.width-1
	cellsPerLine := cacheLine / int(unsafe.Sizeof(T(0)))
	for _, row := range rows {
		if row != noRow {
			to := cells[int(row)*stride:][:last+1]
			for j := 0; j < last; j += cellsPerLine {
				to[j] = 0
			}
			to[last] = 0
		}
	}
}

// readColumn decodes one column of a tile.
func (c *cells[T]) readColumn(r *columnar.Numbers[T], column int, values []T, rows []uint32) error {
	residuals, err := r.Read(values)
	for i := 0; i < len(residuals) && err == nil; i++ {
		err = c.setResiduals(rows[i], c.offset+column, residuals[i:i+1])
	}
	if err != nil || !maskSentinels(c.null, values) && columnar.Finite(values) {
		return err
	}
	for i, x := range values {
		if dataset.NotFinite(x) && rows[i] != noRow {
			values[i] = T(math.NaN())
			c.markIncomplete(rows[i])
		}
	}
	return nil
}

// transpose writes the first width columns of t into rows of cells that are stride apart.
func (t *tile[T]) transpose(cells []T, stride, width int, rows []uint32) {
	done, first := dataset.TransposeLeading(cells, unsafe.Slice(&t[0][0], len(t)*len(t[0])), rows, width, stride, len(t[0]))
	if first < width {
		t.transposePart(cells, stride, first, width, rows[:done], 0)
	}
	t.transposePart(cells, stride, 0, width, rows, done)
}

// transposePart is transpose for the columns first..end, and for the rows from rows[start] on.
func (t *tile[T]) transposePart(cells []T, stride, first, end int, rows []uint32, start int) {
	for i := uint(start); i < uint(min(len(rows), tileRows)); i++ {
		if rows[i] == noRow {
			continue
		}
		to, from := cells[int(rows[i])*stride:][first:end], t[first:]
		for ; len(to) >= 8 && len(from) >= 8; to, from = to[8:], from[8:] {
			to[0], to[1], to[2], to[3] = from[0][i], from[1][i], from[2][i], from[3][i]
			to[4], to[5], to[6], to[7] = from[4][i], from[5][i], from[6][i], from[7][i]
		}
		for j := range to {
			to[j] = from[j][i]
		}
	}
}
