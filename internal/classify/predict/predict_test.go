package predict

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

var (
	null  = dataset.Value{Null: true}
	yesNo = feature.Column{Name: "y", Type: "utf8", Values: []string{"no", "yes"}}
)

// write makes an Arrow stream of the columns k and x, from JSON rows.
func write(t testing.TB, path string, rows ...string) string {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "k", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, {Name: "x", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var content bytes.Buffer
	w := ipc.NewWriter(&content, ipc.WithSchema(schema))
	if err := errors.Join(w.Write(batch), w.Close(), os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

// thresholds returns a model for each key 0, 1, ... of k, whose score is x - k.
func thresholds(label feature.Column, keys int) *model.File {
	f := &model.File{Footer: &model.Footer{Settings: model.DefaultSettings(perceptron.Classic), Columns: feature.Columns{
		Features: []feature.Column{{Name: "x", Type: "float64"}}, Labels: []feature.Column{label}, By: []feature.Column{{Name: "k", Type: "int64"}},
	}}}
	for k := range keys {
		c := f.NewClassifier(model.Group{File: null, Key: []dataset.Value{{Text: strconv.Itoa(k)}}}, 0)
		c.Models = []*model.Model{{Name: c.Name + "=yes", Task: model.Task{Positive: 1}, Plane: dataset.Plane{W: []float64{1}, Bias: -float64(k)}}}
		f.Classifiers = append(f.Classifiers, &c)
	}
	return f
}

type testJob struct {
	models *model.File
	files  []store.File
	Options
}

func job(t testing.TB, f *model.File, patterns []string, inputs ...string) *testJob {
	t.Helper()
	files, err := store.List(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return &testJob{f, files, Options{Patterns: patterns, Want: classify.Want{Scores: true}}}
}

func run(ctx context.Context, pool *work.Pool, j *testJob, to Output) (*Summary, error) {
	p, err := New(j.models, j.Options)
	if err != nil {
		return nil, err
	}
	return p.Run(ctx, pool, j.files, to)
}

// predicted runs a job, and returns the output's columns.
func predicted(t *testing.T, pool *work.Pool, j *testJob, keep ...string) (columns []arrow.Array, summary *Summary) {
	t.Helper()
	var out bytes.Buffer
	summary, err := run(t.Context(), pool, j, Output{Parquet: &out, Keep: keep})
	if err != nil {
		t.Fatal(err)
	}
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(out.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	for i := range int(table.NumCols()) {
		column := table.Column(i)
		whole, err := array.Concatenate(append(column.Data().Chunks(), array.MakeArrayOfNull(memory.DefaultAllocator, column.DataType(), 0)), memory.DefaultAllocator)
		if err != nil {
			t.Fatal(err)
		}
		columns = append(columns, whole)
	}
	return columns, summary
}

func expect(t *testing.T, j *testJob, want string, tally Counts) {
	t.Helper()
	columns, summary := predicted(t, nil, j)
	tally.Label, tally.Positive = "y", &j.models.Columns.Labels[0].Values[1]
	if got := fmt.Sprint(columns); got != want || !reflect.DeepEqual(summary.Labels[0], tally) {
		t.Errorf("got %s, %+v; want %s, %+v", got, summary.Labels[0], want, tally)
	}
}

func TestRowsKeepTheirOrderAcrossFilesAndRowGroups(t *testing.T) {
	const perFile, keys = groupRows*3/4 + 1, 50
	folder := t.TempDir()
	keyOf := func(row int) int { return row * row % (keys + 3) }
	for file := range 3 {
		rows := make([]string, perFile)
		for i := range rows {
			row := file*perFile + i
			rows[i] = fmt.Sprintf(`{"k":%d,"x":%d}`, keyOf(row), row%61)
		}
		write(t, filepath.Join(folder, strconv.Itoa(file)), rows...)
	}
	j := job(t, thresholds(yesNo, keys), nil, folder)
	for _, workers := range []int{1, 4} {
		columns, summary := predicted(t, work.NewPool(workers), j, "x")
		x, classes, scores := columns[0].(*array.Float64), columns[1].(*array.String), columns[2].(*array.Float64)
		if tally := summary.Labels[0]; x.Len() != 3*perFile || tally.NoModel != int64(scores.NullN()) || tally.Predicted+tally.NoModel != summary.Rows {
			t.Fatalf("%d rows, %+v", x.Len(), summary)
		}
		for row := range x.Len() {
			score, seen := float64(row%61-keyOf(row)), keyOf(row) < keys
			if x.Value(row) != float64(row%61) || classes.IsValid(row) != seen || scores.IsValid(row) != seen ||
				seen && (scores.Value(row) != score || (classes.Value(row) == "yes") != (score >= 0)) {
				t.Fatalf("row %d is %s, %s, %s", row, x.ValueStr(row), classes.ValueStr(row), scores.ValueStr(row))
			}
		}
	}
}

func TestMissingValuesAndNulls(t *testing.T) {
	data := write(t, filepath.Join(t.TempDir(), "data"),
		`{"k":7}`, `{"k":0,"x":0}`, `{"k":1}`, `{"k":0,"x":"-Inf"}`, `{"x":1}`, `{"k":2,"x":1}`, `{"k":1,"x":1e200}`)
	f := thresholds(yesNo, 3)
	f.Models()[2].Fail("it overflowed")
	f.Settings.Missing = model.MissingError
	if _, err := run(t.Context(), nil, job(t, f, nil, data), Output{Parquet: io.Discard}); err == nil || !strings.Contains(err.Error(), `row 2: column "x"`) {
		t.Errorf("--missing error gave %v", err)
	}

	f.Settings.Missing = model.MissingDrop
	expect(t, job(t, f, nil, data), `[[(null) "yes" (null) (null) (null) (null) "yes"] [(null) 0 (null) (null) (null) (null) 1e+200]]`,
		Counts{Predicted: 2, NoModel: 2, Failed: 1, Missing: 2})

	f.Settings.Missing, f.Settings.Basis = model.MissingMean, feature.Poly2
	for i, fill := range []float64{3, -1} {
		f.Classifiers[i].Transform = feature.Transform{Expansion: f.Expansion(), Fill: []float64{fill}}
		f.Models()[i].W = []float64{1, 1}
	}
	f.Models()[1].Negative = dataset.Rest
	expect(t, job(t, f, nil, data), `[[(null) "yes" (null) "yes" (null) (null) (null)] [(null) 0 -1 12 (null) (null) (null)]]`,
		Counts{Predicted: 2, Rest: 1, NoModel: 2, Failed: 1, Overflow: 1})
}

func TestLabelsKeepTheirType(t *testing.T) {
	data := write(t, filepath.Join(t.TempDir(), "data"), `{"k":0,"x":1}`, `{"k":5,"x":1}`, `{"k":0,"x":-1}`)
	unseen := write(t, filepath.Join(t.TempDir(), "data"), `{"k":5,"x":1}`)
	for kind, classes := range map[string]string{
		"int8": "-128 127", "int16": "-300 1", "int32": "-1 70000", "int64": "-9223372036854775808 1", "uint8": "0 255", "uint32": "0 4294967295",
		"uint64": "0 18446744073709551615", "bool": "false true", "float16": "0 0.5", "float32": "0 0.5", "float64": "0 0.1", "utf8": " é",
		"binary": `\x00 a`, "date32": "1969-12-31 2020-01-01", "decimal(9, 2)": "-1.5 2", "timestamp[ms, tz=UTC]": "2020-01-01T00:00:00Z 2021-01-01T00:00:00Z",
	} {
		label := feature.Column{Name: "y", Type: kind, Values: strings.Split(classes, " ")}
		want, err := ingest.Values(label)
		if err != nil {
			t.Fatal(err)
		}
		columns, _ := predicted(t, nil, job(t, thresholds(label, 1), nil, data))
		if got := columns[0]; !array.SliceEqual(got, 0, 1, want, 1, 2) || !got.IsNull(1) || !array.SliceEqual(got, 2, 3, want, 0, 1) {
			t.Errorf("%s: got %v of type %s", kind, got, got.DataType())
		}
		if columns, _ = predicted(t, nil, job(t, thresholds(label, 1), nil, unseen)); columns[0].NullN() != 1 {
			t.Errorf("%s: got %v for an unseen group", kind, columns[0])
		}
	}
}

func TestDurationsAreWrittenAsCounts(t *testing.T) {
	label := feature.Column{Name: "y", Type: "duration[ms]", Values: []string{"1s", "2.5s"}}
	data := write(t, filepath.Join(t.TempDir(), "data"), `{"k":0,"x":1}`, `{"k":5,"x":1}`)
	expect(t, job(t, thresholds(label, 1), nil, data), "[[2500 (null)] [1 (null)]]", Counts{Predicted: 1, NoModel: 1})
}

func TestEmptyInputGivesEmptyColumns(t *testing.T) {
	expect(t, job(t, thresholds(yesNo, 1), nil, write(t, filepath.Join(t.TempDir(), "data"))), "[[] []]", Counts{})
}

func TestPickedGroupKeepsToItsRowsUnlessTold(t *testing.T) {
	data, f := write(t, filepath.Join(t.TempDir(), "data"), `{"k":0,"x":0}`, `{"k":1,"x":3}`), thresholds(yesNo, 2)
	j := job(t, f, []string{"k=1"}, data)
	expect(t, j, `[[(null) "yes"] [(null) 2]]`, Counts{Predicted: 1, NoModel: 1})
	j.IgnoreKey = true
	expect(t, j, `[["no" "yes"] [-1 2]]`, Counts{Predicted: 2})

	j = job(t, f, nil, data)
	j.IgnoreKey = true
	if _, err := run(t.Context(), nil, j, Output{Parquet: io.Discard}); !errors.Is(err, ErrChoice) {
		t.Errorf("two groups gave %v", err)
	}
}

func TestFilesAreMatchedByName(t *testing.T) {
	t.Chdir(t.TempDir())
	trained := []string{"a", "north/a", "north/b", "south/b", "west/c"}
	f := thresholds(yesNo, len(trained))
	f.Settings.PerFile, f.Columns.By = true, nil
	for i, c := range f.Classifiers {
		c.File, c.Key, f.Inputs = dataset.Value{Text: trained[i]}, nil, append(f.Inputs, model.Input{Name: trained[i]})
		c.Name = f.ClassifierName(c.Group, "y")
		c.Models[0].Name = c.Name + "=yes"
	}
	for _, name := range append(slices.Clone(trained), "west/a", "../b", "../c") {
		write(t, filepath.Join("data", name), `{"x":0}`)
	}
	// The score is minus the place of the file whose model was used.
	for _, c := range []struct{ inputs, patterns, want string }{
		{"data", "", "[0 -1 -2 -3 (null) -4]"},
		{"data/north/a data/south/b", "", "[-1 -3]"},
		{"data/south", "", "[-3]"},
		{"c", "", "[-4]"},
		{"b", "", ""},
		{"b data/a", "south/b", "[-3 -3]"},
		{"data", "north", "[(null) -1 -2 (null) (null) (null)]"},
		{"c", "north", ""},
	} {
		j := job(t, f, strings.Fields(c.patterns), strings.Fields(c.inputs)...)
		if c.want == "" {
			if _, err := run(t.Context(), nil, j, Output{Parquet: io.Discard}); !errors.Is(err, ErrChoice) {
				t.Errorf("%+v: got %v", c, err)
			}
		} else if columns, _ := predicted(t, nil, j); columns[1].String() != c.want {
			t.Errorf("%+v: got %v", c, columns[1])
		}
	}
}

func BenchmarkMixedGroups(b *testing.B) {
	const keys = 20_000
	rows := make([]string, 1<<18)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"k":%d,"x":%d}`, i*7919%keys, i%keys)
	}
	j := job(b, thresholds(yesNo, keys), nil, write(b, filepath.Join(b.TempDir(), "data"), rows...))
	for b.Loop() {
		if _, err := run(b.Context(), nil, j, Output{Parquet: io.Discard}); err != nil {
			b.Fatal(err)
		}
	}
}
