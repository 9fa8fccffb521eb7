package columnar

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"plabatch/internal/ingest/scalar"
)

// arrowCursor reads one column of a record batch.
type arrowCursor struct {
	*scratch
	block     Block
	row, rows int
	// The column is leaf, which may be inside list, which may be inside parent.
	parent, list, leaf arrow.ArrayData
	texts              arrow.Array // leaf, if its values vary in length
	dictionary         *dictionary
	stream             *stream // the leaf's values, if they are of fixed width and not yet read
}

func (r *Reader) arrowCursor(part, field, leaf, row int) (Cursor, error) {
	l, err := r.loader(part, field)
	if err != nil {
		return nil, err
	}
	c := &arrowCursor{row: row, rows: r.file.Parts[part].Rows}
	f := &r.file.Fields[field]
	t := storageOf(f.Arrow)
	// Views may point anywhere in their values, and Spark's vectors have several arrays of them.
	l.lazy = f.Shape != Spark && t.ID() != arrow.LIST_VIEW && t.ID() != arrow.LARGE_LIST_VIEW
	if c.leaf, err = l.load(t); err != nil {
		return nil, err
	}
	if f.Shape == Spark {
		c.parent, c.leaf = c.leaf, c.leaf.Children()[leaf]
	}
	if len(c.leaf.Children()) > 0 {
		c.list, c.leaf = c.leaf, c.leaf.Children()[0]
	}
	c.stream, c.dictionary = l.values, l.dictionary
	if d := c.dictionary; d != nil && d.values == nil {
		d.values = valuesOf(d.array)
	}
	if _, varies := storageOf(c.leaf.DataType()).(arrow.BinaryDataType); varies {
		c.texts = array.MakeFromData(c.leaf)
		if err := array.ValidateFull(c.texts); err != nil {
			return nil, damaged(err.Error())
		}
	}
	c.scratch = scratches.Get().(*scratch)
	return c, nil
}

func (c *arrowCursor) Close() {
	c.stream.close()
	c.release()
}

func content(data arrow.ArrayData, buffer int) []byte { return data.Buffers()[buffer].Bytes() }

func isNull(data arrow.ArrayData, i int) bool {
	return data != nil && data.NullN() > 0 && (data.DataType().ID() == arrow.NULL || bitutil.BitIsNotSet(content(data, 0), i))
}

func textAt(texts arrow.Array, i int) []byte {
	switch texts := texts.(type) {
	case array.ExtensionArray:
		return textAt(texts.Storage(), i)
	case interface{ Value(int) string }:
		text := texts.Value(i)
		return unsafe.Slice(unsafe.StringData(text), len(text))
	}
	return texts.(interface{ Value(int) []byte }).Value(i)
}

// valuesOf returns a whole array, with arbitrary values for its nulls.
func valuesOf(a arrow.Array) *scalar.Values {
	v := &scalar.Values{Width: widthOf(a.DataType())}
	if v.Width > 0 && a.Len() > 0 {
		v.Data = content(a.Data(), 1)[:a.Len()*v.Width]
		return v
	}
	for i := range a.Len() {
		var text []byte
		if bits, ok := a.(*array.Boolean); ok {
			v.Width, v.Data = 1, append(v.Data, 0)
			if bits.Value(i) {
				v.Data[i] = 1
			}
		} else if !isNull(a.Data(), i) {
			text = textAt(a, i)
		}
		v.Texts = append(v.Texts, text)
	}
	return v
}

// integerAt reads an unsigned integer of the given width.
func integerAt(raw []byte, width, i int) int {
	switch width {
	case 1:
		return int(raw[i])
	case 2:
		return int(scalar.View[uint16](raw)[i])
	case 4:
		return int(scalar.View[uint32](raw)[i])
	}
	return int(scalar.View[uint64](raw)[i])
}

// span returns the elements of a row of the list.
func (c *arrowCursor) span(row int) (from, to int) {
	t := storageOf(c.list.DataType())
	if fixed, ok := t.(*arrow.FixedSizeListType); ok {
		return row * int(fixed.Len()), (row + 1) * int(fixed.Len())
	}
	width := 4
	if t.ID() == arrow.LARGE_LIST || t.ID() == arrow.LARGE_LIST_VIEW {
		width = 8
	}
	if from = integerAt(content(c.list, 1), width, row); len(c.list.Buffers()) == 3 {
		return from, from + integerAt(content(c.list, 2), width, row)
	}
	return from, integerAt(content(c.list, 1), width, row+1)
}

func (c *arrowCursor) Next(n int) (*Block, error) {
	c.block = Block{}
	switch {
	case c.row == c.rows:
		return &c.block, nil
	case c.list == nil:
		from := c.row
		c.row = min(c.rows, from+n)
		return &c.block, c.read(from, c.row, c.parent)
	}
	// A block of a list is rows whose elements adjoin, or one row that has none.
	first, _ := c.span(c.row)
	end := first
	c.starts = c.starts[:0]
	for ; c.row < c.rows && end-first < n; c.row++ {
		from, to := c.span(c.row)
		null := isNull(c.list, c.row) || isNull(c.parent, c.row)
		if len(c.starts) > 0 && (null || from == to || from != end) {
			break
		}
		c.starts = append(c.starts, int32(from-first))
		switch c.block.Starts = c.starts; {
		case null || from == to:
			c.row++
			if c.states = append(c.states[:0], EmptyList); null {
				c.states[0] = NullList
			}
			c.block.Slots, c.block.States, c.block.Values.Width = 1, c.states, 8
			return &c.block, nil
		case from < 0 || to < from || to > c.leaf.Len():
			return nil, damaged("a list lies outside its values")
		case to-from > MaxLength:
			return nil, errLength
		}
		end = to
	}
	return &c.block, c.read(first, end, nil)
}

// read makes a block of the leaf's values from..to.
func (c *arrowCursor) read(from, to int, parent arrow.ArrayData) error {
	b, t := &c.block, storageOf(c.leaf.DataType())
	b.Slots = to - from
	width := widthOf(t)
	if width > 0 {
		data, err := c.fixed(from*width, to*width)
		if b.Values.Width, b.Values.Data = width, data; err != nil || c.leaf.NullN() == 0 && parent == nil {
			return err
		}
	}
	var entries arrow.ArrayData
	if c.dictionary != nil {
		b.Dictionary, entries, width = c.dictionary.values, c.dictionary.array.Data(), widthOf(t.(*arrow.DictionaryType).IndexType)
	}

	// picks gathers the places, or the dictionary indices, of the values that are present.
	picks := c.numbers[:0]
	c.states = scalar.Resize(c.states, b.Slots)
	for i := from; i < to; i++ {
		pick, null := i-from, t.ID() == arrow.NULL || isNull(c.leaf, i) || isNull(parent, i)
		switch {
		case null:
		case entries != nil:
			if pick = integerAt(content(c.leaf, 1), width, i); uint(pick) >= uint(entries.Len()) {
				return ErrIndex
			}
			null = isNull(entries, pick)
		case t.ID() == arrow.BOOL:
			b.Dictionary, pick = booleans, int(content(c.leaf, 1)[i/8]>>(i%8)&1)
		}
		if c.states[i-from] = Null; !null {
			c.states[i-from], picks = Present, append(picks, uint32(pick))
		}
	}
	if c.numbers = picks; len(picks) < b.Slots {
		b.States = c.states
	}
	switch {
	case b.Dictionary != nil:
		b.Indices = picks
	case c.texts != nil:
		c.values.Texts = scalar.Resize(c.values.Texts, len(picks))
		for i, pick := range picks {
			c.values.Texts[i] = textAt(c.texts, from+int(pick))
		}
		b.Values.Texts = c.values.Texts
	default:
		b.Values.Gather(picks, &c.values)
		b.Values = c.values
	}
	return nil
}

// fixed returns the bytes from..to of the leaf's values.
func (c *arrowCursor) fixed(from, to int) ([]byte, error) {
	if c.stream == nil {
		return content(c.leaf, 1)[from:to], nil
	}
	return c.stream.slice(from, to)
}
