package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/train"
)

// asCommand is the variable that turns the test binary into plabatch.
const asCommand = "PLABATCH_TEST_AS_COMMAND"

// textbook makes training the plain rule on the values as stored.
const textbook = " --rule classic --scale none --order cyclic --prove off "

// packageDir lets a test find its data after it has moved to another folder.
var packageDir, _ = os.Getwd()

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

// process returns plabatch as a process of its own, not yet started.
func process(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	// The race detector would otherwise hold up each exit for a second.
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runArgs runs a command that must give the exit code, and returns both of its outputs.
func runArgs(t testing.TB, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	if got := run(t.Context(), console{&out, &messages}, args); got != code {
		t.Fatalf("%s: exit code %d, want %d: %s", strings.Join(args, " "), got, code, &messages)
	}
	return out.String(), messages.String()
}

// runLine is runArgs for arguments without spaces.
func runLine(t testing.TB, code int, line string) (stdout, stderr string) {
	t.Helper()
	return runArgs(t, code, strings.Fields(line)...)
}

// says is runLine for a command whose standard error must hold some phrases.
func says(t testing.TB, code int, line string, phrases ...string) {
	t.Helper()
	_, stderr := runLine(t, code, line)
	for _, phrase := range phrases {
		if !strings.Contains(stderr, phrase) {
			t.Errorf("%s: said %q, want %q", line, stderr, phrase)
		}
	}
}

// noCode is the code of success, and of errors of the system, of locks and of foreign output files.
const noCode finding.Code = ""

// rejections are the codes of the findings that fail a gate or an audit.
var rejections = []finding.Code{
	finding.NotSeparable, finding.MinAccuracy, finding.MaxRegression,
	finding.FeaturesChanged, finding.LabelChanged, finding.DataChanged, finding.FalseClaim,
}

// fails runs a command that must give the exit code and an error with the code, and name some facts on
// standard error. For one of rejections, the error must be finding.Rejected and --json must list the finding.
func fails(t testing.TB, exit int, code finding.Code, line string, facts ...string) {
	t.Helper()
	args, want := strings.Fields(line), code
	if slices.Contains(rejections, code) {
		args, want = append(args, "--json"), finding.Rejected
	}
	var out, messages bytes.Buffer
	err := dispatch(t.Context(), console{&out, &messages}, args)
	if err != nil {
		messages.WriteString(printableLines(err.Error()))
	}
	if got := exitCode(t.Context(), err); got != exit {
		t.Fatalf("%s: exit code %d, want %d: %s", line, got, exit, &messages)
	}
	if got := finding.CodeOf(err); got != want {
		t.Errorf("%s: the code is %q, want %q: %v", line, got, want, err)
	}
	if code != want {
		var listed struct {
			Gates finding.List `json:"failed_gates"`
			False finding.List `json:"false"`
		}
		check(t, json.Unmarshal(out.Bytes(), &listed))
		found := slices.Concat(listed.Gates.First, listed.False.First)
		if !slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Code == code }) {
			t.Errorf("%s: no finding has the code %q: %v", line, code, found)
		}
	}
	for _, fact := range facts {
		if !strings.Contains(messages.String(), fact) {
			t.Errorf("%s: said %q, want %q", line, &messages, fact)
		}
	}
}

// trained returns the models of a fresh run of train with the given arguments.
func trained(t testing.TB, line string) []*modelfile.Row {
	t.Helper()
	out := filepath.Join(t.TempDir(), "models.parquet")
	runArgs(t, 0, append(strings.Fields("train "+line), "--out", out)...)
	return readModels(t, out).Models
}

// storedFile is a models file with its rows.
type storedFile struct {
	*model.File
	Models []*modelfile.Row
}

func readModels(t testing.TB, path string) storedFile {
	t.Helper()
	models, err := modelfile.Open(t.Context(), path)
	check(t, err)
	file := storedFile{File: models}
	for _, c := range models.Classifiers {
		for _, row := range modelfile.AppendRows(nil, models.Footer, c, c.Models) {
			file.Models = append(file.Models, &row)
		}
	}
	return file
}

// alterModels writes a changed copy of a models file.
func alterModels(t testing.TB, from, to string, change func(*model.File)) {
	t.Helper()
	file, err := modelfile.Find(t.Context(), from)
	check(t, err)
	models, err := modelfile.ReadAltered(t.Context(), file)
	check(t, err)
	change(models)
	var content bytes.Buffer
	check(t, modelfile.WriteFile(&content, models))
	writeFile(t, to, content.String())
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(content), 0o666))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func readTable(t testing.TB, path string) arrow.Table {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), strings.NewReader(readFile(t, path)), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	check(t, err)
	return table
}

// readColumns returns each column of a Parquet file, with its type, as text.
func readColumns(t testing.TB, path string) map[string]string {
	t.Helper()
	table, columns := readTable(t, path), map[string]string{}
	for i, field := range table.Schema().Fields() {
		columns[field.Name] = fmt.Sprint(field.Type, table.Column(i).Data().Chunks())
	}
	return columns
}

// column is a named column of test data.
type column struct {
	name   string
	values arrow.Array
}

// columnOf makes a column of a value for each row.
func columnOf[R any, T float64 | float32 | int64 | int8 | string | bool](name string, rows []R, value func(R) T) column {
	var kind arrow.DataType
	switch any(*new(T)).(type) {
	case float64:
		kind = arrow.PrimitiveTypes.Float64
	case float32:
		kind = arrow.PrimitiveTypes.Float32
	case int64:
		kind = arrow.PrimitiveTypes.Int64
	case int8:
		kind = arrow.PrimitiveTypes.Int8
	case string:
		kind = arrow.BinaryTypes.String
	case bool:
		kind = arrow.FixedWidthTypes.Boolean
	}
	builder := array.NewBuilder(memory.DefaultAllocator, kind)
	for _, row := range rows {
		builder.(interface{ Append(T) }).Append(value(row))
	}
	return column{name, builder.NewArray()}
}

// values makes a column of the given values.
func values[T float64 | float32 | int64 | int8 | string | bool](name string, rows ...T) column {
	return columnOf(name, rows, func(value T) T { return value })
}

func batchOf(columns []column) arrow.RecordBatch {
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for i, c := range columns {
		fields[i], arrays[i] = arrow.Field{Name: c.name, Type: c.values.DataType(), Nullable: true}, c.values
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

// writeTable writes columns as an Arrow stream.
func writeTable(t testing.TB, path string, columns ...column) {
	t.Helper()
	writeBatch(t, path, batchOf(columns))
}

// writeParquet writes columns as Parquet, in row groups of 64 rows.
func writeParquet(t testing.TB, path string, columns ...column) {
	t.Helper()
	var content bytes.Buffer
	batch := batchOf(columns)
	table := array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch})
	check(t, pqarrow.WriteTable(table, &content, 64, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	writeFile(t, path, content.String())
}

func writeBatch(t testing.TB, path string, batch arrow.RecordBatch) {
	t.Helper()
	var content bytes.Buffer
	w := ipc.NewWriter(&content, ipc.WithSchema(batch.Schema()))
	check(t, errors.Join(w.Write(batch), w.Close()))
	writeFile(t, path, content.String())
}

// point is a row of seeded data.
type point struct {
	id      string
	shop    int64
	x, y, z float64
	label   int64
}

// points returns rows of some shops, interleaved. Their labels are bands across a slanted line, and
// one in ten is wrong.
func points(seed uint64, rows, shops, classes int) []point {
	random := rand.New(rand.NewPCG(seed, 1))
	made := make([]point, rows)
	for i := range made {
		p := point{fmt.Sprint("row", seed, "-", i), int64(i % shops), random.Float64(), random.Float64(), random.NormFloat64(), 0}
		if p.label = int64((p.x + p.y) / 2 * float64(classes)); random.IntN(10) == 0 {
			p.label = random.Int64N(int64(classes))
		}
		made[i] = p
	}
	return made
}

// writePoints writes the columns id, shop, x, y, z and label, and then any others.
func writePoints(t testing.TB, path string, rows []point, more ...column) {
	t.Helper()
	writeTable(t, path, append([]column{
		columnOf("id", rows, func(p point) string { return p.id }),
		columnOf("shop", rows, func(p point) int64 { return p.shop }),
		columnOf("x", rows, func(p point) float64 { return p.x }),
		columnOf("y", rows, func(p point) float64 { return p.y }),
		columnOf("z", rows, func(p point) float64 { return p.z }),
		columnOf("label", rows, func(p point) int64 { return p.label }),
	}, more...)...)
}

// writeCorners writes rows of the given shops at the corners of a square. The label, of three
// classes, tells corners apart; xor, of two, is what no line can learn.
func writeCorners(t testing.TB, path string, shops ...int64) {
	t.Helper()
	var rows []point
	for corner := range int64(4) {
		for _, shop := range shops {
			rows = append(rows, point{
				id: fmt.Sprint("row\x1b", len(rows)), shop: shop, x: float64(corner % 2), y: float64(corner / 2), label: min((corner+shop)%4, 2),
			})
		}
	}
	writeTable(t, path,
		columnOf("id", rows, func(p point) string { return p.id }),
		columnOf("shop", rows, func(p point) int64 { return p.shop }),
		columnOf("x", rows, func(p point) float64 { return p.x }),
		columnOf("y", rows, func(p point) float64 { return p.y }),
		columnOf("label", rows, func(p point) int8 { return int8(p.label) }),
		columnOf("xor", rows, func(p point) bool { return p.x != p.y }))
}

// trainCorners moves to a new folder, and trains models.parquet there on shops.arrows.
func trainCorners(t testing.TB, flags string) {
	t.Helper()
	t.Chdir(t.TempDir())
	writeCorners(t, "shops.arrows", 1, 2, 10)
	runLine(t, 0, "train shops.arrows --features x,y --id id --by shop "+flags)
}

// summary is what train prints with --json.
type summary struct {
	train.Summary
	ExitCode int    `json:"exit_code"`
	Error    string `json:"error"`
	Spilled  int64  `json:"spilled_bytes"`
}

func summaryOf(t testing.TB, code int, line string) (s summary) {
	t.Helper()
	stdout, _ := runLine(t, code, line+" --json")
	check(t, json.Unmarshal([]byte(stdout), &s))
	return s
}

// sameFiles fails the test unless two models files have the same bytes.
func sameFiles(t testing.TB, got, want, doing string) {
	t.Helper()
	if readFile(t, got) == readFile(t, want) {
		return
	}
	var differing []string
	wanted := readColumns(t, want)
	for name, text := range readColumns(t, got) {
		if text != wanted[name] {
			differing = append(differing, name)
		}
	}
	t.Errorf("%s: %s differs from %s, in the footer or the columns %v", doing, got, want, differing)
}

// samePlane reports whether two planes agree to within a share of their largest number.
func samePlane(a, b dataset.Plane, share float64) bool {
	x, y := append(slices.Clone(a.W), a.Bias), append(slices.Clone(b.W), b.Bias)
	return len(x) == len(y) && floats.Distance(x, y, math.Inf(1)) <= share*floats.Norm(y, math.Inf(1))
}

// filesHere lists the current folder, hidden files included.
func filesHere(t testing.TB) string {
	t.Helper()
	names, err := filepath.Glob("*")
	check(t, err)
	return strings.Join(names, " ")
}
