package columnar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

var errSparkVector = finding.BadValue.Errorf("a Spark vector is malformed")

// sparkRow is a Spark ML vector as it is stored.
type sparkRow[T exact.Float] struct {
	*Vector[T]
	length  int
	sparse  bool
	indices []float64 // of a sparse vector's values
}

// sparkRows reads Spark ML vectors.
type sparkRows[T exact.Float] struct {
	kinds, sizes Numbers[float64]
	indices      listReader[float64]
	values       listReader[T]
	head         [2]float64
	row          sparkRow[T]
}

func openSpark[T exact.Float](r *Reader, part, field int) (*sparkRows[T], error) {
	cursors, err := r.cursors(part, field)
	if err != nil {
		return nil, err
	}
	leaves := r.file.Fields[field].leaves
	numbers := func(leaf int) Numbers[float64] {
		return Numbers[float64]{Cursor: cursors[leaf], Type: leaves[leaf].scalar}
	}
	return &sparkRows[T]{
		kinds: numbers(sparkKind), sizes: numbers(sparkSize), indices: listReader[float64]{numbers: numbers(sparkIndices)},
		values: listReader[T]{numbers: Numbers[T]{Cursor: cursors[sparkValues], Type: leaves[sparkValues].scalar}},
	}, nil
}

func (s *sparkRows[T]) Close() {
	s.kinds.Close()
	s.sizes.Close()
	s.indices.Close()
	s.values.Close()
}

// next returns the next row, or nil after the last.
func (s *sparkRows[T]) next() (*sparkRow[T], error) {
	values, err := s.values.Next()
	if values == nil || err != nil {
		return nil, err
	}
	indices, err := s.indices.Next()
	if err == nil {
		_, err = s.kinds.Read(s.head[:1])
	}
	if err == nil {
		_, err = s.sizes.Read(s.head[1:])
	}
	const sparse, dense = 0, 1
	kind, size := s.head[0], s.head[1]
	s.row = sparkRow[T]{Vector: values, length: len(values.Values)}
	switch {
	case err != nil:
		return nil, err
	case values.Null || kind == dense:
		return &s.row, nil
	case kind != sparse || !(0 <= size && size <= math.MaxInt32) || indices == nil || len(indices.Values) != len(values.Values):
		return nil, errSparkVector
	}
	s.row.length, s.row.sparse, s.row.indices = int(size), true, indices.Values
	last := -1.0
	for _, index := range indices.Values {
		if !(last+1 <= index && index < float64(s.row.length)) {
			return nil, errSparkVector
		}
		last = index
	}
	return &s.row, nil
}

// denseSpark expands sparse Spark vectors.
type denseSpark[T exact.Float] struct {
	*sparkRows[T]
	dense Vector[T]
}

func (s *denseSpark[T]) Next() (*Vector[T], error) {
	switch row, err := s.next(); {
	case row == nil || err != nil:
		return nil, err
	case !row.sparse:
		return row.Vector, nil
	case row.length > MaxLength:
		return nil, errLength
	default:
		s.dense = Vector[T]{Values: scalar.Resize(s.dense.Values, row.length), Finite: row.Finite}
		clear(s.dense.Values)
		for i, index := range row.indices {
			s.dense.Values[int(index)] = row.Values[i]
		}
		return &s.dense, nil
	}
}

// The leaves of a Spark ML vector.
const (
	sparkKind = iota
	sparkSize
	sparkIndices
	sparkValues
)

// sparkLeaves returns nil unless n is a Spark ML vector.
func (n *node) sparkLeaves() (leaves []*node) {
	names := []string{"type", "size", "indices", "values"}
	if n.kind != arrow.STRUCT || len(n.children) != len(names) {
		return nil
	}
	for i, leaf := range n.children {
		if i >= sparkIndices {
			leaf = leaf.element()
		}
		if leaf == nil || n.children[i].name != names[i] || !leaf.scalar.Numeric() {
			return nil
		}
		leaves = append(leaves, leaf)
	}
	return leaves
}

// sparkEntries reads the stored non-zero values of Spark vectors.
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

// sparkLength is firstLength for Spark vectors, whose size may be too large to make dense.
func (r *Reader) sparkLength(part, field int) (int, error) {
	rows, err := openSpark[float64](r, part, field)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for {
		row, err := rows.next()
		if row == nil || err != nil {
			return 0, err
		}
		if row.length > 0 {
			return row.length, nil
		}
	}
}
