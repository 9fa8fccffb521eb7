package ingest

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/numeric/exact"
)

// rowMap gives the table's row for each position, or noRow. It is nil if every row keeps its position.
type rowMap []uint32

// noRow marks a position that is not loaded.
const noRow = math.MaxUint32

func (m rowMap) at(position int) uint32 {
	if m == nil {
		return uint32(position)
	}
	return m[position]
}

// slice returns the rows of len(buffer) positions.
func (m rowMap) slice(position int, buffer []uint32) []uint32 {
	if m != nil {
		return m[position:][:len(buffer)]
	}
	for i := range buffer {
		buffer[i] = uint32(position + i)
	}
	return buffer
}

// denseBuilder is a matrix that several workers fill, each its own cells.
type denseBuilder struct {
	dataset.Matrix
	rowOf        rowMap
	selected     dataset.Mask
	incomplete   []uint32 // a bit for each row that has a missing value
	makeResidual func() error
}

func newDenseBuilder(mem dataset.Allocator, rows, width int, isFloat32 bool, rowOf rowMap) (b *denseBuilder, err error) {
	b = &denseBuilder{rowOf: rowOf}
	if b.Matrix, err = dataset.NewMatrix(mem, rows, width, isFloat32); err != nil {
		return nil, err
	}
	b.makeResidual = sync.OnceValue(func() (err error) {
		b.Residual, err = dataset.Zeros[int16](mem, rows*width)
		return err
	})
	b.incomplete, err = dataset.Zeros[uint32](mem, rows/32+1)
	return b, err
}

func (b *denseBuilder) markIncomplete(row uint32) {
	atomic.OrUint32(&b.incomplete[row/32], 1<<(row%32))
}

// setResiduals records the rounding errors of the integers from a cell onward.
func (b *denseBuilder) setResiduals(row uint32, column int, residuals []int16) error {
	if row == noRow || !slices.ContainsFunc(residuals, func(residual int16) bool { return residual != 0 }) {
		return nil
	}
	if err := b.makeResidual(); err != nil {
		return err
	}
	copy(b.RowResidual(int(row))[column:], residuals)
	return nil
}

func (b *denseBuilder) countIncomplete() (count int) {
	for _, word := range b.incomplete {
		count += bits.OnesCount32(word)
	}
	return count
}

func (b *denseBuilder) appendIncomplete(rows []int32) []int32 {
	for i, word := range b.incomplete {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, int32(32*i+bits.TrailingZeros32(word)))
		}
	}
	return rows
}

// denseGroup is some consecutive dense features that are decoded together: a few numbers, or one column of another kind.
type denseGroup struct {
	columns       []feature.Column
	index         int // of the first among the feature columns
	offset, width int // within a row

	null *nullValues
	// These are for a feature.EntryEncoder.
	levels *feature.Vocabulary
	cached []uint32               // each position's code, if InferSchema cached those
	count  func(*feature.Entries) // may be nil
}

// groupColumns splits dense feature columns. Derived ones are in no group, since they are not read.
func groupColumns(features []feature.Column, null *nullValues) (groups []denseGroup) {
	offset, afterNumber := 0, false
	for i := range features {
		width, traits := features[i].Width(), features[i].Traits()
		_, hasEntries := features[i].Encoder().(feature.EntryEncoder)
		isNumber := traits.IsNumber() && !hasEntries
		if last := len(groups) - 1; afterNumber && isNumber && groups[last].width < tileColumns {
			groups[last].width++
			groups[last].columns = features[groups[last].index : i+1]
		} else if !traits.Derived {
			groups = append(groups, denseGroup{columns: features[i : i+1], index: i, offset: offset, width: width, null: null})
		}
		offset, afterNumber = offset+width, isNumber
	}
	return groups
}

// task decodes the group into a matrix.
func (g denseGroup) task(to *denseBuilder) (t task) {
	if to.IsFloat32() {
		t = cells[float32]{to, g, to.F32[g.offset:]}.newTask()
	} else {
		t = cells[float64]{to, g, to.F64[g.offset:]}.newTask()
	}
	t.step, t.width, t.divisible = dataset.SpanRows(g.width), g.width, g.divisible
	return t
}

func (g denseGroup) divisible(p part) bool {
	if _, hasEntries := g.columns[0].Encoder().(feature.EntryEncoder); hasEntries {
		return g.cached != nil
	}
	return !slices.ContainsFunc(g.columns, func(c feature.Column) bool { return !p.reader.Divisible(p.index, p.column(c.Name), c.Length) })
}

// cells is a group's share of a matrix.
type cells[T exact.Float] struct {
	*denseBuilder
	denseGroup
	first []T // from the group's first cell onward
}

func (c cells[T]) newTask() task {
	column := &c.columns[0]
	switch _, hasEntries := column.Encoder().(feature.EntryEncoder); {
	case c.cached != nil:
		read := func(position, n int) error {
			return c.putEntries(position, &feature.Entries{Rows: n, Codes: c.cached[position:][:n]})
		}
		return task{open: func(part) (decoder, error) { return decoder{read, func() {}}, nil }}
	case hasEntries:
		return entriesOf(column, c.levels).task(c.selected, entryRows, c.putEntries)
	case column.Traits().Shape == feature.ListShape:
		return vectorsTask(column.Name, column.Length, c.putVector)
	}
	return task{open: c.openNumbers}
}

func (c *cells[T]) of(row uint32) []T { return c.first[int(row)*c.Width:][:c.width] }

// setMissing marks all of the group as missing in a row.
func (c *cells[T]) setMissing(row uint32) {
	cells := c.of(row)
	for i := range cells {
		cells[i] = T(math.NaN())
	}
	c.markIncomplete(row)
}

// putEntries writes some rows with all their zeros.
func (c *cells[T]) putEntries(position int, e *feature.Entries) error {
	for i := range e.Rows {
		row := c.rowOf.at(position + i)
		if row == noRow {
			continue
		}
		cells := c.of(row)
		clear(cells)
		for j, end := e.Bounds(i); j < end; j++ {
			switch code := e.Codes[j]; {
			case code == feature.NullCode && e.Starts == nil:
				c.setMissing(row)
			case int(code) >= len(cells):
			case e.Values == nil:
				cells[code] = 1
			case dataset.NotFinite(e.Values[j]):
				cells[code] = 0
			default:
				cells[code] = T(e.Values[j]) + 0 // a sparse row has no negative zero either
			}
		}
	}
	if c.count != nil {
		c.count(e)
	}
	return nil
}

func (c *cells[T]) putVector(position int, v *columnar.Vector[T]) error {
	row := c.rowOf.at(position)
	switch {
	case row == noRow:
		return nil
	case v.Null:
		c.setMissing(row)
		return nil
	case len(v.Values) != c.width:
		return errLength(len(v.Values), c.width)
	}
	cells := c.of(row)
	copy(cells, v.Values)
	if maskSentinels(c.null, cells) || !v.Finite && !columnar.Finite(cells) {
		for i, x := range cells {
			if dataset.NotFinite(x) {
				cells[i] = T(math.NaN())
				c.markIncomplete(row)
			}
		}
	}
	if len(v.Rests) == 0 {
		return nil
	}
	return c.setResiduals(row, c.offset, v.Rests)
}
