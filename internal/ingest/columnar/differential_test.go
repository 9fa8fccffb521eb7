package columnar

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/ingest/scalar"
	"plabatch/internal/short"
)

var seeds = flag.Int("seeds", 27, "files to compare with Arrow's readers")

// arrowsReading returns each column as Arrow's own readers have it, with a JSON value for each row.
func arrowsReading(t *testing.T, content []byte) map[string][]any {
	var table arrow.Table
	if bytes.HasPrefix(content, []byte(parquetMagic)) {
		table = must(pqarrow.ReadTable(t.Context(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	} else {
		reader := must(ipc.NewReader(bytes.NewReader(bytes.TrimPrefix(content, []byte(arrowMagic+"\x00\x00")))))
		var batches []arrow.RecordBatch
		for reader.Next() {
			reader.RecordBatch().Retain()
			batches = append(batches, reader.RecordBatch())
		}
		check(reader.Err())
		table = array.NewTableFromRecords(reader.Schema(), batches)
	}
	columns := map[string][]any{}
	var add func(name string, rows []any, t arrow.DataType)
	add = func(name string, rows []any, t arrow.DataType) {
		columns[name] = append(columns[name], rows...)
		if parent, ok := t.(*arrow.StructType); ok {
			for _, member := range parent.Fields() {
				values := make([]any, len(rows))
				for i, row := range rows {
					object, _ := row.(map[string]any)
					values[i] = object[member.Name]
				}
				add(name+"."+member.Name, values, member.Type)
			}
		}
	}
	for i, field := range table.Schema().Fields() {
		for _, chunk := range table.Column(i).Data().Chunks() {
			add(field.Name, rowsOf(chunk), field.Type)
		}
	}
	return columns
}

func rowsOf(a arrow.Array) (rows []any) {
	decoder := json.NewDecoder(bytes.NewReader(must(a.MarshalJSON())))
	decoder.UseNumber()
	check(decoder.Decode(&rows))
	return rows
}

// slotsOf returns a JSON value for each slot of a block.
func slotsOf(b *Block, t scalar.Type) []any {
	values, builder, next := &b.Values, t.NewBuilder(b.Slots), 0
	if b.Dictionary != nil {
		values = new(scalar.Values)
		b.Dictionary.Gather(b.Indices, values)
	}
	for slot := range b.Slots {
		if t.Kind == scalar.Null || b.States != nil && b.States[slot] != Present {
			builder.AppendNull()
		} else {
			check(builder.AppendValues(t, values, next, next+1))
			next++
		}
	}
	return rowsOf(must(builder.Array()))
}

// numberOf returns the number that a JSON value of a type stands for.
func numberOf(value any, t scalar.Type) float64 {
	text := fmt.Sprint(value)
	if x, ok := map[string]float64{"<nil>": math.NaN(), "false": 0, "true": 1}[text]; ok {
		return x
	}
	if t.Kind == scalar.Float {
		return must(strconv.ParseFloat(text, max(32, t.Bits)))
	}
	return must(strconv.ParseFloat(text, 64))
}

func wantRows(t *testing.T, how string, f Field, got, want []any) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s gives %d rows of %s, and Arrow %d", how, len(got), f.Arrow, len(want))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("%s gives %v for row %d of %s, and Arrow %v", how, got[i], i, f.Arrow, want[i])
		}
	}
}

func compareArrays(t *testing.T, random *rand.Rand, r *Reader, part, field int, want []any) {
	arrays, f := must(r.Arrays(part, field)), r.file.Fields[field]
	defer arrays.Close()
	var got []any
	for len(got) < len(want) {
		a := must(arrays.Next(1+random.IntN(len(want)-len(got)), f.Arrow))
		check(array.ValidateFull(a))
		got = append(got, rowsOf(a)...)
	}
	wantRows(t, "Arrays", f, got, want)
}

func compareScalars(t *testing.T, random *rand.Rand, r *Reader, part, field int, want []any) {
	f, first := r.file.Fields[field], random.IntN(len(want))
	cursor := must(r.Cursor(part, field, first))
	defer cursor.Close()
	var got []any
	for b := must(cursor.Next(1)); b.Slots > 0; b = must(cursor.Next(1 + random.IntN(200))) {
		got = append(got, slotsOf(b, f.Type)...)
	}
	if wantRows(t, "a cursor", f, got, want[first:]); !f.Type.Numeric() {
		return
	}
	numbers, all := Numbers[float64]{Cursor: must(r.Cursor(part, field, 0)), Type: f.Type}, make([]float64, len(want))
	defer numbers.Close()
	must(numbers.Read(all))
	for i, x := range all {
		if y := numberOf(want[i], f.Type); fmt.Sprint(x) != fmt.Sprint(y) {
			t.Fatalf("row %d of %s is the number %v, and %v to Arrow", i, f.Arrow, x, y)
		}
	}
}

// entryRows reads lists as JSON arrays, and the entries of maps and vectors as texts.
func entryRows(r *Reader, part, field int, keys scalar.Type) (rows []any) {
	entries := must(r.Entries(part, field))
	defer entries.Close()
	for b := must(entries.Next()); b.Slots > 0; b = must(entries.Next()) {
		for slot, value := range slotsOf(&b.Block, keys) {
			if _, starts := slices.BinarySearch(b.Starts, int32(slot)); starts {
				rows = append(rows, []any{})
			}
			if b.Numbers != nil {
				value = fmt.Sprint(value, "=", b.Numbers[slot])
			}
			if last := &rows[len(rows)-1]; b.States == nil || b.States[slot] <= Null {
				*last = append((*last).([]any), value)
			} else if b.States[slot] == NullList {
				*last = nil
			}
		}
	}
	return rows
}

func compareMaps(t *testing.T, r *Reader, part, field int, want []any) {
	f, texts := r.file.Fields[field], slices.Clone(want)
	for i, row := range want {
		if pairs, ok := row.([]any); ok {
			entries := make([]any, len(pairs))
			for k, pair := range pairs {
				entries[k] = fmt.Sprint(pair.(map[string]any)["key"], "=", numberOf(pair.(map[string]any)["value"], f.Type))
			}
			texts[i] = entries
		}
	}
	wantRows(t, "Entries", f, entryRows(r, part, field, f.Key), texts)
}

func TestAgreesWithArrowsReaders(t *testing.T) {
	for seed := range uint64(short.Cut(*seeds, 9)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := generator{Rand: rand.New(rand.NewPCG(seed, 1)), ipc: seed%3 == 0, nulls: []float64{0, 0.02, 0.4}[seed/3%3], rows: 100}
			content := g.file(seed < 2)
			compareFile(t, g.Rand, readerOf(t, content), arrowsReading(t, content))
		})
	}
}

// Slices start within a byte of their bitmaps, and leave their children whole.
func TestReadsSlicesOfRecordsInMemory(t *testing.T) {
	for seed := range uint64(short.Cut(*seeds, 9)) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), ipc: true, nulls: []float64{0, 0.02, 0.4}[seed%3], rows: 100}
		content := g.file(seed < 2)
		reader := must(ipc.NewReader(bytes.NewReader(bytes.TrimPrefix(content, []byte(arrowMagic+"\x00\x00")))))
		var batches []arrow.RecordBatch
		for reader.Next() {
			whole := reader.RecordBatch()
			middle := g.Int64N(whole.NumRows() + 1)
			batches = append(batches, whole.NewSlice(0, middle), whole.NewSlice(middle, whole.NumRows()))
		}
		f := must(new(Catalogue).Records(reader.Schema(), batches))
		compareFile(t, g.Rand, f.Reader(nil, false), arrowsReading(t, content))
		if _, err := new(Catalogue).Records(arrow.NewSchema(nil, nil), batches); err == nil {
			t.Error("batches of another schema were accepted")
		}
	}
}

func compareFile(t *testing.T, random *rand.Rand, r *Reader, want map[string][]any) {
	if len(r.file.Fields) != len(want) {
		t.Fatalf("there are %d fields, and %d to Arrow", len(r.file.Fields), len(want))
	}
	for part, at := range r.file.Parts {
		for field, f := range r.file.Fields {
			rows := want[f.Name][at.First:][:at.Rows]
			switch compareArrays(t, random, r, part, field, rows); f.Shape {
			case Scalar:
				compareScalars(t, random, r, part, field, rows)
			case List:
				wantRows(t, "Entries", f, entryRows(r, part, field, f.Type), rows)
			case Map:
				compareMaps(t, r, part, field, rows)
			}
		}
	}
}
