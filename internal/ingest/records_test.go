package ingest

import (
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
