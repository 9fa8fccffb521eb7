package classify

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
)

// expander turns stored rows into φ, in memory that it reuses.
type expander struct {
	products []feature.Product
	units    *feature.Units

	expanded dataset.Matrix
	f32      []float32
	f64      []float64
	residual []int16
	sparse   dataset.Sparse
}

// readFor readies the expander for rows that have a footer's features, or if that is nil already hold φ.
func (e *expander) readFor(f *model.Footer) {
	e.products, e.units = nil, nil
	if f != nil {
		e.products, e.units = f.Settings.Basis.Products(f.Width()), f.Units
	}
}

// changes reports whether a classifier's φ differs from a stored row that has no gaps.
func (e *expander) changes(c *Classifier) bool {
	return len(e.products) > 0 || e.units != nil || c.renumber
}

// expand returns φ of some ascending rows of x as a classifier reads it, with fill in place of missing
// values. It lasts until the next call.
func (e *expander) expand(c *Classifier, fill []float64, x *dataset.Matrix, rows []int32) *dataset.Matrix {
	if first := int(rows[0]); fill == nil && !e.changes(c) && int(rows[len(rows)-1]) == first+len(rows)-1 {
		e.expanded = x.Slice(first, first+len(rows))
		return &e.expanded
	}
	width := x.Width + len(e.products)
	if e.units != nil {
		width += len(e.units.Offsets)
	}
	e.expanded = dataset.Matrix{Rows: len(rows), Width: width, Sparse: e.gatherSparse(c, x.Sparse, rows)}
	if x.IsFloat32() && fill == nil && len(e.products) == 0 {
		e.f32 = linalg.Resized(e.f32, len(rows)*width+1)
		e.expanded.F32 = e.f32[:len(rows)*width]
		for i, row := range rows {
			copy(e.expanded.F32[i*width:], x.F32[int(row)*x.Width:][:x.Width])
		}
	} else {
		e.f64 = linalg.Resized(e.f64, len(rows)*width)
		e.expanded.F64 = e.f64
		for i, row := range rows {
			terms := e.f64[i*width:][:width]
			copy(terms, x.Row(int(row), terms))
			e.expanded.FillRow(i, fill)
			feature.Multiply(terms, e.products)
		}
	}
	if x.Residual != nil {
		e.residual = linalg.Zeroed(e.residual, len(rows)*width)
		e.expanded.Residual = e.residual
		for i, row := range rows {
			copy(e.expanded.RowResidual(i), x.RowResidual(int(row)))
		}
	}
	if e.units != nil {
		e.units.Complete(&e.expanded, func(int) *feature.Standard { return c.Models[0].Standard })
	}
	return &e.expanded
}

// gatherSparse returns the sparse part of some rows. It has just the features that a classifier has
// weights for, by their places there.
func (e *expander) gatherSparse(c *Classifier, stored *dataset.Sparse, rows []int32) *dataset.Sparse {
	if stored == nil {
		return nil
	}
	own := &e.sparse
	*own = dataset.Sparse{Width: stored.Width, Starts: append(own.Starts[:0], 0), Columns: own.Columns[:0], Values: own.Values[:0]}
	if c.renumber {
		own.Width = len(c.Sparse)
	}
	for _, row := range rows {
		columns, values := stored.Row(int(row))
		if c.renumber {
			for i, column := range columns {
				at, known := slices.BinarySearch(c.Sparse, column)
				if !known {
					continue
				}
				own.Columns = append(own.Columns, uint32(at))
				if values != nil {
					own.Values = append(own.Values, values[i])
				}
			}
		} else {
			own.Columns, own.Values = append(own.Columns, columns...), append(own.Values, values...)
		}
		own.Starts = append(own.Starts, int64(len(own.Columns)))
	}
	if len(own.Values) == 0 {
		own.Values = nil
	}
	return own
}
