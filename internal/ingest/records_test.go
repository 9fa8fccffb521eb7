package ingest

import (
	"fmt"
	"sync"
	"testing"

	"plabatch/internal/store"
)

func TestLoadsRecordsInMemory(t *testing.T) {
	batch := record(col("x", f32, `[1, 2, 3, 4]`), col("label", text, `["a", "b", "a", "b"]`))
	whole := store.FromRecords("rows", batch.Schema(), batch)
	part := store.FromRecords("rows", batch.Schema(), batch.NewSlice(1, 2), batch.NewSlice(2, 4))
	_, got := load(t, []store.File{part}, Request{Labels: names("label")})
	wantCells(t, got.X, 2, 3, 4)
	if must(whole.Digest(t.Context())) == must(part.Digest(t.Context())) {
		t.Error("different rows have one digest")
	}
}

func TestOneReaderServesManyGoroutines(t *testing.T) {
	r := must(NewReader(trained, nil))
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			row := record(col("site", text, `["07"]`), col("x", i64, fmt.Sprint([]int{i})), col("c", text, `["b"]`), col("label", f32, `[2]`))
			var got string
			check(r.Stream(t.Context(), nil, []store.File{store.FromRecords("row", row.Schema(), row)}, StreamOptions{Labels: true}, func(b *Batch) error {
				got += fmt.Sprint(cellsOf(b.X), b.Labels, b.Keys.Append(nil, int(b.Key[0])))
				return nil
			}))
			wantEqual(t, got, fmt.Sprintf("[%d 0 1] [[2]] [{7 false}]", i))
		})
	}
	group.Wait()
}
