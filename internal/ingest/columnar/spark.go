package columnar

import (
	"errors"
	"math"

	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

var errSparkVector = errors.New("a Spark vector is malformed")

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
	indices      lists[float64]
	values       lists[T]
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
		kinds: numbers(sparkKind), sizes: numbers(sparkSize), indices: lists[float64]{numbers: numbers(sparkIndices)},
		values: lists[T]{numbers: Numbers[T]{Cursor: cursors[sparkValues], Type: leaves[sparkValues].scalar}},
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

// denseSpark gives Spark vectors with their zeros.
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

// sparkLength returns the size of a part's first vector that has one, or 0.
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
