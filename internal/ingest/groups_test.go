package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/store"
)

func TestKeysSortByValueWithNullsLast(t *testing.T) {
	for want, key := range map[string]column{
		"-10 -9 9 10 ∅":                   col("k", i64, `[10, null, -9, 9, -10]`),
		"-Inf 0 1e+30 NaN ∅":              col("k", f64, `["NaN", 1e30, null, -0.0, "-Inf"]`),
		" a b null ∅":                     col("k", text, `["null", null, "", "b", "a"]`),
		"false true ∅":                    col("k", arrow.FixedWidthTypes.Boolean, `[true, null, false, true, null]`),
		"1969-12-31 1970-01-01 ∅":         col("k", arrow.FixedWidthTypes.Date32, `[0, -1, null, 0, 0]`),
		"a long prefix a long prefix 1 ∅": col("k", text, `[null, "a long prefix 1", "a long prefix", null, null]`),
		"9007199254740992 9007199254740993": col("k", i64,
			`[9007199254740993, 9007199254740992, 9007199254740993, 9007199254740993, 9007199254740993]`),
	} {
		for _, write := range bothFormats {
			_, got := load(t, single(t, write(record(key, col("x", f64, `[1, 2, 3, 4, 5]`), col("label", i8, `[0, 1, 0, 1, 0]`)))), Request{By: names("k")})
			wantEqual(t, strings.Join(keysOf(got.Groups), " "), want)
		}
	}
}

func TestManyKeysWithoutADictionary(t *testing.T) {
	const keys = 2 * maxMisses
	_, got := load(t, single(t, asStream()(numbered(col("k", i64, counting(2*keys, keys, ""))))), Request{By: names("k")})
	wantEqual(t, got.Groups.Len(), keys)
	for key := range keys {
		wantEqual(t, got.Groups.At(key).Key[0].Text, fmt.Sprint(key))
		wantCells(t, got.X.Slice(got.Groups.Rows(key)), float64(key), float64(key+keys))
	}
}

func TestRowsGoToTheirGroupsInInputOrder(t *testing.T) {
	type row struct{ site, k, position int }
	var rows []row
	random, contents := rand.New(rand.NewPCG(2, 3)), map[string][]byte{}
	for file := range 4 {
		var keys, positions, labels []string
		for range 1500 {
			r := row{file / 2, random.IntN(40), len(rows)}
			rows, keys, positions, labels = append(rows, r), append(keys, fmt.Sprint(r.k)), append(positions, fmt.Sprint(r.position)), append(labels, fmt.Sprint(r.position%3))
		}
		json := func(values []string) string { return "[" + strings.Join(values, ",") + "]" }
		contents[fmt.Sprintf("site=%d/%d.parquet", file/2, file)] = table(
			col("k", i64, json(keys)), col("x", f32, json(positions)), col("v", arrow.ListOf(f32), "[["+strings.Join(positions, "],[")+"]]"),
			col("c", i8, json(labels)), col("w", i64, json(positions)), col("id", i64, json(positions)), col("label", i8, json(labels)))
	}
	files := folder(t, contents)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(a.k-b.k, a.site-b.site) })

	for _, shard := range []bool{false, true} {
		r, want := Request{By: names("k", "site"), Weight: "w", ID: "id", Categorical: names("c")}, rows
		if shard {
			r.Keep = func(_ store.File, key []dataset.Value) bool { return len(key[0].Text) == 1 }
			want = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.k > 9 })
		}
		_, got := load(t, files, r)
		var cells []float64
		for g := range got.Groups.Len() {
			group := got.Groups.At(g)
			for i := group.From; i < group.To; i++ {
				at := want[i].position
				cells = append(cells, float64(at), float64(at), 0, 0, 0)
				cells[len(cells)-3+at%3] = 1
				wantEqual(t, fmt.Sprintln(keyText(group.Key), got.Position(i), got.Weights[i], string(got.IDs.At(got.Position(i))), got.Labels[0][i]),
					fmt.Sprintln(fmt.Sprint(want[i].k, "|", want[i].site), at, at, at, at%3))
			}
		}
		wantCells(t, got.X, cells...)
		wantEqual(t, got.X.Rows, len(want))
	}
}

func TestRejectedFilesAreNotRead(t *testing.T) {
	for _, perFile := range []bool{false, true} {
		content := table(col("x", f64, `[1, 2]`), col("label", i8, `[0, 1]`))
		files := folder(t, map[string][]byte{"site=a/0.parquet": content, "site=b/0.parquet": content})
		in := must(InferSchema(t.Context(), pool, dirty{}, files, Request{By: names("site"), Classes: names("0", "1"), PerFile: perFile,
			Keep: func(_ store.File, key []dataset.Value) bool { return key[0].Text == "b" }}))
		check(os.Remove(files[0].Path))
		if perFile {
			wantEqual(t, must(in.LoadFile(t.Context(), pool, dirty{}, 0)).Groups.Len(), 0)
			continue
		}
		got := must(in.Load(t.Context(), pool, dirty{}))
		wantCells(t, got.X, 1, 2)
		wantEqual(t, got.Positions, []uint32{2, 3})
	}
}

// stingy fails once it has served a number of requests.
type stingy struct{ left chan struct{} }

var errFull = errors.New("no room")

func (s stingy) Alloc(size int) ([]byte, error) {
	select {
	case s.left <- struct{}{}:
		return dirty{}.Alloc(size)
	default:
		return nil, errFull
	}
}

func TestOnlyContentMakesABadFile(t *testing.T) {
	files := single(t, table(col("x", i64, `[9007199254740993, 2]`), col("k", i8, `[1, 0]`), col("label", i8, `[0, 1]`)))
	in := must(InferSchema(t.Context(), pool, dirty{}, files, Request{PerFile: true, By: names("k"), ID: "k"}))
	wantOther := func(err, cause error) {
		t.Helper()
		if !errors.Is(err, cause) || errors.As(err, new(*BadFile)) {
			t.Errorf("got %v, want %v and no blame on the file", err, cause)
		}
	}
	for allowed := 0; ; allowed++ {
		_, err := in.LoadFile(t.Context(), pool, stingy{make(chan struct{}, allowed)}, 0)
		if err == nil {
			break
		}
		wantOther(err, errFull)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := in.LoadFile(cancelled, pool, dirty{}, 0)
	wantOther(err, context.Canceled)
	check(os.Remove(files[0].Path))
	_, err = in.LoadFile(t.Context(), pool, dirty{}, 0)
	wantOther(err, os.ErrNotExist)
}
