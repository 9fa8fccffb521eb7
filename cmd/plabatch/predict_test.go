package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// predictRun runs a command line that must give the exit code, and returns both of its outputs.
func predictRun(t *testing.T, code int, line string) (stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	if got := run(t.Context(), console{&out, &messages}, strings.Fields(line)); got != code {
		t.Fatalf("%s: exit code %d, want %d: %s", line, got, code, &messages)
	}
	return out.String(), messages.String()
}

// predictSays is predictRun for a command whose standard error must hold some words.
func predictSays(t *testing.T, code int, line, words string) {
	t.Helper()
	if _, stderr := predictRun(t, code, line); !strings.Contains(stderr, words) {
		t.Errorf("%s: said %q, want %q", line, stderr, words)
	}
}

// predictShops writes rows of the given shops at the corners of a square. The label, of three classes,
// tells corners apart; xor, of two, is what no line can learn.
func predictShops(t *testing.T, path string, shops ...int) {
	t.Helper()
	var rows []string
	for corner := range 4 {
		for _, shop := range shops {
			x, y := corner%2, corner/2
			rows = append(rows, fmt.Sprintf(`{"id":"row\u001b%d","shop":%d,"x":%d,"y":%d,"label":%d,"xor":%t}`,
				len(rows), shop, x, y, min((corner+shop)%4, 2), x != y))
		}
	}
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.BinaryTypes.String}, {Name: "shop", Type: arrow.PrimitiveTypes.Int64},
		{Name: "x", Type: arrow.PrimitiveTypes.Float64}, {Name: "y", Type: arrow.PrimitiveTypes.Float64},
		{Name: "label", Type: arrow.PrimitiveTypes.Int8}, {Name: "xor", Type: arrow.FixedWidthTypes.Boolean},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var content bytes.Buffer
	w := ipc.NewWriter(&content, ipc.WithSchema(schema))
	if err := errors.Join(w.Write(batch), w.Close(), os.WriteFile(path, content.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
}

// predictTrained moves to a new folder, and trains models.parquet there on shops.arrows.
func predictTrained(t *testing.T, flags string) {
	t.Helper()
	t.Chdir(t.TempDir())
	predictShops(t, "shops.arrows", 1, 2, 10)
	predictRun(t, 0, "train shops.arrows --features x,y --id id --by shop "+flags)
}

func predictRead(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// predictColumns returns each column of a Parquet file, with its type, as text.
func predictColumns(t *testing.T, path string) map[string]string {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(predictRead(t, path)), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	columns := map[string]string{}
	for i, field := range table.Schema().Fields() {
		columns[field.Name] = fmt.Sprint(field.Type, table.Column(i).Data().Chunks())
	}
	return columns
}

func TestPredictGivesBackWhatWasLearnt(t *testing.T) {
	for _, flags := range []string{"", "--multiclass ovo", "--seed 1,2,3 --missing mean"} {
		predictTrained(t, "--label label,xor --basis poly2 "+flags)
		predictRun(t, 0, "predict models.parquet shops.arrows --keep label,xor --workers 3 --out out")
		got := predictColumns(t, "out")
		if len(got) != 6 || got["label_prediction"] != got["label"] || got["xor_prediction"] != got["xor"] {
			t.Errorf("%s: got %v", flags, got)
		}
	}
}

func TestPredictCountsItsNulls(t *testing.T) {
	predictTrained(t, "--label label,xor --basis poly2")
	predictShops(t, "new", 2, 3)
	stdout, stderr := predictRun(t, 0, "predict models.parquet new --out out --json")
	if !strings.Contains(stderr, "xor: null for 4 rows of an unseen group") || !strings.Contains(stdout, `"predicted":4,"rest":0,"no_model":4`) {
		t.Errorf("got %s%s", stdout, stderr)
	}
	if stdout, stderr = predictRun(t, 0, "predict models.parquet new --out out --quiet --model shop=2/label=0 --ignore-key"); stdout+stderr != "" {
		t.Errorf("--quiet printed %s%s", stdout, stderr)
	}
	if got := predictColumns(t, "out"); len(got) != 2 || got["label_prediction"] != "int8 [[(null) (null) (null) (null) 0 0 (null) (null)]]" {
		t.Errorf("got %v", got)
	}
}

func TestPredictRefusals(t *testing.T) {
	predictTrained(t, "")
	predictRun(t, 0, "predict models.parquet shops.arrows --out out")
	before := map[string][]byte{}
	for _, path := range []string{"out", "models.parquet", "shops.arrows"} {
		before[path] = predictRead(t, path)
	}
	if err := os.WriteFile("cut", before["models.parquet"][:2000], 0o666); err != nil {
		t.Fatal(err)
	}
	const usual = "predict models.parquet shops.arrows "
	predictSays(t, 2, usual, "--out")
	predictSays(t, 2, usual+"--out out --workers 0", "--workers")
	predictSays(t, 2, usual+"--out out --model shop=1/lable=0", "did you mean shop=1/label=0")
	predictSays(t, 2, usual+"--out out --model label=0 --model label=1", "pick one, or all")
	predictSays(t, 2, usual+"--out out --ignore-key", "one group")
	predictSays(t, 1, usual+"--out out --keep nothing", `"nothing"`)
	predictSays(t, 1, usual+"--out models.parquet", "not an earlier output")
	predictSays(t, 1, usual+"--out shops.arrows", "not an earlier output")
	predictSays(t, 1, "predict shops.arrows models.parquet --out out", "not a models file")
	predictSays(t, 1, "predict cut shops.arrows --out out", `"cut"`)
	for path, content := range before {
		if !bytes.Equal(predictRead(t, path), content) {
			t.Errorf("%s changed", path)
		}
	}
}
