package ingest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/store"
)

const firstCommit = "_delta_log/00000000000000000000.json"

// structOf spells a Delta struct from pairs of a name and a type.
func structOf(pairs ...string) string {
	var fields []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1][0] != '{' {
			pair[1] = strconv.Quote(pair[1])
		}
		fields = append(fields, fmt.Sprintf(`{"name": %q, "type": %s}`, pair[0], pair[1]))
	}
	return `{"type": "struct", "fields": [` + strings.Join(fields, ",") + `]}`
}

// commit adds a.parquet, b.parquet and so on, with the given values of the partition k, or two files with none.
func commit(schema string, k ...string) []byte {
	partitions := `["k"]`
	if k == nil {
		partitions, k = `[]`, []string{"", ""}
	}
	log := fmt.Appendf(nil, `{"protocol": {"minReaderVersion": 1}}{"metaData": {"schemaString": %q, "partitionColumns": %s}}`, schema, partitions)
	for i, value := range k {
		log = fmt.Appendf(log, `{"add": {"path": "%c.parquet", "partitionValues": {"k": %q}}}`, 'a'+i, value)
	}
	return log
}

// keptOf returns the kept columns of each batch.
func keptOf(t *testing.T, files []store.File, in *Input, keep ...string) (kept []string) {
	check(streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Keep: keep}, func(b *Batch) error {
		kept = append(kept, fmt.Sprint(b.Kept, b.Incomplete))
		return nil
	}))
	return kept
}

func TestColumnsAddedToADeltaTableAreNullInOlderFiles(t *testing.T) {
	x, label := col("x", f32, `[1, 2]`), col("label", i8, `[0, 1]`)
	files := folder(t, map[string][]byte{
		firstCommit: commit(structOf("x", "float", "label", "byte", "y", "float", "c", "string",
			"v", `{"type": "array"}`, "m", `{"type": "map"}`, "s", structOf("z", "float"))),
		"a.parquet": table(x, label),
		"b.parquet": table(x, label, col("y", f32, `[3, 4]`), col("c", text, `["u", "u"]`), col("v", arrow.ListOf(f32), `[[5], [6]]`),
			col("m", arrow.MapOf(text, f32), `[[{"key": "k", "value": 7}], []]`),
			col("s", arrow.StructOf(arrow.Field{Name: "z", Type: f32, Nullable: true}), `[{"z": 8}, {"z": 9}]`)),
	})
	in, got := load(t, files, Request{})
	wantEqual(t, in.Columns.FeatureNames(), names("x", "y", "c=u", "c is null", "v[0]", "m[k]", "s.z"))
	wantEqual(t, len(in.Columns.Ignored), 0)
	wantCells(t, got.X, 1, nan, 0, 1, nan, 0, nan /**/, 2, nan, 0, 1, nan, 0, nan /**/, 1, 3, 1, 0, 5, 7, 8 /**/, 2, 4, 1, 0, 6, 0, 9)

	wantEqual(t, keptOf(t, files, in, "y", "s"), names("[[(null) (null)] {[(null) (null)]}] [0 1]", "[[3 4] {[8 9]}] []"))
	_, got = load(t, files, Request{Features: names("s"), Where: names("y > 3"), By: names("c"), ID: "c"})
	wantCells(t, got.X, 9)

	wantEqual(t, keptOf(t, files[:1], in, "y"), names("[[(null) (null)]] [0 1]"))
}

func TestHiddenColumnsOfADeltaTableAreNoFeatures(t *testing.T) {
	x, label := col("x", f32, `[1, 2]`), col("label", i8, `[0, 1]`)
	in, _ := load(t, folder(t, map[string][]byte{
		firstCommit: commit(structOf("x", "float", "label", "byte")),
		"a.parquet": table(col("_row-id-col-1", i64, `[0, 1]`), x, label),
		"b.parquet": table(x, label),
	}), Request{})
	wantEqual(t, in.Columns.FeatureNames(), names("x"))
	wantEqual(t, len(in.Columns.Ignored), 0)
}

func TestDeltaPartitionHasTheLogsValueAndTheSchemasType(t *testing.T) {
	x, label := col("x", f32, `[1, 2]`), col("label", i8, `[0, 1]`)
	partitioned := func(kind string, k ...string) []store.File {
		return folder(t, map[string][]byte{
			firstCommit: commit(structOf("k", kind, "x", "float", "label", "byte"), k...),
			"a.parquet": table(x, label, col("k", i64, `[8, 9]`)), "b.parquet": table(x, label), "c.parquet": table(x, label),
		})
	}
	for _, c := range [][]string{ // Delta's type, ours, the value, and two spellings of it
		{"integer", "int32", "-7", "-7", "-07"},
		{"boolean", "bool", "true", "true", "true"},
		{"double", "float64", "10000000", "1.0E7", "10000000.0"},
		{"float", "float32", "1e-07", "1.0E-7", "0.0000001"},
		{"decimal(5,2)", "decimal(5, 2)", "-1.5", "-1.50", "-1.5"},
		{"date", "date32", "2024-01-31", "2024-01-31", "2024-01-31"},
		{"timestamp", "timestamp[us, tz=UTC]", "2024-01-31T09:30:00Z", "2024-01-31 09:30:00", "2024-01-31T09:30:00.000000Z"},
		{"timestamp_ntz", "timestamp[us]", "2024-01-31T09:30:00.25", "2024-01-31 09:30:00.25", "2024-01-31 09:30:00.250000"},
		{"string", "utf8", "1.0", "1.0", "1.0"},
	} {
		files := partitioned(c[0], c[3], c[4], "")
		in, _ := load(t, files, Request{Features: names("x"), Categorical: names("k")})
		wantEqual(t, in.Columns.FeatureNames(), names("x", "k="+c[2], "k is null"))
		wantEqual(t, in.Columns.Features[1].Type, c[1])
		in, got := load(t, files, Request{Where: names("k = " + c[2])})
		wantEqual(t, in.Columns.FeatureNames(), names("x"))
		wantCells(t, got.X, 1, 2, 1, 2)
		wantEqual(t, in.sources[2].pruned, true)
	}
	files := partitioned("long", "3", "4", "")
	in, got := load(t, files, Request{Features: names("k")})
	wantCells(t, got.X, 3, 3, 4, 4, nan, nan)
	wantEqual(t, keptOf(t, files, in, "k"), names("[[3 3]] []", "[[4 4]] []", "[[(null) (null)]] [0 1]"))
	_, _, err := tryLoad(t, partitioned("long", "3", "four", ""), Request{})
	wantError(t, err, finding.BadColumn, `"four"`, "int64")
}

func TestWidenedColumnsOfADeltaTable(t *testing.T) {
	x, label := col("x", f32, `[1, 2]`), col("label", i8, `[0, 1]`)
	a, b := arrow.Field{Name: "a", Type: i8}, arrow.Field{Name: "b", Type: text}
	older, newer := arrow.StructOf(a), arrow.StructOf(b, arrow.Field{Name: "a", Type: i64})
	files := folder(t, map[string][]byte{
		firstCommit: commit(structOf("x", "float", "label", "byte", "day", "timestamp_ntz", "s", structOf("b", "string", "a", "long"),
			"l", `{"type": "array"}`, "m", `{"type": "map"}`)),
		"a.parquet": table(x, label, col("day", arrow.FixedWidthTypes.Date32, `["1970-01-02", "1970-01-02"]`), col("s", older, `[{"a": 1}, {"a": 2}]`),
			col("l", arrow.ListOf(older), `[[{"a": 1}], []]`), col("m", arrow.MapOf(text, i8), `[[{"key": "k", "value": 1}], []]`)),
		"b.parquet": table(x, label, col("day", &arrow.TimestampType{Unit: arrow.Microsecond}, `["1970-01-02", "1970-01-02"]`),
			col("s", newer, `[{"a": 300, "b": "u"}, {"a": 4, "b": "v"}]`),
			col("l", arrow.ListOf(newer), `[[], [{"a": 300, "b": "u"}]]`), col("m", arrow.MapOf(text, i64), `[[], [{"key": "k", "value": 300}]]`)),
	})
	in, _ := load(t, files, Request{Features: names("x"), Categorical: names("day")})
	wantEqual(t, in.Columns.FeatureNames(), names("x", "day=1970-01-02T00:00:00"))
	wantEqual(t, keptOf(t, files, in, "day", "s", "l", "m"), names(
		`[[86400000000 86400000000] {[1 2] [(null) (null)]} [{[1] [(null)]} {[] []}] [{["k"] [1]} {[] []}]] []`,
		`[[86400000000 86400000000] {[300 4] ["u" "v"]} [{[] []} {[300] ["u"]}] [{[] []} {["k"] [300]}]] []`))
}
