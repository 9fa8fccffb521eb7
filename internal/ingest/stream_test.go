package ingest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

var trained = feature.Columns{
	Features: []feature.Column{{Name: "x", Type: "float64"}, {Name: "c", Type: "utf8", Categorical: true, Values: names("a", "b")}},
	Labels:   []feature.Column{{Name: "label", Type: "int64", Values: names("0", "1", "2")}},
	By:       []feature.Column{{Name: "site", Type: "int64"}},
}

func TestReopenBindsByName(t *testing.T) {
	reopen := func(labels string) (*dataset.Table, error) {
		files := folder(t, map[string][]byte{"site=07/a.parquet": table(col("label", f32, labels), col("C", text, `["new", "b"]`), col("x", i8, `[1, 2]`))})
		return must(Reopen(t.Context(), pool, files, trained, Request{})).Load(t.Context(), pool, dirty{})
	}
	got := must(reopen(`[2, 1]`))
	wantCells(t, got.X, 1, 0, 0, 2, 0, 1)
	wantEqual(t, got.Labels[0], []uint16{2, 1})
	wantEqual(t, keysOf(got.Groups), names("7"))

	var unseen *UnseenClass
	if _, err := reopen(`[2, 3]`); !errors.As(err, &unseen) || *unseen != (UnseenClass{"label", "3", 1}) {
		t.Errorf("got %v, want an unseen class", err)
	}
}

func TestStreamKeysAndKeptColumns(t *testing.T) {
	nested := arrow.StructOf(arrow.Field{Name: "a", Type: arrow.ListOf(text), Nullable: true})
	files := folder(t, map[string][]byte{
		"p=1/a.parquet": asParquet()(
			record(col("site", i8, `[5]`), col("x", f32, `[1]`), col("c", text, `["a"]`), col("n", nested, `[{"a": ["u"]}]`)),
			record(col("site", i8, `[null, 5]`), col("x", f32, `[2, 3]`), col("c", text, `[null, "z"]`), col("n", nested, `[null, null]`))),
		"p=__HIVE_DEFAULT_PARTITION__/b.arrow": asFeather()(
			record(col("c", arrow.BinaryTypes.StringView, `["b"]`), col("x", i64, `[4]`), col("site", i64, `[300]`), col("n", nested, `[{"a": []}]`))),
	})
	keep := names("SITE", "x", "c", "p", "n")
	var types, got []string
	start := func(kept []arrow.Field) error {
		for _, field := range kept {
			types = append(types, field.Name+" "+field.Type.Name())
		}
		return nil
	}
	check(streamBatches(t.Context(), pool, files, trained, StreamOptions{Keep: keep, Start: start}, func(b *Batch) error {
		wantEqual(t, types, names("site int64", "x float64", "c utf8", "p utf8", "n struct"))
		var keys []string
		for _, key := range b.Key {
			keys = append(keys, keyText(b.Keys.Append(nil, int(key))))
		}
		got = append(got, fmt.Sprint(b.FirstRow, cellsOf(b.X), b.Incomplete, keys, b.Keys.Count, b.Kept))
		return nil
	}))
	wantEqual(t, got, names(
		`0 [1 1 0] [] [5] 1 [[5] [1] ["a"] ["1"] {[["u"]]}]`,
		`1 [2 NaN NaN 3 0 0] [0] [∅ 5] 2 [[(null) 5] [2 3] [(null) "z"] ["1" "1"] {[(null) (null)]}]`,
		`0 [4 0 1] [] [300] 1 [[300] [4] ["b"] [(null)] {[[]]}]`))

	if err := streamBatches(t.Context(), pool, files, trained, StreamOptions{}, func(*Batch) error { return errFull }); !errors.Is(err, errFull) || errors.As(err, new(*BadFile)) {
		t.Errorf("got %v, want the error of yield", err)
	}
}

func TestStreamRefusesUnfitColumns(t *testing.T) {
	x, c, site := col("x", f64, `[1]`), col("c", text, `["a"]`), col("site", i64, `[1]`)
	for want, content := range map[failure][]byte{
		{finding.BadColumn, `no column "x"`}:                table(c, site),
		{finding.BadColumn, "int64"}:                        table(x, c, col("site", arrow.FixedWidthTypes.Date32, `[1]`)),
		{finding.BadValue, `row 0, column "site": "leeds"`}: table(x, c, col("site", text, `["leeds"]`)),
		{finding.BadColumn, "vectors"}:                      table(col("x", arrow.ListOf(f64), `[[1]]`), c, site),
	} {
		wantError(t, streamBatches(t.Context(), pool, single(t, content), trained, StreamOptions{}, func(*Batch) error { return nil }), want.code, "data.parquet", want.fact)
	}
}

func TestStreamCutsLongPartsIntoBatches(t *testing.T) {
	batch, cells := longVectors(300, func(int) int { return 5000 })
	columns := feature.Columns{Features: []feature.Column{{Name: "v", Type: "float32", Length: 5000}}}
	var firsts []int64
	check(streamBatches(t.Context(), pool, single(t, asStream()(batch)), columns, StreamOptions{}, func(b *Batch) error {
		wantCells(t, b.X, cells[b.FirstRow*5000:][:b.X.Rows*5000]...)
		firsts = append(firsts, b.FirstRow, b.FirstRow+int64(b.X.Rows))
		return nil
	}))
	wantEqual(t, firsts, []int64{0, batchCells / 5000, batchCells / 5000, 300})
}

func TestStreamLabelsWeightsAndUnseenValues(t *testing.T) {
	columns := trained
	columns.By, columns.Weight = nil, &feature.Column{Name: "w", Type: "float64"}
	x, c, label := col("x", f64, `[1, 2, 3]`), col("c", text, `["A", "b", "B"]`), col("label", f32, `[2, null, 7]`)
	var got []string
	stream := func(contents map[string][]byte) error {
		return streamBatches(t.Context(), pool, folder(t, contents), columns, StreamOptions{Labels: true, Weights: true}, func(b *Batch) error {
			got = append(got, fmt.Sprint(b.Labels, b.Weights, b.Unseen))
			return nil
		})
	}
	check(stream(map[string][]byte{"a": table(x, c, label, col("w", i8, `[1, 0, 3]`)), "b": table(x, c, label)}))
	labels := fmt.Sprint([][]uint16{{2, dataset.NoClass, dataset.UnseenClass}})
	wantEqual(t, got, names(labels+" [1 0 3] [0 2]", labels+" [] [0 2]"))
	wantError(t, stream(map[string][]byte{"a": table(x, c, label, col("w", i8, `[1, -1, 3]`))}), finding.BadValue, `row 1, column "w"`)
	wantError(t, stream(map[string][]byte{"a": table(x, c)}), finding.BadColumn, `"label"`)
}

func streamBatches(ctx context.Context, pool *work.Pool, files []store.File, columns feature.Columns, options StreamOptions, yield func(*Batch) error) error {
	r, err := NewReader(columns, nil)
	if err != nil {
		return err
	}
	return r.Stream(ctx, pool, files, options, yield)
}
