package ingest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/feature"
	"plabatch/internal/sched/arena"
)

func TestSparseRowsHoldWhatMapsOfTheirEntriesWould(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 9))
	for _, width := range []int{1, 2, 7, 4096, 4097, feature.MaxFeatures} {
		e := &feature.Entries{Rows: 2*sortRows + 5, Starts: []int64{0}}
		want := make([]map[uint32]float64, e.Rows)
		for row := range want {
			length := random.IntN(5)
			if want[row] = map[uint32]float64{}; row == sortRows+9 {
				length = sortEntries + 3
			}
			for range length {
				code, x := uint32(width-1-random.IntN(1+random.IntN(width))), float64(random.IntN(4))
				if random.IntN(9) == 0 {
					code = feature.UnseenCode
				} else if want[row][code] = x; x == 0 {
					delete(want[row], code)
				}
				e.Codes, e.Values = append(e.Codes, code), append(e.Values, x)
			}
			e.Starts = append(e.Starts, int64(len(e.Codes)))
		}

		b := must(newSparseBuilder(dirty{}, e.Rows, nil))
		b.count(0, e)
		got := must(b.build(dirty{}, []feature.Column{{Form: feature.SparseVector, Length: width}},
			func(_ int, add func(int, *feature.Entries) error) error { return add(0, e) }))
		for row := range want {
			columns, values := got.Row(row)
			if !slices.Equal(columns, slices.Sorted(maps.Keys(want[row]))) ||
				!slices.EqualFunc(columns, values, func(column uint32, x float64) bool { return want[row][column] == x }) {
				t.Fatalf("width %d, row %d: got %v with %v, want %v", width, row, columns, values, want[row])
			}
		}
	}
}

func TestATableOutlivesTheScratchMemory(t *testing.T) {
	rows, want := wideRows(rand.New(rand.NewPCG(1, 2)), 0, 300)
	memory := arena.NewMemory(0) // all in files, which are unmapped once they are freed
	defer memory.Close()
	r := Request{Sparse: true, Categorical: names("words", "c"), Exclude: names("k"), Scratch: memory.NewArena()}
	in := must(InferSchema(t.Context(), pool, dirty{}, single(t, asParquet()(rows)), r))
	wantEqual(t, memory.Spilled() > 0, true)
	for range 2 {
		got := must(in.Load(t.Context(), pool, dirty{}))
		for row := range want {
			wantEqual(t, nonZeros(t, &in.Columns, &got.X, row), want[row])
		}
	}
}
