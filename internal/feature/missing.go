package feature

import (
	"slices"

	"plabatch/internal/dataset"
)

// CountMissing adds to each feature column's count the given rows of x in which it has a missing value.
func (c *Columns) CountMissing(counts []int64, x *dataset.Matrix, rows []int32) {
	if len(rows) == 0 {
		return
	}
	buffer, widths := make([]float64, x.Width), make([]int, len(c.Features))
	for i := range widths {
		widths[i] = c.Features[i].Width()
	}
	for _, row := range rows {
		values := x.Row(int(row), buffer)
		for i := 0; len(values) > 0; i++ {
			width := widths[i]
			if slices.ContainsFunc(values[:width], dataset.NotFinite) {
				counts[i]++
			}
			values = values[width:]
		}
	}
}

// CountNulls adds to the count of each category, bag, map and sparse vector the rows of x in which it is
// null or empty. Those are not missing values.
func (c *Columns) CountNulls(counts []int64, x *dataset.Matrix) {
	for i, column := range c.Spans {
		if traits := column.Traits(); traits.NullLevel {
			counts[i] += x.RowsWithAny(column.To-1, column.To)
		} else if traits.Ragged {
			counts[i] += int64(x.Rows) - x.RowsWithAny(column.From, column.To)
		}
	}
}

// FirstMissing names the first feature column that has a missing value in a row, which must have one.
func (c *Columns) FirstMissing(x *dataset.Matrix, row int32) string {
	counts := make([]int64, len(c.Features))
	c.CountMissing(counts, x, []int32{row})
	return c.Features[slices.Index(counts, 1)].InputName()
}
