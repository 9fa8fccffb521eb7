package ingest

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/store"
)

// formatted writes two rows whose key k, category c and label all hold the given values, in a type or as partitions.
func formatted(t *testing.T, as arrow.DataType, values ...string) []store.File {
	if as != nil {
		json := "[" + values[0] + "," + values[1] + "]"
		return single(t, table(col("k", as, json), col("c", as, json), col("label", as, json)))
	}
	contents := map[string][]byte{}
	for i, value := range values {
		contents[fmt.Sprintf("%d/k=%[2]s/c=%[2]s/label=%[2]s/a.parquet", i, url.QueryEscape(value))] = table(col("other", date, `[1]`))
	}
	return folder(t, contents)
}

func TestValuesMatchWhateverTheirTypes(t *testing.T) {
	decimal := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	for _, alike := range [][][]store.File{
		{
			formatted(t, boolean, "false", "true"), formatted(t, i8, "0", "1"), formatted(t, f64, "0", "1"), formatted(t, decimal, `"0"`, `"1"`),
			formatted(t, nil, "0.0", "1.0"), formatted(t, nil, "0.00", "1.00"), formatted(t, nil, "False", "True"), formatted(t, nil, "00", "01"),
		},
		{formatted(t, f32, "0.1", "2"), formatted(t, f64, "0.1", "2"), formatted(t, decimal, `"0.1"`, `"2"`), formatted(t, nil, "0.10", "2.00")},
		{formatted(t, f32, "0.1", "2"), formatted(t, f64, "0.1", "2"), formatted(t, text, `"0.1"`, `"2.0"`)},
		{
			formatted(t, date, `"2024-01-01"`, `"2024-01-02"`), formatted(t, local, `"2024-01-01"`, `"2024-01-02"`),
			formatted(t, nil, "2024-01-01T00:00:00.000", "2024-01-02T00:00:00.000"), formatted(t, nil, "2024-01-01", "2024-01-02"),
		},
	} {
		for _, before := range alike {
			in, want := load(t, before, Request{By: names("k"), Categorical: names("c")})
			keys := slices.Values([][]dataset.Value{want.Groups.At(0).Key, want.Groups.At(1).Key})
			for _, after := range alike {
				today, loaded := load(t, after, Request{By: names("k"), Categorical: names("c")})
				var got []string
				check(must(NewReader(in.Columns, keys)).Stream(t.Context(), pool, after, StreamOptions{Labels: true}, func(b *Batch) error {
					for row, key := range b.Key {
						got = append(got, fmt.Sprintln(keyText(b.Keys.Append(nil, int(key))), b.Labels[0][row], cellsOf(b.X.Slice(row, row+1)), b.Unseen))
					}
					return nil
				}))
				wantEqual(t, got, names(keysOf(want.Groups)[0]+" 0 [1 0] [0]\n", keysOf(want.Groups)[1]+" 1 [0 1] [0]\n"))

				reopened := must(must(Reopen(t.Context(), pool, after, in.Columns, Request{Keys: keys})).Load(t.Context(), pool, dirty{}))
				wantEqual(t, keysOf(reopened.Groups), keysOf(want.Groups))
				wantEqual(t, MatchFeatures(&in.Columns, &today.Columns), []int{0, 1})
				key, _ := NewMatcher(in.Columns.By[0], KeyParts(keys, 0)).Match(today.Columns.By[0], keysOf(loaded.Groups)[0])
				wantEqual(t, key, keysOf(want.Groups)[0])
			}
		}
	}
}

func TestValuesThatDoNotMatch(t *testing.T) {
	stream := func(before, after []store.File) (unseen int64, err error) {
		in, _ := load(t, before, Request{Categorical: names("c"), Exclude: names("k")})
		err = streamBatches(t.Context(), pool, after, in.Columns, StreamOptions{}, func(b *Batch) error { unseen += b.Unseen[0]; return nil })
		return unseen, err
	}
	codes := formatted(t, nil, "007", "7")
	_, err := stream(codes, formatted(t, i64, "7", "7"))
	wantError(t, err, finding.BadValue, `row 0, column "c"`, `"007", "7"`)
	wantEqual(t, must(stream(codes, formatted(t, nil, "7", "07"))), 1)
	wantEqual(t, must(stream(formatted(t, nil, "1.1", "1.2"), formatted(t, nil, "1.1", "1.10"))), 1)
	wantEqual(t, must(stream(formatted(t, nil, "7", "8"), formatted(t, text, `"7"`, `"007"`))), 1)
	wantEqual(t, must(stream(formatted(t, text, `"1.1"`, `"a"`), formatted(t, text, `"1.10"`, `"A"`))), 2)
	wantEqual(t, must(stream(formatted(t, date, `"2024-01-01"`, `"2024-01-02"`), formatted(t, nil, "2024-01-01T12:00:00", "soon"))), 2)
	wantEqual(t, must(stream(formatted(t, boolean, "false", "true"), formatted(t, f64, "2", "0.5"))), 2)
}
