package columnar

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

var (
	i8, i32 = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int32
	f64     = arrow.PrimitiveTypes.Float64
)

func member(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// bothFormats writes JSON rows as Parquet and as an Arrow stream.
func bothFormats(rows string, metadata map[string]string, fields ...arrow.Field) [][]byte {
	pairs := arrow.MetadataFrom(metadata)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, &pairs), strings.NewReader(rows))
	check(err)
	return [][]byte{asParquet([]arrow.RecordBatch{batch}), asStream([]arrow.RecordBatch{batch})}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// describe spells each field's name and type, and what is special about it.
func describe(r *Reader) (fields []string) {
	for _, f := range r.file.Fields {
		text := fmt.Sprint(f.Name, " ", []string{"nested", "", "list ", "Spark ", "map ", "struct"}[f.Shape])
		if f.Shape != Nested && f.Shape != Struct {
			text += f.Type.String()
		}
		if f.ClassLabel {
			text += ", a class label"
		}
		if note := f.Temporal + f.Unreadable; note != "" {
			text += ", " + note
		}
		fields = append(fields, text)
	}
	return fields
}

func TestStructsAndWrappedLists(t *testing.T) {
	wrapped := arrow.StructOf(member("list", arrow.ListOf(arrow.StructOf(member("element", f64)))))
	for _, content := range bothFormats(`[
		{"user": {"age": 1, "home": {"size": 2}}, "user.age": 7, "v": {"list": [{"element": 1}, {"element": null}, null]}},
		{"v": {"list": []}}, {"v": {"list": null}}, {}]`, nil,
		member("user", arrow.StructOf(member("age", i8), member("home", arrow.StructOf(member("size", i32))))), member("user.age", f64), member("v", wrapped)) {
		r := readerOf(t, content)
		wantEqual(t, describe(r), []string{"user struct", "user.home struct", "user.home.size int32", "user.age float64", "v list float64"})
		wantEqual(t, fmt.Sprint(entryRows(r, 0, 4, r.file.Fields[4].Type)), "[[1 <nil> <nil>] [] <nil> <nil>]")
	}
}

func TestSparkVectorsStaySparse(t *testing.T) {
	vector := arrow.StructOf(member("type", i8), member("size", i32), member("indices", arrow.ListOf(i32)), member("values", arrow.ListOf(f64)))
	for _, content := range bothFormats(`[{}, {"v": {"type": 0, "size": 2000000000, "indices": [2, 1999999999], "values": [5, 6]}},
		{"v": {"type": 1, "values": [1, 0, 3]}}, {"v": {"type": 0, "size": 4, "indices": [], "values": []}}]`, nil, member("v", vector)) {
		r := readerOf(t, content)
		wantEqual(t, must(r.Length(0, nil)), 2e9)
		wantEqual(t, must(r.Length(0, []bool{true, false, true, true})), 3)
		vectors := must(OpenStoredVectors[float64](r, 0, 0))
		var rows []string
		for v := must(vectors.Next()); v != nil; v = must(vectors.Next()) {
			row := fmt.Sprint(v.Null, v.Length)
			for i, x := range v.Values {
				row += fmt.Sprint(" ", v.Index(i), "=", x)
			}
			rows = append(rows, row)
		}
		wantEqual(t, rows, []string{"true 0", "false 2000000000 2=5 1999999999=6", "false 3 0=1 1=0 2=3", "false 4"})
		vectors.Close()
	}
}

func TestWhatWritersSayOfColumns(t *testing.T) {
	for _, content := range bothFormats(`[{}]`, map[string]string{
		"huggingface": `{"info": {"features": {"old": [{}], "x": {"_type": "Value"}, "label": {"names": ["a"], "_type": "ClassLabel"}}}}`,
		"org.apache.spark.sql.parquet.row.metadata": `{"type": "struct", "fields": [{"name": "x", "type": "integer"},
			{"name": "age", "type": "interval year to month"},
			{"name": "s", "type": {"type": "struct", "fields": [{"name": "waits", "type": {"type": "array", "elementType": "interval day"}}]}}]}`,
	}, member("x", i32), member("label", i8), member("age", i32), member("s", arrow.StructOf(member("waits", arrow.ListOf(i32))))) {
		wantEqual(t, describe(readerOf(t, content)),
			[]string{"x int32", "label int8, a class label", "age int32, a Spark interval", "s struct", "s.waits list int32, a Spark interval"})
	}
}

func TestDeepNestingSparesTheOtherColumns(t *testing.T) {
	deep := i8
	for range maxDepth + 1 {
		deep = arrow.ListOf(deep)
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{member("deep", deep), member("x", f64)}, nil), strings.NewReader(`[{"x": 2.5}]`))
	check(err)
	r := readerOf(t, asParquet([]arrow.RecordBatch{batch}))
	wantEqual(t, describe(r), []string{"deep nested, " + tooDeep, "x float64"})
	wantEqual(t, numbersOf(r, 1), []float64{2.5})
}

func numbersOf(r *Reader, field int) []float64 {
	numbers, values := Numbers[float64]{Cursor: must(r.Cursor(0, field, 0)), Type: r.file.Fields[field].Type}, make([]float64, r.file.Rows)
	defer numbers.Close()
	must(numbers.Read(values))
	return values
}

func TestMapWithOptionalKeysSparesTheOtherColumns(t *testing.T) {
	optional, leaf := parquet.Repetitions.Optional, schema.NewInt32Node
	pair := must(schema.NewGroupNode("key_value", parquet.Repetitions.Repeated, schema.FieldList{leaf("key", optional, -1), leaf("value", optional, -1)}, -1))
	odd := must(schema.NewGroupNodeLogical("odd", optional, schema.FieldList{pair}, schema.MapLogicalType{}, -1))
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, must(schema.NewGroupNode("", parquet.Repetitions.Required, schema.FieldList{odd, leaf("x", optional, -1)}, -1)))
	group := must(w.AppendRowGroupChecked())
	for _, level := range []int16{0, 0, 1} {
		must(must(group.NextColumn()).(*file.Int32ColumnChunkWriter).WriteBatch([]int32{7}, []int16{level}, []int16{0}))
	}
	check(w.Close())
	r := readerOf(t, out.Bytes())
	wantEqual(t, describe(r), []string{"odd nested, its type is not supported: MAP keys must be required", "x int32"})
	wantEqual(t, numbersOf(r, 1), []float64{7})
}

func TestTypesOfOtherWriters(t *testing.T) {
	common := []string{"x float64", "label int64"}
	for name, want := range map[string][]string{
		"pandas.parquet": append(common, "month int64, a pandas period", "wait int64, a duration"),
		"pandas.feather": append(common, "month int64, a pandas period", "wait duration[s]", "bin nested"),
		"bool8.parquet":  append(common, "bare bool", "tagged bool"),
		"int128.arrow":   append([]string{"odd nested, integers of 128 bits are not supported", "words list utf8", "wait duration[us]"}, common...),
		"int128.parquet": append([]string{"odd fixed_size_binary[16]", "words list large_utf8", "wait int64, a duration"}, common...),
	} {
		r := readerOf(t, must(os.ReadFile("../testdata/types/"+name)))
		if wantEqual(t, describe(r), want); name == "bool8.parquet" {
			wantEqual(t, [][]float64{numbersOf(r, 2), numbersOf(r, 3)}, [][]float64{{0, 1, 1}, {0, 1, 1}})
		}
	}
}
