package ingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
)

var (
	boolean = arrow.FixedWidthTypes.Boolean
	date    = arrow.FixedWidthTypes.Date32
	local   = &arrow.TimestampType{Unit: arrow.Nanosecond}
)

// numbered adds a feature that holds each row's number, and a label.
func numbered(columns ...column) arrow.RecordBatch {
	n := columns[0].values.Len()
	return record(append(columns, col("x", f64, counting(n, n, "")), col("label", i8, counting(n, 2, "")))...)
}

func TestConditionsAreReadInTheColumnsType(t *testing.T) {
	instants := `["2013-10-31T23:59:59.999999999", "2013-11-01T00:00:00", "2013-11-01T00:00:00.000000001", null]`
	for _, c := range []struct {
		t      arrow.DataType
		values string
		want   map[string]string // the rows that each operator and value keeps
	}{
		{i8, `[9, 10, -3, null]`, map[string]string{"< 9.5": "0 2", "<1000": "0 1 2", "!= 9": "1 2", "== 1e1": "1", ">=9": "0 1", "<= -3": "2"}},
		{i64, `[9007199254740992, 9007199254740993, 0]`, map[string]string{"= 9007199254740993": "1", "<> 9007199254740992": "1 2", "= 0": "2"}},
		{f32, `[0.1, "NaN", "Inf", -0.0]`, map[string]string{"= 0.1": "0", "!= 0.1": "2 3", "< inf": "0 3", "= 0": "3"}},
		{boolean, `[true, false, null]`, map[string]string{"= True": "0", "= 0": "1", "!= true": "1"}},
		{&arrow.Decimal128Type{Precision: 30, Scale: 2}, `["10.50", "10.51", "-2"]`, map[string]string{"= 10.5": "0", "> 10.500000000000000000001": "1"}},
		{text, `["a b", "", null, "x=1", "9"]`, map[string]string{"= a b": "0", "= ''": "1", "!= 'a b'": "1 3 4", "= x=1": "3", "< a": "1 4"}},
		{date, `["2013-10-31", "2013-11-01", "1969-12-31"]`, map[string]string{">= 2013-11-01": "1", "= 2013-11-01 00:00": "1", ">= 2013-10-31T12:00:00": "1", "< 1970-01-01": "2"}},
		{local, instants, map[string]string{">= 2013-11-01": "1 2", "= 2013-11-01": "1", "< 2013-11-01 00:00:00.000000001": "0 1"}},
		{&arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "America/New_York"}, `["2013-11-01T03:59:59Z", "2013-11-01T04:00:00Z"]`,
			map[string]string{">= 2013-11-01": "1", ">= 2013-11-01T00:00:00Z": "0 1"}},
		{arrow.FixedWidthTypes.Time32ms, `["09:30:00", "17:00:00.5"]`, map[string]string{"= 09:30": "0", "> 17:00:00": "1"}},
	} {
		for _, write := range bothFormats {
			files := single(t, write(numbered(col("the day", c.t, c.values))))
			for condition, want := range c.want {
				in, got := load(t, files, Request{Features: names("x"), Where: names("THE DAY " + condition)})
				wantEqual(t, fmt.Sprint(c.t, condition, cellsOf(got.X)), fmt.Sprint(c.t, condition, strings.Fields(want)))
				wantEqual(t, got.Filtered, in.Rows()-int64(got.X.Rows))
			}
		}
	}

	var int96 strings.Builder
	batch := numbered(col("at", local, instants))
	check(pqarrow.WriteTable(array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch}), &int96, 10, nil,
		pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(true), pqarrow.WithAllocator(memory.DefaultAllocator))))
	_, got := load(t, single(t, []byte(int96.String())), Request{Where: names("at >= 2013-11-01")})
	wantCells(t, got.X, 1, 2)
}

func TestWrongConditions(t *testing.T) {
	files := folder(t, map[string][]byte{"day=20131101/a.parquet": asParquet()(numbered(col("v", arrow.ListOf(f32), `[[1], [2]]`), col("town", text, `["a", "b"]`)))})
	for condition, want := range map[string]failure{
		"x":                  {finding.InvalidOptions, "COL OP VALUE"},
		"x >":                {finding.InvalidOptions, "COL OP VALUE"},
		"x => 1":             {finding.BadColumn, `"x ="`},
		"twon = a":           {finding.BadColumn, `"town"?`},
		"x < soon":           {finding.BadColumn, `"soon"`},
		"label = 2013-11-01": {finding.BadColumn, "int8"},
		"v = 1":              {finding.BadColumn, "compared"},
		"x > 5":              {finding.NoRows, `--where "x > 5"`},
		"day = 1":            {finding.NoRows, `--where "day = 1"`},
		"day >= 2013-11-01":  {finding.BadColumn, "order"},
		"town != a and x<1":  {finding.InvalidOptions, "joins"},
	} {
		_, _, err := tryLoad(t, files, Request{Where: names(condition)})
		wantError(t, err, want.code, want.fact)
	}
}

func TestPartitionsCompareByValue(t *testing.T) {
	for _, c := range [][3]string{
		{"1 2 10 __HIVE_DEFAULT_PARTITION__", "p >= 2", "10 2"},
		{"01 02", "p = 1", "01"},
		{"007 7 7B", "p = 7", "7"},
		{"True False", "p != true", "False"},
		{"2024-01-01%2000%3A00%3A00 2024-02-01%2000%3A00%3A00", "p <= 2024-01-01", "2024-01-01 00:00:00"},
		{"leeds york", "p > m", "york"},
	} {
		contents := map[string][]byte{}
		for value := range strings.FieldsSeq(c[0]) {
			contents["p="+value+"/a.parquet"] = asParquet()(numbered(col("y", f64, `[1, 2]`)))
		}
		in, got := load(t, folder(t, contents), Request{By: names("p"), Where: names(c[1])})
		wantEqual(t, strings.Join(keysOf(got.Groups), " "), c[2])
		wantEqual(t, got.Filtered, in.Rows()-int64(got.X.Rows))
	}
}

func TestFilteredRowsLeaveNoTrace(t *testing.T) {
	files := folder(t, map[string][]byte{
		"year=1/old.parquet": table(col("other", text, `["a"]`)),
		"year=2/new.parquet": table(
			col("ok", boolean, `[false, true, true, null, true]`), col("k", text, `["gone", "b", "a", null, "b"]`), col("j", i8, `[9, 1, 1, 9, 1]`),
			col("v", arrow.ListOf(f32), `[[1, 2, 3], [1], [2], null, [4]]`), col("c", text, `["gone", "p", "q", "gone", "p"]`),
			col("w", f64, `[-1, 1, 2, null, 4]`), col("label", text, `["YES", "yes", "no", "gone", "no"]`)),
	})
	for _, r := range []Request{{}, {PerFile: true}, {Classes: names("no", "yes")}} {
		r.Where, r.HoldoutWhere, r.By, r.Weight, r.Categorical = names("year > 1", "ok = true"), names("w > 1", "k = b"), names("k", "j"), "w", names("c")
		inferred := must(InferSchema(t.Context(), pool, dirty{}, files, r))
		wantEqual(t, inferred.Columns.FeatureNames(), names("ok", "v[0]", "c=p", "c=q"))
		wantEqual(t, inferred.Columns.Labels[0].Values, names("no", "yes"))
		for _, in := range []*Input{inferred, must(Reopen(t.Context(), pool, files, inferred.Columns, Request{PerFile: r.PerFile}))} {
			var got *dataset.Table
			if r.PerFile {
				got = must(in.LoadFile(t.Context(), pool, dirty{}, 1))
				got.Filtered += must(in.LoadFile(t.Context(), pool, dirty{}, 0)).Filtered
			} else {
				got = must(in.Load(t.Context(), pool, dirty{}))
			}
			wantCells(t, got.X, 1, 2, 0, 1, 1, 1, 1, 0, 1, 4, 1, 0)
			source, row := got.Origin(2)
			wantEqual(t, fmt.Sprintln(keysOf(got.Groups), got.Labels, got.Weights, got.HeldOut, got.Filtered, source.Name, row),
				"[a|1 b|1] [[0 1 0]] [2 1 4] [false false true] 3 year=2/new.parquet 4\n")
		}
	}
}
