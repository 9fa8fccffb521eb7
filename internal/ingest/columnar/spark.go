package columnar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

var errSparkVector = finding.BadValue.Errorf("a Spark vector is malformed")

// StoredVector is a vector as it is stored. Its memory is valid until the next row is read.
type StoredVector[T exact.Float] struct {
	*Vector[T]
	Length  int
	sparse  bool
	indices []float64 // of a sparse vector's values
}

// Index returns the element that a stored value is.
func (v *StoredVector[T]) Index(value int) int {
	if v.sparse {
		return int(v.indices[value])
	}
	return value
}

// StoredVectors reads lists or Spark ML vectors, in time and memory proportional to their stored values.
type StoredVectors[T exact.Float] struct {
	values listReader[T]
	row    StoredVector[T]

	// The rest is for Spark vectors.
	isSpark      bool
	kinds, sizes Numbers[float64]
	indices      listReader[float64]
	head         [2]float64
}

// OpenStoredVectors opens a List or Spark field of a part.
func OpenStoredVectors[T exact.Float](r *Reader, part, field int) (*StoredVectors[T], error) {
	f := &r.file.Fields[field]
	if f.Shape != Spark {
		cursor, err := r.listCursor(part, field, 0, 0)
		return &StoredVectors[T]{values: listReader[T]{numbers: Numbers[T]{Cursor: cursor, Type: f.Type}}}, err
	}
	cursors, err := r.cursors(part, field)
	if err != nil {
		return nil, err
	}
	numbers := func(leaf int) Numbers[float64] {
		return Numbers[float64]{Cursor: cursors[leaf], Type: f.leaves[leaf].scalar}
	}
	return &StoredVectors[T]{
		isSpark: true, kinds: numbers(sparkKind), sizes: numbers(sparkSize), indices: listReader[float64]{numbers: numbers(sparkIndices)},
		values: listReader[T]{numbers: Numbers[T]{Cursor: cursors[sparkValues], Type: f.leaves[sparkValues].scalar}},
	}, nil
}

// Close closes the cursors.
func (s *StoredVectors[T]) Close() {
	s.values.Close()
	if s.isSpark {
		s.kinds.Close()
		s.sizes.Close()
		s.indices.Close()
	}
}

// Next returns the next row, or nil after the last.
func (s *StoredVectors[T]) Next() (*StoredVector[T], error) {
	values, err := s.values.Next()
	if values == nil || err != nil {
		return nil, err
	}
	s.row = StoredVector[T]{Vector: values, Length: len(values.Values)}
	if !s.isSpark {
		return &s.row, nil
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
	switch {
	case err != nil:
		return nil, err
	case values.Null || kind == dense:
		return &s.row, nil
	case kind != sparse || !(0 <= size && size <= math.MaxInt32) || indices == nil || len(indices.Values) != len(values.Values):
		return nil, errSparkVector
	}
	s.row.Length, s.row.sparse, s.row.indices = int(size), true, indices.Values
	last := -1.0
	for _, index := range indices.Values {
		if !(last+1 <= index && index < float64(s.row.Length)) {
			return nil, errSparkVector
		}
		last = index
	}
	return &s.row, nil
}

// denseSpark expands sparse Spark vectors.
type denseSpark[T exact.Float] struct {
	*StoredVectors[T]
	dense Vector[T]
}

func (s *denseSpark[T]) Next() (*Vector[T], error) {
	switch row, err := s.StoredVectors.Next(); {
	case row == nil || err != nil:
		return nil, err
	case !row.sparse:
		return row.Vector, nil
	case row.Length > MaxLength:
		return nil, errLength
	default:
		s.dense = Vector[T]{Values: scalar.Resize(s.dense.Values, row.Length), Finite: row.Finite}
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
