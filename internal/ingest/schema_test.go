package ingest

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/store"
)

func names(names ...string) []string { return names }

// counting returns the JSON of n values, each made of a number below distinct and a suffix.
func counting(n, distinct int, suffix string) string {
	values := make([]string, n)
	for i := range values {
		values[i] = strconv.Itoa(i%distinct) + suffix
	}
	return "[" + strings.Join(values, ",") + "]"
}

func people(t *testing.T) []store.File {
	return folder(t, map[string][]byte{"site=x/a.parquet": table(
		col("Age ", i64, `[30, 40, 50]`), col("town", text, `["b", null, "a"]`), col("y0", i8, `[0, 1, 0]`), col("y1", i8, `[1, 1, null]`),
		col("w", f64, `[1, 0, 2.5]`), col("day", arrow.FixedWidthTypes.Date32, `[1, 2, 3]`), col("__index_level_0__", i64, `[7, 8, 9]`))})
}

func TestRoles(t *testing.T) {
	files := people(t)
	in, got := load(t, files, Request{Labels: names("y*"), Weight: "W", ID: "day", Categorical: names("town")})
	wantEqual(t, in.Columns.FeatureNames(), names("Age ", "town=a", "town=b", "town is null"))
	wantEqual(t, in.Columns.Ignored, []feature.Ignored{{Name: "__index_level_0__", Why: "a pandas index"}, {Name: "site", Why: "a partition"}})
	wantCells(t, got.X, 30, 0, 1, 0, 40, 0, 0, 1, 50, 1, 0, 0)
	wantEqual(t, got.Labels, [][]uint16{{0, 1, 0}, {0, 0, dataset.NoClass}})
	wantEqual(t, got.Weights, []float64{1, 0, 2.5})
	wantEqual(t, string(got.IDs.At(1)), "1970-01-03")

	for _, c := range []struct {
		Request
		features []string
	}{
		{Request{Labels: names("y0")}, names("Age ", "y1", "w")},
		{Request{Labels: names("y0"), Exclude: names("y*", "age")}, names("w")},
		{Request{Labels: names("y*"), Exclude: names("y1")}, names("Age ", "w")},
		{Request{Labels: names("y0"), Features: names("w", "y?", "AGE"), Categorical: names("site")}, names("w", "y1", "Age ", "site=x")},
		{Request{Labels: names("site"), Features: names("w", "y0", "__index_level_0__"), Exclude: names("w")}, names("y0", "__index_level_0__")},
	} {
		in, _ := load(t, files, c.Request)
		wantEqual(t, in.Columns.FeatureNames(), c.features)
		wantEqual(t, len(in.Columns.Features)+len(in.Columns.Labels)+len(in.Columns.Ignored), 8)
	}
}

func TestWrongRoles(t *testing.T) {
	files, y := people(t), names("y0")
	for want, r := range map[failure]Request{
		{finding.BadColumn, `"label"; the columns are "Age "`}: {},
		{finding.BadColumn, `"twon"; did you mean "town"`}:     {Labels: y, By: names("twon")},
		{finding.BadColumn, `"z*"`}:                            {Labels: y, Exclude: names("z*")},
		{finding.BadColumn, "--label and --features"}:          {Labels: y, Features: y},
		{finding.BadColumn, "date32"}:                          {Labels: y, Weight: "day"},
		{finding.BadColumn, "utf8"}:                            {Labels: y, Weight: "town"},
		{finding.BadColumn, "--id"}:                            {Labels: y, ID: "*"},
		{finding.BadColumn, "no features"}:                     {Labels: y, Exclude: names("*")},
		{finding.BadValue, `row 2, column "y1"`}:               {Labels: y, Weight: "y1"},
	} {
		_, _, err := tryLoad(t, files, r)
		wantError(t, err, want.code, want.fact, "a.parquet")
	}
	twins := single(t, table(col("x", f64, `[-1]`), col("Label", i8, `[1]`), col("LABEL", i8, `[1]`)))
	_, _, err := tryLoad(t, twins, Request{})
	wantError(t, err, finding.BadColumn, `"Label"`, `"LABEL"`)
	_, _, err = tryLoad(t, twins, Request{Labels: names("Label"), Weight: "x"})
	wantError(t, err, finding.BadValue, "weight", "-1")
}

func TestClassesSortByValueAndMatchByValue(t *testing.T) {
	for _, c := range []struct {
		label        column
		classes      []string
		typed, value string // the second class as a user would type it, and as Arrow prints it
	}{
		{col("label", i64, `[10, -1, 9]`), names("-1", "9", "10"), "+9.0", "9"},
		{col("label", f32, `[0.1, "NaN", -0.0]`), names("0", "0.1"), ".10", "0.1"},
		{col("label", arrow.FixedWidthTypes.Boolean, `[true, false, null]`), names("false", "true"), "True", "true"},
		{col("label", &arrow.Decimal128Type{Precision: 5, Scale: 2}, `["10.50", "2.00", "2"]`), names("2", "10.5"), "10.50", "10.5"},
		{col("label", arrow.FixedWidthTypes.Date32, `[1, -1, 1]`), names("1969-12-31", "1970-01-02"), "1970-01-02", "1970-01-02"},
		{col("label", arrow.BinaryTypes.LargeString, `["(null)", "!", "!"]`), names("!", "(null)"), "(null)", "(null)"},
	} {
		in, _ := load(t, single(t, table(col("x", f64, `[1, 2, 3]`), c.label)), Request{})
		label := in.Columns.Labels[0]
		wantEqual(t, label.Values, c.classes)
		if class, ok := FindClass(label, c.typed); class != 1 || !ok {
			t.Errorf("%q is not the second of %q", c.typed, c.classes)
		}
		if _, ok := FindClass(label, "9.5"); ok {
			t.Errorf("9.5 is among %q", c.classes)
		}
		values := must(Values(label))
		check(array.ValidateFull(values))
		wantEqual(t, values.DataType().String(), c.label.values.DataType().String())
		wantEqual(t, values.ValueStr(1), c.value)
	}
}

func TestDoubtfulLabels(t *testing.T) {
	for _, c := range []struct {
		label column
		code  finding.Code
		words string // empty if the label is fine
	}{
		{col("label", text, `["yes", "Yes ", "no"]`), finding.BadLabel, `"Yes " and "yes"`},
		{col("label", f64, counting(10, 10, ".5")), finding.BadLabel, "measurement"},
		{col("label", f64, counting(1000, 50, ".5")), finding.BadLabel, "measurement"},
		{col("label", i64, counting(100, 100, "")), finding.BadLabel, "measurement"},
		{col("label", i64, counting(20000, feature.MaxClasses+1, "")), finding.PastLimit, "4096"},
		{col("label", i64, `[null, null]`), finding.BadLabel, "null"},
		{col("label", f64, counting(100, 10, ".5")), "", ""},
		{col("label", i64, counting(1000, 100, "")), "", ""},
		{col("label", i64, counting(4, 4, "")), "", ""},
	} {
		for _, perFile := range []bool{false, true} {
			files := single(t, table(col("x", f64, counting(c.label.values.Len(), 2, "")), c.label))
			if _, err := InferSchema(t.Context(), pool, dirty{}, files, Request{PerFile: perFile}); c.words != "" || err != nil {
				wantError(t, err, c.code, c.words, "label")
				wantEqual(t, c.words != "", true)
			}
		}
	}
}

func TestFixedClasses(t *testing.T) {
	files := single(t, table(col("x", f64, `[1, 2, 3]`), col("label", f64, `[2, null, 1]`)))
	in, got := load(t, files, Request{Classes: names("2.0", "10", "1", "2")})
	wantEqual(t, in.Columns.Labels[0].Values, names("1", "2", "10"))
	wantEqual(t, got.Labels[0], []uint16{1, dataset.NoClass, 0})

	_, _, err := tryLoad(t, files, Request{Classes: names("2", "3")})
	wantError(t, err, finding.BadLabel, "data.parquet", "row 2", `"1"`)
	_, _, err = tryLoad(t, files, Request{Classes: names("2", "yes")})
	wantError(t, err, finding.InvalidOptions, "--classes", `"yes"`)
}

func TestManyFilesPooled(t *testing.T) {
	models := record(col("x", f64, `[1]`))
	keys := arrow.NewMetadata(names(store.ModelsKey), names("{}"))
	models = array.NewRecordBatch(arrow.NewSchema(models.Schema().Fields(), &keys), models.Columns(), 1)
	files := folder(t, map[string][]byte{
		"0.parquet":      table(col("other", text, `[]`)),
		"1.parquet":      asStream()(record(col("a", i8, `[1]`), col("b", arrow.Null, `[null]`), col("label", i8, `[1]`))),
		"2.parquet":      table(col("LABEL", f64, `[1, 0.5]`), col("extra", f64, `[0, 0]`), col("b", f32, `[3, 5]`), col("a", i64, `[2, 4]`)),
		"README.md":      []byte("# Data"),
		"models.parquet": asParquet()(models),
	})
	in, got := load(t, files, Request{})
	wantCells(t, got.X, 1, nan, 2, 3, 4, 5)
	wantEqual(t, in.Columns, feature.Columns{
		Features: []feature.Column{{Name: "a", Type: "int64", Automatic: true}, {Name: "b", Type: "float32", Automatic: true}},
		Labels:   []feature.Column{{Name: "label", Type: "float64", Values: names("0.5", "1")}},
		Ignored:  []feature.Ignored{{Name: "extra", Why: "not in every file"}},
	})
	wantEqual(t, in.Skipped, []feature.Ignored{{Name: "README.md", Why: "not a data file"}, {Name: "models.parquet", Why: "a models file"}})
	source, row := got.Origin(2)
	wantEqual(t, source.Name+strconv.Itoa(int(row)), "2.parquet1")
	wantEqual(t, in.Rows(), 3)

	files[4].Named = true
	_, _, err := tryLoad(t, files, Request{})
	wantError(t, err, finding.BadFile, "models.parquet", "models file")
}

func TestOneBadFile(t *testing.T) {
	a, b, label := col("a", f32, `[1, 2]`), col("b", f32, `[3, 4]`), col("label", i8, `[0, 1]`)
	good := table(a, b, label)
	stream := asStream()(record(a, b, label))
	for name, c := range map[string]struct {
		content []byte
		code    finding.Code
		words   string
	}{
		"cut.parquet":     {good[:len(good)-9], finding.BadFile, "cut short"},
		"cut.arrows":      {stream[:len(stream)-8], finding.BadFile, "cut short"},
		"twice.arrows":    {append(stream[:len(stream):len(stream)], stream...), finding.BadFile, "follow"},
		"empty.parquet":   {nil, finding.BadFile, "empty"},
		"table.bin":       {[]byte{1, 2, 3}, finding.BadFile, "Parquet"},
		"lacks.parquet":   {table(a, label), finding.BadColumn, `no column "b"`},
		"nolabel.parquet": {table(a, b), finding.BadColumn, `no column "label"`},
		"text.parquet":    {table(a, col("b", text, `["3", "4"]`), label), finding.BadColumn, "utf8"},
		"vector.parquet":  {table(a, col("b", arrow.ListOf(f32), `[[3], [4]]`), label), finding.BadColumn, "vectors"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := tryLoad(t, folder(t, map[string][]byte{"a.parquet": good, name: c.content}), Request{})
			wantError(t, err, c.code, name, c.words)

			files := folder(t, map[string][]byte{name: c.content, "x.parquet": good, "y.parquet": good, "z.parquet": table(col("a", f32, `[]`))})
			in := must(InferSchema(t.Context(), pool, dirty{}, files, Request{PerFile: true}))
			wantEqual(t, len(in.Files), 4)
			_, err = in.LoadFile(t.Context(), pool, dirty{}, 0)
			wantError(t, err, c.code, name, c.words)
			wantEqual(t, errors.As(err, new(*BadFile)), true)
			wantCells(t, must(in.LoadFile(t.Context(), pool, dirty{}, 1)).X, 1, 3, 2, 4)
			wantEqual(t, must(in.LoadFile(t.Context(), pool, dirty{}, 3)).Groups.Len(), 0)
		})
	}
}

func TestPerFileSharesClassesAndLevels(t *testing.T) {
	in := must(InferSchema(t.Context(), pool, dirty{}, folder(t, map[string][]byte{
		"a.parquet": table(col("x", f32, `[1]`), col("c", i64, `[10]`), col("label", text, `["yes"]`)),
		"b.parquet": table(col("x", f64, `[2]`), col("c", i8, `[9]`), col("label", text, `["no"]`)),
	}), Request{PerFile: true, Categorical: names("c")}))
	got := must(in.LoadFile(t.Context(), pool, dirty{}, 0))
	wantCells(t, got.X, 1, 0, 1)
	wantEqual(t, got.Labels[0], []uint16{1})
	wantEqual(t, []bool{got.X.IsFloat32(), in.reader.fitsFloat32(in.sources)}, []bool{true, false})
}

func TestNothingToTrainOn(t *testing.T) {
	for _, contents := range []map[string][]byte{{"a.parquet": table(col("label", i8, `[]`))}, {"notes.txt": []byte("hello")}} {
		_, _, err := tryLoad(t, folder(t, contents), Request{})
		wantError(t, err, finding.NoRows)
	}
}

func TestTooManyFeatures(t *testing.T) {
	half := "[" + counting(feature.MaxDenseFeatures/2+1, 2, "") + "]"
	_, _, err := tryLoad(t, single(t, table(col("a", arrow.ListOf(i8), half), col("b", arrow.ListOf(i8), half), col("label", i8, `[0]`))), Request{})
	wantError(t, err, finding.PastLimit, "65538")
}

func TestNearest(t *testing.T) {
	all := names("shop", "shape", "customer_id", "x", "Label")
	for typed, want := range map[string][]string{"shpo": {"shop", "shape"}, "customer": {"customer_id"}, "lable": {"Label"}, "y": nil} {
		wantEqual(t, finding.Nearest(typed, all), want)
	}
}
