package ingest

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"go.uber.org/goleak"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	pool = work.NewPool(3)
	nan  = math.NaN()

	i8, i64  = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64
	f32, f64 = arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	text     = arrow.BinaryTypes.String
)

// dirty is an allocator whose memory is not clear.
type dirty struct{}

func (dirty) Alloc(size int) ([]byte, error) {
	raw, err := dataset.Heap{}.Alloc(size)
	copy(raw, bytes.Repeat([]byte{0xa5}, size))
	return raw, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

type column struct {
	name   string
	values arrow.Array
}

func col(name string, t arrow.DataType, json string) column {
	values, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(json))
	return column{name, must(values, err)}
}

func record(columns ...column) arrow.RecordBatch {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range columns {
		fields, arrays = append(fields, arrow.Field{Name: c.name, Type: c.values.DataType(), Nullable: true}), append(arrays, c.values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1)
}

// format writes batches as a file.
type format func(batches ...arrow.RecordBatch) []byte

func asParquet(options ...parquet.WriterProperty) format {
	return func(batches ...arrow.RecordBatch) []byte {
		var out bytes.Buffer
		w := must(pqarrow.NewFileWriter(batches[0].Schema(), &out, parquet.NewWriterProperties(options...), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
		for _, batch := range batches {
			check(w.Write(batch))
		}
		check(w.Close())
		return out.Bytes()
	}
}

func asStream(options ...ipc.Option) format {
	return func(batches ...arrow.RecordBatch) []byte {
		var out bytes.Buffer
		w := ipc.NewWriter(&out, append(options, ipc.WithSchema(batches[0].Schema()))...)
		for _, batch := range batches {
			check(w.Write(batch))
		}
		check(w.Close())
		return out.Bytes()
	}
}

func asFeather(options ...ipc.Option) format {
	return func(batches ...arrow.RecordBatch) []byte {
		var out bytes.Buffer
		w := must(ipc.NewFileWriter(&out, append(options, ipc.WithSchema(batches[0].Schema()))...))
		for _, batch := range batches {
			check(w.Write(batch))
		}
		check(w.Close())
		return out.Bytes()
	}
}

var bothFormats = map[string]format{"parquet": asParquet(), "arrow": asStream()}

func table(columns ...column) []byte { return asParquet()(record(columns...)) }

// folder writes files and lists them.
func folder(t testing.TB, contents map[string][]byte) []store.File {
	root := t.TempDir()
	for name, content := range contents {
		path := filepath.Join(root, name)
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, content, 0o600))
	}
	return must(store.List(t.Context(), []string{root}))
}

func single(t testing.TB, content []byte) []store.File {
	return folder(t, map[string][]byte{"data.parquet": content})
}

func tryLoad(t testing.TB, files []store.File, r Request) (*Input, *dataset.Table, error) {
	in, err := InferSchema(t.Context(), pool, dirty{}, files, r)
	if err != nil {
		return nil, nil, err
	}
	loaded, err := in.Load(t.Context(), pool, dirty{})
	return in, loaded, err
}

func load(t *testing.T, files []store.File, r Request) (*Input, *dataset.Table) {
	t.Helper()
	in, loaded, err := tryLoad(t, files, r)
	if err != nil {
		t.Fatal(err)
	}
	return in, loaded
}

func cellsOf(x dataset.Matrix) (cells []float64) {
	buffer := make([]float64, x.Width)
	for i := range x.Rows {
		cells = append(cells, x.Row(i, buffer)...)
	}
	return cells
}

func wantCells(t *testing.T, x dataset.Matrix, want ...float64) {
	t.Helper()
	got := cellsOf(x)
	if len(got) != len(want) {
		t.Fatalf("got %d cells, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] && (!math.IsNaN(got[i]) || !math.IsNaN(want[i])) {
			t.Fatalf("row %d, feature %d: got %v, want %v", i/x.Width, i%x.Width, got[i], want[i])
		}
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// wantError checks the code of an error, and the facts that it must name.
func wantError(t *testing.T, err error, code finding.Code, facts ...string) {
	t.Helper()
	if err == nil || finding.CodeOf(err) != code || slices.ContainsFunc(facts, func(fact string) bool { return !strings.Contains(err.Error(), fact) }) {
		t.Errorf("got the error %v with the code %q, want %q with %q", err, finding.CodeOf(err), code, facts)
	}
}

// failure is the code of an expected error, and a fact that it must name.
type failure struct {
	code finding.Code
	fact string
}

func keysOf(groups dataset.Groups) (keys []string) {
	for i := range groups.Len() {
		keys = append(keys, keyText(groups.At(i).Key))
	}
	return keys
}

func keyText(key []dataset.Value) string {
	var parts []string
	for _, value := range key {
		if value.Null {
			value.Text = "∅"
		}
		parts = append(parts, value.Text)
	}
	return strings.Join(parts, "|")
}
