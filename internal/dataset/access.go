package dataset

import (
	"iter"
	"slices"

	"plabatch/internal/numeric/exact"
)

// These methods read a matrix however it is stored: dense or sparse, float32 or float64.

// At returns one feature of row i, dense or sparse.
func (m *Matrix) At(i, feature int) float64 {
	switch {
	case feature >= m.Width:
		return m.Sparse.at(i, uint32(feature-m.Width))
	case m.IsFloat32():
		return float64(m.F32[i*m.Width+feature])
	}
	return m.F64[i*m.Width+feature]
}

func (s *Sparse) at(i int, column uint32) float64 {
	columns, values := s.Row(i)
	switch k, found := slices.BinarySearch(columns, column); {
	case !found:
		return 0
	case values != nil:
		return values[k]
	}
	return 1
}

// Values yields each feature that row i stores, dense or sparse, with its value. The buffer is as for Row.
func (m *Matrix) Values(i int, buffer []float64) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for j, value := range m.Row(i, buffer) {
			if !yield(j, value) {
				return
			}
		}
		for column, value := range m.Sparse.All(i) {
			if !yield(m.Width+column, value) {
				return
			}
		}
	}
}

// ExactAt returns a feature of row i as two terms, At and its residual, whose exact sum is the stored value.
func (m *Matrix) ExactAt(i, feature int) [2]float64 {
	if residuals := m.RowResidual(i); feature < len(residuals) {
		return [2]float64{m.At(i, feature), float64(residuals[feature])}
	}
	return [2]float64{m.At(i, feature)}
}

// Column yields a feature's values in the given rows, except those that are missing.
func (m *Matrix) Column(feature int, rows []int32) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for _, row := range rows {
			if value := m.At(int(row), feature); !NotFinite(value) && !yield(value) {
				return
			}
		}
	}
}

// FirstNonZero returns the first of the features from..to that is not zero in row i, or -1. They must be all dense
// or all sparse, and every sparse entry counts.
func (m *Matrix) FirstNonZero(i, from, to int) int {
	switch at := i * m.Width; {
	case from >= m.Width:
		columns, _ := m.Sparse.Row(i)
		if k, _ := slices.BinarySearch(columns, uint32(from-m.Width)); k < len(columns) && m.Width+int(columns[k]) < to {
			return m.Width + int(columns[k])
		}
		return -1
	case m.IsFloat32():
		return firstNonZero(m.F32[at:at+to], from)
	default:
		return firstNonZero(m.F64[at:at+to], from)
	}
}

func firstNonZero[T exact.Float](values []T, from int) int {
	for j := from; j < len(values); j++ {
		if values[j] != 0 {
			return j
		}
	}
	return -1
}

// RowsWithAny counts the rows that have a FirstNonZero among the features from..to.
func (m *Matrix) RowsWithAny(from, to int) (rows int64) {
	for i := range m.Rows {
		if m.FirstNonZero(i, from, to) >= 0 {
			rows++
		}
	}
	return rows
}

// FullRow writes all the features of row i to buffer, and returns them.
func (m *Matrix) FullRow(i int, buffer []float64) []float64 {
	copy(buffer, m.Row(i, buffer))
	clear(buffer[m.Width:m.Features()])
	for column, value := range m.Sparse.All(i) {
		buffer[m.Width+column] = value
	}
	return buffer[:m.Features()]
}

// ConstantAmong returns those of some dense columns that have one value in all the rows. It overwrites columns.
func (m *Matrix) ConstantAmong(columns []int, rows []int32) []int {
	first := m.Row(int(rows[0]), make([]float64, m.Width))
	return m.columnsWhere(columns, rows[1:], func(j int, value float64) bool { return value == first[j] })
}

// columnsWhere returns those of some columns whose value passes a test in all the rows. It overwrites columns.
func (m *Matrix) columnsWhere(columns []int, rows []int32, test func(column int, value float64) bool) []int {
	for i := 0; i < len(rows) && len(columns) > 0; i++ {
		columns = slices.DeleteFunc(columns, func(j int) bool { return !test(j, m.At(int(rows[i]), j)) })
	}
	return columns
}

// SparseBytes returns the sparse entries as bytes to hash, or nil if there are no sparse features. They depend only on
// the values of m's own rows.
func (m *Matrix) SparseBytes() [][]byte {
	if m.Sparse == nil {
		return nil
	}
	first, end := m.Sparse.Starts[0], m.Sparse.Starts[m.Rows]
	lengths := make([]uint32, m.Rows)
	for i := range lengths {
		lengths[i] = uint32(m.Sparse.Starts[i+1] - m.Sparse.Starts[i])
	}
	parts := [][]byte{Bytes(lengths), Bytes(m.Sparse.Columns[first:end])}
	// A slice of a larger matrix may store values that are all 1.
	if values := span(m.Sparse.Values, int(first), int(end)); slices.ContainsFunc(values, func(value float64) bool { return value != 1 }) {
		parts = append(parts, Bytes(values))
	}
	return parts
}
