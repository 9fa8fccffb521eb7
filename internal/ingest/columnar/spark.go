package columnar

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/exact"
	"plabatch/internal/ingest/scalar"
)

// sparkVectors reads Spark ML vectors, and makes the sparse ones dense.
type sparkVectors[T exact.Float] struct {
	kinds, sizes Numbers[float64]
	indices      lists[float64]
	values       lists[T]
	dense        Vector[T]
	head         [2]float64
}

func openSpark[T exact.Float](r *Reader, part, field int) (Vectors[T], error) {
	var cursors [4]Cursor
	var types [4]scalar.Type
	for i, child := range storageOf(r.file.Fields[field].Arrow).(*arrow.StructType).Fields() {
		var err error
		if cursors[i], err = r.cursor(part, field, i, 0, 0); err != nil {
			for _, open := range cursors[:i] {
				open.Close()
			}
			return nil, err
		}
		types[i] = newField(child.Name, child.Type).Type
	}
	return &sparkVectors[T]{
		kinds:   Numbers[float64]{Cursor: cursors[sparkKind], Type: types[sparkKind]},
		sizes:   Numbers[float64]{Cursor: cursors[sparkSize], Type: types[sparkSize]},
		indices: lists[float64]{numbers: Numbers[float64]{Cursor: cursors[sparkIndices], Type: types[sparkIndices]}},
		values:  lists[T]{numbers: Numbers[T]{Cursor: cursors[sparkValues], Type: types[sparkValues]}},
	}, nil
}

func (s *sparkVectors[T]) Close() {
	s.kinds.Close()
	s.sizes.Close()
	s.indices.Close()
	s.values.Close()
}

func (s *sparkVectors[T]) Next() (*Vector[T], error) {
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
	errVector := errors.New("a Spark vector is malformed")
	switch kind, size := s.head[0], s.head[1]; {
	case err != nil:
		return nil, err
	case values.Null || kind == dense:
		return values, nil
	case size > MaxLength:
		return nil, errLength
	case kind != sparse || !(size >= 0) || indices == nil || len(indices.Values) != len(values.Values):
		return nil, errVector
	}
	s.dense = Vector[T]{Values: scalar.Resize(s.dense.Values, int(s.head[1])), Finite: values.Finite}
	clear(s.dense.Values)
	last := -1.0
	for i, index := range indices.Values {
		if !(last < index && index < float64(len(s.dense.Values))) {
			return nil, errVector
		}
		s.dense.Values[int(index)], last = values.Values[i], index
	}
	return &s.dense, nil
}
