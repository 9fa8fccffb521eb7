package ingest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
)

var sparkVector = arrow.StructOf(
	arrow.Field{Name: "type", Type: i8, Nullable: true}, arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	arrow.Field{Name: "indices", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true}, arrow.Field{Name: "values", Type: arrow.ListOf(f64), Nullable: true})

// nonZeros returns a row's values by the features' names, and checks the form of its sparse part.
func nonZeros(t *testing.T, columns *feature.Columns, x *dataset.Matrix, row int) map[string]float64 {
	found := map[string]float64{}
	for j, value := range x.Row(row, make([]float64, x.Width)) {
		if value != 0 {
			found[columns.FeatureName(j)] = value
		}
	}
	rowOf, values := x.Sparse.Row(row)
	for i, index := range rowOf {
		if i > 0 && index <= rowOf[i-1] {
			t.Fatalf("the columns %v do not ascend", rowOf)
		}
		if found[columns.FeatureName(x.Width+int(index))] = 1; values != nil {
			found[columns.FeatureName(x.Width+int(index))] = values[i]
		}
	}
	return found
}

// wideRows returns rows of every kind of column that can be sparse, and each one's non-zero features.
func wideRows(random *rand.Rand, first, n int) (arrow.RecordBatch, []map[string]float64) {
	columns, want := map[string][]any{}, []map[string]float64{}
	for i := range n {
		row := map[string]float64{"x": float64(first + i + 1)}
		var level, words, pairs any
		if row["c is null"] = 1; random.IntN(9) > 0 {
			delete(row, "c is null")
			level = random.IntN(100)
			row[fmt.Sprint("c=", level)] = 1
		}
		if length := random.IntN(12); length > 0 {
			if i == 7 {
				length = 5000 // longer than a block
			}
			list := []any{}
			for range length - 1 {
				word := strings.Repeat(strconv.Itoa(random.IntN(120)), 1+3*random.IntN(2))
				list, row["words="+word] = append(list, word), 1
			}
			if i%50 == 0 {
				list = append(list, nil)
			}
			words = list
		}
		if length := random.IntN(5); length > 0 {
			list := []map[string]any{}
			for range length - 1 {
				key, value := random.IntN(40), float64(random.IntN(5))/2
				list, row[fmt.Sprintf("m[%d]", key)] = append(list, map[string]any{"key": key, "value": value}), value
			}
			pairs = list
		}
		indices, values := []int{}, []float64{}
		for at := random.IntN(120); at < 100; at += 1 + random.IntN(60) {
			indices, values, row[fmt.Sprintf("v[%d]", at)] = append(indices, at), append(values, -0.25), -0.25
		}
		for name, value := range map[string]any{
			"x": first + i + 1, "c": level, "words": words, "m": pairs, "k": random.IntN(7), "label": i % 2,
			"v": map[string]any{"type": 0, "size": 100, "indices": indices, "values": values},
		} {
			columns[name] = append(columns[name], value)
		}
		maps.DeleteFunc(row, func(_ string, value float64) bool { return value == 0 })
		want = append(want, row)
	}
	of := func(name string, t arrow.DataType) column {
		return col(name, t, string(must(json.Marshal(columns[name]))))
	}
	return record(of("words", arrow.ListOf(text)), of("c", i64), of("m", arrow.MapOf(i64, f32)), of("x", f64), of("v", sparkVector), of("k", i8), of("label", i8)), want
}

func TestSparseAndDenseRowsHoldTheSameValues(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 7))
	long, want := wideRows(random, 0, entryRows+60)
	short, more := wideRows(random, len(want), 100)
	last, most := wideRows(random, len(want)+len(more), 100)
	want = slices.Concat(want, more, most)
	files := folder(t, map[string][]byte{"a": asParquet(parquet.WithDictionaryPageSizeLimit(200))(long, short), "b": asFeather()(last)})
	check := func(columns *feature.Columns, x *dataset.Matrix, position func(row int) int64) int {
		for row := range x.Rows {
			if got := nonZeros(t, columns, x, row); !maps.Equal(got, want[position(row)]) {
				t.Fatalf("row %d: got %v, want %v", position(row), got, want[position(row)])
			}
		}
		return x.Rows
	}

	for _, r := range []Request{{Sparse: true}, {By: names("k")}, {Sparse: true, By: names("k"), Where: names("k != 3")}, {Sparse: true, PerFile: true}} {
		r.Categorical, r.Exclude = names("words", "c"), names("k")
		inferred := must(InferSchema(t.Context(), pool, dirty{}, files, r))
		columns := &inferred.Columns
		var order []string
		for _, column := range columns.Features {
			order = append(order, column.Name)
			wantEqual(t, column.Sparse, r.Sparse && column.Name != "x")
		}
		wantEqual(t, order, names("x", "words", "c", "m", "v"))
		for _, in := range []*Input{inferred, must(Reopen(t.Context(), pool, files, *columns, r))} {
			if r.PerFile {
				got := must(in.LoadFile(t.Context(), pool, dirty{}, 1))
				wantEqual(t, check(columns, &got.X, func(row int) int64 { return int64(len(want) - len(most) + row) }), len(most))
			} else {
				got := must(in.Load(t.Context(), pool, dirty{}))
				wantEqual(t, check(columns, &got.X, got.Position)+int(got.Filtered), len(want))
			}
		}
		if streamed := 0; r.Where == nil && !r.PerFile {
			must(0, streamBatches(t.Context(), pool, files, *columns, StreamOptions{}, func(b *Batch) error {
				streamed += check(columns, &b.X, func(row int) int64 { return int64(streamed + row) })
				return nil
			}))
			wantEqual(t, streamed, len(want))
		}
	}
}

func TestOnlyWideColumnsGoSparse(t *testing.T) {
	for levels, want := range map[int][]string{20: {"wide false", "small false", "x false"}, 200: {"small false", "x false", "wide true"}} {
		files := single(t, asParquet()(numbered(col("wide", i64, counting(400, levels, "")), col("small", i64, counting(400, 3, "")))))
		in, got := load(t, files, Request{Categorical: names("wide", "small"), Sparse: true})
		var order []string
		for _, column := range in.Columns.Features {
			order = append(order, fmt.Sprint(column.Name, " ", column.Sparse))
		}
		wantEqual(t, order, want)
		wantEqual(t, got.X.Features(), levels+4)
		wantEqual(t, got.X.Sparse == nil || got.X.Sparse.Values == nil, true)
	}
}

// spark returns a column of two sparse vectors, whose last element is the given one.
func spark(size int, last string) column {
	return col("v", sparkVector, fmt.Sprintf(`[{"type": 0, "size": %d, "indices": [1], "values": [2]}, {"type": 0, "size": %[1]d, "indices": [%d], "values": [%s]}]`, size, size-1, last))
}

func TestTheLimitsOnFeatures(t *testing.T) {
	label := col("label", i8, `[0, 1]`)
	widest := single(t, table(spark(feature.MaxFeatures, "3"), label))
	in, got := load(t, widest, Request{Sparse: true})
	wantEqual(t, nonZeros(t, &in.Columns, &got.X, 1), map[string]float64{"v[16777215]": 3})
	_, _, err := tryLoad(t, widest, Request{})
	wantError(t, err, finding.PastLimit, "65536 dense", "--basis")
	_, _, err = tryLoad(t, single(t, table(spark(feature.MaxFeatures+1, "3"), label)), Request{Sparse: true})
	wantError(t, err, finding.PastLimit, "16777216")
}

func TestGapsInSparseColumns(t *testing.T) {
	label, x := col("label", i8, `[0, 1]`), col("x", f32, `[1, 2]`)
	in, got := load(t, single(t, table(spark(100, `"NaN"`), label)), Request{Sparse: true})
	wantEqual(t, fmt.Sprint(in.Columns.Features[0].Traits().KeepsZeros, got.X.Width, got.Incomplete), "false 100 [1]")
	_, _, err := tryLoad(t, single(t, table(spark(100_000, `"NaN"`), label)), Request{Sparse: true})
	wantError(t, err, finding.MissingValue, `row 1, column "v"`)

	pairs := func(value string) []byte {
		return table(col("m", arrow.MapOf(text, i64), `[[{"key": "a", "value": 1}], [{"key": "a", "value": `+value+`}]]`), x, label)
	}
	in, _ = load(t, single(t, pairs("null")), Request{})
	wantEqual(t, in.Columns.Ignored[0].Notable, true)
	_, _, err = tryLoad(t, single(t, pairs("null")), Request{Features: names("m")})
	wantError(t, err, finding.MissingValue, `row 1, column "m"`)
	_, _, err = tryLoad(t, single(t, pairs("9007199254740993")), Request{})
	wantError(t, err, finding.BadValue, `row 1, column "m"`, "exactly")
}

func TestNewRowsOfSparseColumns(t *testing.T) {
	columns := feature.Columns{Features: []feature.Column{
		{Name: "words", Type: "utf8", Categorical: true, Form: feature.Bag, Values: names("a", "b"), Sparse: true},
		{Name: "none", Type: "utf8", Form: feature.Map, Values: names("a"), Sparse: true},
		{Name: "v", Type: "float64", Form: feature.SparseVector, Length: 3, Sparse: true},
	}}
	stream := func(vectors string) (got string, err error) {
		files := single(t, table(col("words", arrow.ListOf(text), `[["z", "b", "y"], ["a"]]`), col("none", arrow.Null, `[null, null]`), col("v", arrow.ListOf(i8), vectors)))
		err = streamBatches(t.Context(), pool, files, columns, StreamOptions{}, func(b *Batch) error { got = fmt.Sprint(*b.X.Sparse, b.Unseen); return nil })
		return got, err
	}
	wantEqual(t, must(stream(`[[0, 5, 0], [0, 0, 0]]`)), "{6 [0 2 3] [1 4 0] [1 5 1]} [2 0 0]")
	_, err := stream(`[[0, 5, 0], [0]]`)
	wantError(t, err, finding.BadValue, "row 1", "length 1")

	columns.Features[2].Sparse = false
	_, err = stream(`[null, null]`)
	wantError(t, err, finding.BadModels)
}

func TestDamageToSparseColumnsNeverPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 9))
	batch, _ := wideRows(random, 0, 7)
	r := Request{Categorical: names("words", "c"), Where: names("k != 3"), Sparse: true, FlagMissing: true}
	for _, write := range bothFormats {
		whole := write(batch)
		in, _ := load(t, single(t, whole), r)
		refused := 0
		for range 200 {
			content := slices.Clone(whole)
			content[random.IntN(len(content))] ^= 1 << random.IntN(8)
			files := single(t, content)
			_, _, loadErr := tryLoad(t, files, r)
			streamErr := streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Labels: true}, func(b *Batch) error {
				for row := range b.X.Rows {
					nonZeros(t, &in.Columns, &b.X, row)
				}
				return nil
			})
			if loadErr != nil || streamErr != nil {
				refused++
			}
		}
		wantEqual(t, refused > 0, true)
	}
}
