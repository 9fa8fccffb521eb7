package ingest

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/arena"
)

// ranked is a code with a number that orders its value, where that differs from another's.
type ranked struct {
	rank uint64
	code uint32
}

// order returns the codes in order of value. Ranks spare most comparisons a visit to the texts.
func (v *vocabulary) order(ctx context.Context) ([]uint32, error) {
	values := dataset.KeyColumn{Values: v.values.Texts, Null: v.null}
	all, prefix := arena.MakeLarge[ranked](v.values.len()), 0
	if v.as.Kind == scalar.Text {
		prefix = commonPrefix(&values)
	}
	for code := range all {
		all[code] = ranked{rank(v.as, values.At(code), prefix), uint32(code)}
	}
	all = radixSort(all)

	compared := 0
	compare := func(a, b ranked) int {
		// Once cancelled, everything is equal, which ends the sort quickly.
		if compared%checkEvery == 0 && ctx.Err() != nil {
			return 0
		}
		compared++
		return v.column.Compare(values.At(int(a.code)), values.At(int(b.code)))
	}
	order := make([]uint32, len(all))
	for from, to := 0, 0; from < len(all); from = to {
		for to < len(all) && all[to].rank == all[from].rank {
			to++
		}
		slices.SortFunc(all[from:to], compare)
		for i := from; i < to; i++ {
			order[i] = all[i].code
		}
	}
	return order, context.Cause(ctx)
}

// commonPrefix returns how many bytes all the values start with.
func commonPrefix(values *dataset.KeyColumn) int {
	prefix, first := "", true
	for code := range values.Values.Ends {
		value := values.At(code)
		if first && !value.Null {
			prefix, first = value.Text, false
		}
		for !value.Null && !strings.HasPrefix(value.Text, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return len(prefix)
}

// rank never puts two values in another order than Column.Compare. It passes over the first bytes of a text.
func rank(t scalar.Type, value dataset.Value, skip int) uint64 {
	switch {
	case value.Null:
		return math.MaxUint64
	case t.Kind == scalar.Text, t.Kind == scalar.UUID:
		var first [8]byte
		copy(first[:], value.Text[skip:])
		return binary.BigEndian.Uint64(first[:])
	case t.Numeric():
		if x, err := strconv.ParseFloat(value.Text, 64); err == nil {
			bits := math.Float64bits(x)
			return bits ^ (uint64(int64(bits)>>63) | 1<<63)
		}
	}
	return 0
}

// radixSort sorts by rank, a byte at a time, and passes over the bytes that all ranks share.
func radixSort(all []ranked) []ranked {
	var differs uint64
	for _, r := range all {
		differs |= r.rank ^ all[0].rank
	}
	spare := arena.MakeLarge[ranked](len(all))
	for shift := 0; shift < 64; shift += 8 {
		if byte(differs>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, r := range all {
			next[byte(r.rank>>shift)]++
		}
		placed := 0
		for digit, count := range next {
			next[digit], placed = placed, placed+count
		}
		for _, r := range all {
			spare[next[byte(r.rank>>shift)]] = r
			next[byte(r.rank>>shift)]++
		}
		all, spare = spare, all
	}
	return all
}
