package ingest

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
)

func TestMarksOfNoLabel(t *testing.T) {
	x := col("x", f64, `[1, 2, 3, 4]`)
	codes := record(x, col("label", i64, `[0, -1, 1, -1]`))
	hub := arrow.NewMetadata(names("huggingface"), names(`{"info": {"features": {"label": {"names": ["bad", "good"], "_type": "ClassLabel"}}}}`))
	for mark, content := range map[string][]byte{
		"":   table(x, col("label", text, `["0", "", "1", ""]`)),
		" ":  table(x, col("label", text, `["0", " ", "1", " "]`)),
		"-1": asParquet()(array.NewRecordBatch(arrow.NewSchema(codes.Schema().Fields(), &hub), codes.Columns(), 4)),
	} {
		files := single(t, content)
		for _, r := range []Request{{}, {Classes: names("0", "1")}} {
			_, got := load(t, files, r)
			wantEqual(t, got.Labels[0], []uint16{0, dataset.NoClass, 1, dataset.NoClass})
		}
		// It stays a class for those who list it, and for the models that were trained on it as one.
		in, got := load(t, files, Request{Classes: names("0", "1", mark)})
		wantEqual(t, got.Labels[0], []uint16{1, 0, 2, 0})
		wantEqual(t, must(must(Reopen(t.Context(), pool, files, in.Columns, Request{})).Load(t.Context(), pool, dirty{})).Labels, got.Labels)
	}
	in, _ := load(t, single(t, asParquet()(codes)), Request{})
	wantEqual(t, in.Columns.Labels[0].Values, names("-1", "0", "1"))
}

func TestAListOfZerosAndOnesIsThatManyLabels(t *testing.T) {
	x, k := col("x", f64, `[1, 2, 3]`), col("k", i8, `[1, 0, 1]`)
	files := single(t, table(x, k, col("y", arrow.ListOf(f32), `[[0, 1], null, [1, null]]`), col("z", arrow.ListOf(boolean), `[[true], [false], [true]]`)))
	const none = dataset.NoClass
	in, got := load(t, files, Request{Labels: names("y", "z"), By: names("k")})
	var labels []string
	for _, label := range in.Columns.Labels {
		labels = append(labels, fmt.Sprint(label.Name, label.Values))
	}
	wantEqual(t, labels, names("y[0][0 1]", "y[1][0 1]", "z[0][false true]"))
	wantEqual(t, got.Labels, [][]uint16{{none, 0, 1}, {none, 1, none}, {0, 1, 1}})
	wantEqual(t, must(must(Reopen(t.Context(), pool, files, in.Columns, Request{})).Load(t.Context(), pool, dirty{})).Labels, got.Labels)

	in.Columns.Labels = in.Columns.Labels[1:]
	check(streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Labels: true}, func(b *Batch) error {
		wantEqual(t, b.Labels, [][]uint16{{1, none, none}, {1, 0, 1}})
		return nil
	}))

	for lists, words := range map[string]string{`[[0, 1], [1, 7], [0, 0]]`: "holds 7", `[[0, 1], [1], [0, 0]]`: "length 1"} {
		_, _, err := tryLoad(t, single(t, table(x, col("label", arrow.ListOf(i64), lists))), Request{})
		wantError(t, err, finding.BadValue, `row 1, column "label"`, words, "tag")
	}
	_, _, err := tryLoad(t, files, Request{Labels: names("y"), Classes: names("0", "1")})
	wantError(t, err, finding.InvalidOptions, "--classes")
}
