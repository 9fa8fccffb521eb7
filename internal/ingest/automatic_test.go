package ingest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// texts returns a column of n values, of which those spelt "null" are.
func texts(name string, n int, value func(row int) string) column {
	values := make([]string, n)
	for i := range values {
		values[i] = value(i)
	}
	return col(name, text, strings.ReplaceAll(string(must(json.Marshal(values))), `"null"`, "null"))
}

func cycling(values ...string) func(int) string {
	return func(row int) string { return values[row%len(values)] }
}

func TestTextBecomesACategoryIfItsValuesSuitOne(t *testing.T) {
	const rows = 3000 // the label alternates
	numbering := func(format string, distinct int) func(int) string {
		return func(row int) string { return fmt.Sprintf(format, row%distinct) }
	}
	cases := []struct {
		why   string // empty for a category
		value func(int) string
	}{
		{"", cycling("basic", "gold", "null")},
		{"", cycling("0", "1", "2", "3+", "0")},
		{"", cycling("yes", "null", "null")},
		{"", numbering("town %d", 299)},
		{"", cycling("a", "b", "c", "d")}, // finer than the label
		{"too many values: 301 in 3,000 rows", numbering("town %d", 301)},
		{"as in an ID", numbering("A%05d", rows)},
		{"as in an ID", func(row int) string { return cycling(fmt.Sprint("A", row), "", "null", "", "", "null", "")(row) }},
		{"over 1,000 values", func(row int) string { return fmt.Sprint("A", row*2/5) }},
		{"free text", numbering("it broke on day %d", rows)},
		{"numbers stored as text", numbering("%d.25", rows)},
		{"numbers stored as text", cycling("$1,200.50", "12%", " ", "n/a", "-3")},
		{"dates", numbering("2024-01-1%d", 7)},
		{`the label "label" under another name`, cycling("bad", "good")},
		{"under another name", cycling("null", "churned")},
		{"under another name", cycling("bad", "good", "null", "null")},
		{"the same text", cycling("a")},
		{"all null", cycling("null", "")},
	}
	var columns []column
	for i, c := range cases {
		columns = append(columns, texts(fmt.Sprint(i), rows, c.value))
	}
	batch := numbered(columns...)
	files := folder(t, map[string][]byte{"a": asParquet()(batch.NewSlice(0, 2500)), "b": asStream()(batch.NewSlice(2500, rows))})
	for _, r := range []Request{{}, {PerFile: true}, {Classes: names("0", "1")}, {Features: names("*")}} {
		in := must(InferSchema(t.Context(), pool, dirty{}, files, r))
		ignored := map[string]feature.Ignored{}
		for _, column := range in.Columns.Ignored {
			ignored[column.Name] = column
		}
		for i, c := range cases {
			got, notable := ignored[fmt.Sprint(i)], c.why != "" && i < len(cases)-2
			if !strings.Contains(got.Why, c.why) || (got.Why == "") != (c.why == "") || got.Notable != notable || (got.Remedy != "") != notable {
				t.Errorf("column %d with %+v: got %+v, want %q", i, r, got, c.why)
			}
		}
		wantEqual(t, in.Columns.Features[0], feature.Column{
			Name: "0", Type: "utf8", Categorical: true, Values: names("basic", "gold"), Nulls: feature.NullIsLevel, Automatic: true,
		})
	}

	in := must(InferSchema(t.Context(), pool, dirty{}, files, Request{Features: names("13", "6"), Sparse: true}))
	wantEqual(t, []int{in.Columns.Features[0].Width(), in.Columns.Features[1].Width(), len(in.Warnings)}, []int{2, rows, 1})
	wantEqual(t, strings.Contains(in.Warnings[0], `"6" is unique`), true)
	_, _, err := tryLoad(t, files, Request{Features: names("[6]")})
	wantError(t, err, finding.BadColumn, "no features", `"6"`, "--categorical")
}

func TestAutomaticTextFailsNoFile(t *testing.T) {
	plan := texts("plan", 12, cycling("a", "b", "c"))
	invalid := array.NewStringBuilder(memory.DefaultAllocator)
	invalid.AppendValues(strings.Split(strings.Repeat("a b \xff ", 4), " ")[:12], nil)
	for why, other := range map[string]column{"not in every file": {"other", plan.values}, "not of one type": col("plan", i8, counting(12, 3, "")), "UTF-8": {"plan", invalid.NewArray()}} {
		in, _ := load(t, folder(t, map[string][]byte{"a": asParquet()(numbered(plan)), "b": asParquet()(numbered(other))}), Request{})
		wantEqual(t, in.Columns.FeatureNames(), names("x"))
		wantEqual(t, strings.Contains(fmt.Sprint(in.Columns.Ignored), why), true)
	}
}

func TestCategoricalGlobsTakeOnlyText(t *testing.T) {
	files := single(t, table(col("c0", text, `["a", "b"]`), col("c1", i8, `[5, 6]`), col("c2", arrow.ListOf(text), `[["u"], []]`), col("label", i8, `[0, 1]`)))
	in, _ := load(t, files, Request{Categorical: names("c*")})
	wantEqual(t, in.Columns.FeatureNames(), names("c0=a", "c0=b", "c1", "c2=u"))
	_, _, err := tryLoad(t, files, Request{Categorical: names("*1")})
	wantError(t, err, finding.BadColumn, "--categorical", `"*1"`, "glob")
}

func TestWhatANullCategoryIs(t *testing.T) {
	files := single(t, table(col("c", f64, `[1, null, "NaN"]`)))
	for rule, want := range map[feature.NullRule]string{
		feature.NullIsMissing: "[1 NaN NaN] [1 2] [0]", feature.NullIsUnseen: "[1 0 0] [] [2]", feature.NullIsLevel: "[1 0 0 1 0 1] [] [0]",
	} {
		columns := feature.Columns{Features: []feature.Column{{Name: "c", Type: "float64", Categorical: true, Values: names("1"), Nulls: rule}}}
		var got string
		check(streamBatches(t.Context(), pool, files, columns, StreamOptions{}, func(b *Batch) error { got = fmt.Sprint(cellsOf(b.X), b.Incomplete, b.Unseen); return nil }))
		wantEqual(t, got, want)
	}
}

func TestTwoFeaturesOfOneNameAreRefused(t *testing.T) {
	for name, other := range map[string]column{
		"v[1]": col("v", arrow.ListOf(f32), `[[1, 2], [3, 4]]`), "c=a": col("c", text, `["a", null]`), "c is null": col("c", text, `["a", null]`),
		"m[k]": col("m", arrow.MapOf(text, f64), `[[{"key": "k", "value": 1}], []]`), "y is missing": col("y", f32, `[1, null]`),
	} {
		r := Request{Features: names("x", other.name, name), FlagMissing: true}
		_, _, err := tryLoad(t, single(t, asParquet()(numbered(other, col(name, f32, `[1, 2]`)))), r)
		wantError(t, err, finding.BadColumn, "two", fmt.Sprintf("%q", name))
		r.Features[2] += "2"
		load(t, single(t, asParquet()(numbered(other, col(name+"2", f32, `[1, 2]`)))), r)
	}
}

func TestMissingFlags(t *testing.T) {
	files := single(t, table(col("a", f32, `[1, "Inf", 3, 4]`), col("whole", f32, `[1, 2, 3, null]`), col("c", text, `["u", null, "u", "u"]`),
		col("v", arrow.ListOf(f32), `[null, [1, 2], [3, null], [1]]`), col("label", i8, `[0, 1, 0, 1]`)))
	want := []float64{1, 1, 1, 0, nan, nan, 0, 1 /**/, nan, 2, 0, 1, 1, 2, 1, 0 /**/, 3, 3, 1, 0, 3, nan, 0, 1}
	for _, perFile := range []bool{false, true} {
		r := Request{FlagMissing: true, Categorical: names("c"), Where: names("whole > 0"), PerFile: perFile}
		in := must(InferSchema(t.Context(), pool, dirty{}, files, r))
		wantEqual(t, in.Columns.FeatureNames(), names("a", "whole", "c=u", "c is null", "v[0]", "v[1]", "a is missing", "v is missing"))
		flag, _ := in.Columns.Locate(7)
		wantEqual(t, flag.InputName(), "v")
		for _, in := range []*Input{in, must(Reopen(t.Context(), pool, files, in.Columns, r))} {
			wantCells(t, must(in.Load(t.Context(), pool, dirty{})).X, want...)
		}
		later := single(t, table(col("a", f32, `[null]`), col("whole", f32, `[null]`), col("c", text, `["u"]`), col("v", arrow.ListOf(f32), `[[1, 2]]`)))
		check(streamBatches(t.Context(), pool, later, in.Columns, StreamOptions{}, func(b *Batch) error { wantCells(t, b.X, nan, nan, 1, 0, 1, 2, 1, 0); return nil }))
	}
}

func TestStructFieldsAreFeatures(t *testing.T) {
	member := func(name string, t arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: t, Nullable: true}
	}
	row := `{"age": 3, "tags": [1, 2], "day": 1, "home": {"size": 5}}`
	files := single(t, asParquet()(numbered(col("s", arrow.StructOf(
		member("age", i8), member("tags", arrow.ListOf(i8)), member("day", date), member("home", arrow.StructOf(member("size", f32)))), "["+row+","+row+"]"))))
	for want, r := range map[string]Request{
		"s.age s.home.size x": {}, "x": {Exclude: names("s")}, "s.age x": {Exclude: names("s.home")}, "s.age s.home.size": {Features: names("s")},
		"s.tags[0] s.tags[1] s.home.size": {Features: names("s.tags", "s.h*")},
	} {
		in, _ := load(t, files, r)
		wantEqual(t, in.Columns.FeatureNames(), strings.Fields(want))
	}
}
