package columnar

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// EntryBlock is a run of entries of a list, a map or a Spark vector. Its Block holds the list's
// elements, the map's keys or the vector's indices, which are of type SparkIndex and ascend within a
// row. A row may go on in the next block.
type EntryBlock struct {
	Block
	Numbers []float64 // a value for each slot, which is NaN if null; nil for a list
	Rests   []int16   // for each slot, unless no integer was rounded
	Lengths []int32   // for each of Starts, the size of a Spark vector, or -1 for a null
}

// SparkIndex is the type of a Spark vector's indices.
var SparkIndex = scalar.Type{Kind: scalar.Int, Bits: 32}

// Entries reads rows that differ in length, in time and memory that follow the values that they have.
type Entries interface {
	// Next returns some slots, or none after the last. They last until the next call.
	Next() (*EntryBlock, error)
	Close()
}

// Entries opens a List, Map or Spark field of a part.
func (r *Reader) Entries(part, field int) (Entries, error) {
	f, rows := &r.file.Fields[field], r.file.Parts[part].Rows
	if f.Shape == Spark {
		vectors, err := openSpark[float64](r, part, field)
		if err != nil {
			return nil, err
		}
		return &sparkEntries{sparkRows: vectors, left: rows}, nil
	}
	cursors, err := r.cursors(part, field)
	if err != nil {
		return nil, err
	}
	e := &listEntries{keys: cursors[0], left: rows}
	if f.Shape == Map {
		e.values = &Numbers[float64]{Cursor: cursors[1], Type: f.Type}
	}
	return e, nil
}

// MapValues opens the values of a Map field alone. They have the slots that Entries gives.
func (r *Reader) MapValues(part, field int) (*Numbers[float64], error) {
	f := &r.file.Fields[field]
	cursor, err := r.cursor(part, f.leaves[1], 0, 0)
	return &Numbers[float64]{Cursor: cursor, Type: f.Type}, err
}

// listEntries reads a list or a map, whose keys and values have the same slots.
type listEntries struct {
	keys    Cursor
	values  *Numbers[float64] // nil for a list
	block   EntryBlock
	left    int // rows
	started bool
}

func (e *listEntries) Close() {
	e.keys.Close()
	if e.values != nil {
		e.values.Close()
	}
}

func (e *listEntries) Next() (*EntryBlock, error) {
	keys, err := e.keys.Next(BlockSlots)
	if err != nil {
		return nil, err
	}
	e.left -= len(keys.Starts)
	switch {
	case e.left < 0:
		return nil, ErrLong
	case keys.Slots == 0 && e.left > 0:
		return nil, ErrShort
	case !e.started && (len(keys.Starts) == 0 || keys.Starts[0] != 0):
		return nil, errStart
	}
	b := &e.block
	e.started, b.Block = true, *keys
	if e.values != nil {
		b.Numbers = scalar.Resize(b.Numbers, b.Slots)
		b.Rests, err = e.values.Read(b.Numbers)
	}
	return b, err
}

// sparkEntries gives the values of Spark vectors that are stored and not zero.
type sparkEntries struct {
	*sparkRows[float64]
	block   EntryBlock
	indices []int32
	states  []State
	left    int // rows
}

func (e *sparkEntries) Next() (*EntryBlock, error) {
	b := &e.block
	b.Numbers = b.Numbers[:0]
	b.States = e.states[:0]
	b.Starts = b.Starts[:0]
	b.Lengths = b.Lengths[:0]
	e.indices = e.indices[:0]
	for len(b.Numbers) < BlockSlots {
		row, err := e.next()
		switch {
		case err != nil:
			return nil, err
		case row == nil && e.left > 0:
			return nil, ErrShort
		case row != nil && e.left == 0:
			return nil, ErrLong
		}
		if row == nil {
			break
		}
		e.left--
		e.add(row)
	}
	b.Slots, e.states = len(b.Numbers), b.States
	b.Values = scalar.Values{Width: 4, Data: dataset.Bytes(e.indices)}
	if len(e.indices) == b.Slots {
		b.States = nil
	}
	return b, nil
}

func (e *sparkEntries) add(row *sparkRow[float64]) {
	b := &e.block
	start := len(b.Numbers)
	for i, x := range row.Values {
		if x == 0 {
			continue
		}
		index := int32(i)
		if row.sparse {
			index = int32(row.indices[i])
		}
		b.Numbers = append(b.Numbers, x)
		b.States = append(b.States, Present)
		e.indices = append(e.indices, index)
	}
	length, state := int32(row.length), EmptyList
	if row.Null {
		length, state = -1, NullList
	}
	b.Starts, b.Lengths = append(b.Starts, int32(start)), append(b.Lengths, length)
	if len(b.Numbers) == start {
		b.Numbers, b.States = append(b.Numbers, math.NaN()), append(b.States, state)
	}
}
