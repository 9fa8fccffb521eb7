package columnar

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Arrays reads a column of any type from one part, as Arrow arrays.
type Arrays struct {
	column *pqarrow.ColumnReader // for Parquet
	whole  arrow.Array           // for Arrow IPC
	row    int
}

// Arrays opens a field of a part.
func (r *Reader) Arrays(ctx context.Context, part, field int) (*Arrays, error) {
	f := &r.file.Fields[field]
	if r.file.arrow != nil {
		l, err := r.loader(part, field)
		if err != nil {
			return nil, err
		}
		whole, err := l.array(f.Arrow)
		return &Arrays{whole: whole}, err
	}
	if r.general == nil {
		opened, err := openParquet(r.from)
		if err != nil {
			return nil, err
		}
		if r.general, err = pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	leaves := map[int]bool{}
	for _, l := range f.leaves {
		pages := r.pages(part, l.column)
		if err := pages.verify(); err != nil {
			return nil, err
		}
		leaves[l.column] = true
	}
	column, err := r.general.GetFieldReader(ctx, field, leaves, []int{r.file.Parts[part].ordinal})
	return &Arrays{column: column}, err
}

// Next returns the next n rows, on the Go heap.
func (a *Arrays) Next(n int) (arrow.Array, error) {
	if a.column == nil {
		a.row += n
		return array.NewSlice(a.whole, int64(a.row-n), int64(a.row)), nil
	}
	chunks, err := a.column.NextBatch(int64(n))
	switch {
	case err != nil:
		return nil, err
	case chunks.Len() != n:
		return nil, ErrShort
	case len(chunks.Chunks()) == 1:
		return chunks.Chunk(0), nil
	}
	return array.Concatenate(chunks.Chunks(), memory.DefaultAllocator)
}
