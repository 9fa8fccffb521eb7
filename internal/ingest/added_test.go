package ingest

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestColumnsAddedToADeltaTableAreNullInOlderFiles(t *testing.T) {
	x, label := col("x", f32, `[1, 2]`), col("label", i8, `[0, 1]`)
	files := folder(t, map[string][]byte{
		"_delta_log/00000000000000000000.json": []byte(`{"protocol": {"minReaderVersion": 1}}
{"metaData": {"schemaString": "{\"fields\": []}", "partitionColumns": []}}
{"add": {"path": "a.parquet"}}
{"add": {"path": "b.parquet"}}`),
		"a.parquet": table(x, label),
		"b.parquet": table(x, label, col("y", f32, `[3, 4]`), col("c", text, `["u", "u"]`), col("v", arrow.ListOf(f32), `[[5], [6]]`),
			col("m", arrow.MapOf(text, f32), `[[{"key": "k", "value": 7}], []]`),
			col("s", arrow.StructOf(arrow.Field{Name: "z", Type: f32, Nullable: true}), `[{"z": 8}, {"z": 9}]`)),
	})
	in, got := load(t, files, Request{})
	wantEqual(t, in.Columns.FeatureNames(), names("x", "y", "c=u", "c is null", "v[0]", "m[k]", "s.z"))
	wantEqual(t, len(in.Columns.Ignored), 0)
	wantCells(t, got.X, 1, nan, 0, 1, nan, 0, nan /**/, 2, nan, 0, 1, nan, 0, nan /**/, 1, 3, 1, 0, 5, 7, 8 /**/, 2, 4, 1, 0, 6, 0, 9)

	var kept []string
	check(StreamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Keep: names("y", "s")}, func(b *Batch) error {
		kept = append(kept, fmt.Sprint(b.Kept, b.Incomplete))
		return nil
	}))
	wantEqual(t, kept, names("[[(null) (null)] {[(null) (null)]}] [0 1]", "[[3 4] {[8 9]}] []"))
	_, got = load(t, files, Request{Features: names("s"), Where: names("y > 3"), By: names("c"), ID: "c"})
	wantCells(t, got.X, 9)

	files[0].DeltaTable = "another/"
	_, _, err := tryLoad(t, files, Request{Features: names("y")})
	wantError(t, err, `no column "y"`)
}
