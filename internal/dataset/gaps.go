package dataset

import "slices"

// HasGap reports whether row i has a missing value.
func (m *Matrix) HasGap(i int) bool {
	if m.IsFloat32() {
		return slices.ContainsFunc(m.F32[i*m.Width:][:m.Width], func(x float32) bool { return NotFinite(float64(x)) })
	}
	return slices.ContainsFunc(m.F64[i*m.Width:][:m.Width], NotFinite)
}

// CountGaps adds to each feature column's count the given rows of x in which it has a missing value.
func (c *Columns) CountGaps(counts []int64, x *Matrix, rows []int32) {
	if len(rows) == 0 {
		return
	}
	buffer := make([]float64, x.Width)
	for _, row := range rows {
		values := x.Row(int(row), buffer)
		for i := 0; len(values) > 0; i++ {
			width := c.Features[i].Width()
			if slices.ContainsFunc(values[:width], NotFinite) {
				counts[i]++
			}
			values = values[width:]
		}
	}
}

// CountNulls adds to the count of each category, bag, map and sparse vector the rows of x in which it is
// null or empty. Those are not missing values.
func (c *Columns) CountNulls(counts []int64, x *Matrix) {
	first := 0
	for i := range c.Features {
		column := &c.Features[i]
		end := first + column.Width()
		if column.Nulls == NullIsLevel {
			counts[i] += x.rowsWithAny(end-1, end)
		} else if column.Form == Bag || column.Form == Map || column.Form == SparseVector {
			counts[i] += int64(x.Rows) - x.rowsWithAny(first, end)
		}
		first = end
	}
}

// rowsWithAny counts the rows in which one of the features from..to is not zero. They lie in one part of the matrix.
func (m *Matrix) rowsWithAny(from, to int) (rows int64) {
	for i := range m.Rows {
		var found bool
		switch {
		case from >= m.Width:
			columns, _ := m.Sparse.Row(i)
			at, _ := slices.BinarySearch(columns, uint32(from-m.Width))
			found = at < len(columns) && int(columns[at]) < to-m.Width
		case m.IsFloat32():
			found = slices.ContainsFunc(m.F32[i*m.Width:][from:to], func(x float32) bool { return x != 0 })
		default:
			found = slices.ContainsFunc(m.F64[i*m.Width:][from:to], func(x float64) bool { return x != 0 })
		}
		if found {
			rows++
		}
	}
	return rows
}

// FirstGap names the first feature column that has a missing value in a row, which must have one.
func (c *Columns) FirstGap(x *Matrix, row int32) string {
	counts := make([]int64, len(c.Features))
	c.CountGaps(counts, x, []int32{row})
	return c.Features[slices.Index(counts, 1)].InputName()
}
