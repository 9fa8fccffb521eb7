package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/work"
)

// nowhere is the place of a row that is not loaded.
const nowhere = math.MaxUint32

// keyring numbers the distinct combinations of the --by columns.
type keyring struct {
	columns []*vocabulary
	// pairs[i] numbers the combinations of the columns up to i+1, by that of those before and its own code.
	pairs []map[uint64]uint32
	keys  dataset.Keys
}

func newKeyring(by []dataset.Column) *keyring {
	k := &keyring{keys: dataset.Keys{Columns: make([]dataset.KeyColumn, len(by))}}
	for i := range by {
		if k.columns = append(k.columns, newVocabulary(&by[i], keys)); i > 0 {
			k.pairs = append(k.pairs, map[uint64]uint32{})
		}
	}
	return k
}

// combine takes each column's codes for some rows, and replaces the first's with indices into k.keys.
func (k *keyring) combine(codes [][]uint32) {
	parts := k.keys.Columns
	for i, column := range k.columns {
		parts[i].Values, parts[i].Null = column.values.Texts, column.null
	}
	if len(k.columns) == 1 {
		k.keys.Count = k.columns[0].values.len()
		return
	}
	for row, index := range codes[0] {
		for i, pairs := range k.pairs {
			pair, ok := uint64(index)<<32|uint64(codes[i+1][row]), false
			if index, ok = pairs[pair]; !ok {
				index = uint32(len(pairs))
				pairs[pair] = index
			}
		}
		if int(index) == k.keys.Count {
			for i := range parts {
				parts[i].Codes = append(parts[i].Codes, codes[i][row])
			}
			k.keys.Count++
		}
		codes[0][row] = index
	}
}

// rankedKey is a key with a number that orders it, where that differs from another key's.
type rankedKey struct {
	rank uint64
	key  int
}

// sorted returns some of the keys in order of value. Ranks spare most comparisons a visit to the texts.
func (k *keyring) sorted(wanted func(key int) bool) []rankedKey {
	first := &k.keys.Columns[0]
	shared := first.At(0).Text // a prefix of every text
	for i := range k.keys.Count {
		for value := first.At(i); !value.Null && !strings.HasPrefix(value.Text, shared); {
			shared = shared[:len(shared)-1]
		}
	}
	order := make([]rankedKey, 0, k.keys.Count)
	for i := range k.keys.Count {
		if wanted(i) {
			order = append(order, rankedKey{rank(k.columns[0].as, first.At(i), len(shared)), i})
		}
	}
	slices.SortFunc(order, func(a, b rankedKey) int {
		sign := cmp.Compare(a.rank, b.rank)
		for i := 0; sign == 0 && i < len(k.columns); i++ {
			sign = k.columns[i].column.Compare(k.keys.Columns[i].At(a.key), k.keys.Columns[i].At(b.key))
		}
		return sign
	})
	return order
}

// rank never puts two values in another order than Column.Compare. It passes over the first bytes of a text.
func rank(t scalar.Type, value dataset.Value, skip int) uint64 {
	switch {
	case value.Null:
		return math.MaxUint64
	case t.Kind == scalar.Text:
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

// arrange sorts rows into the groups that are kept, and sets the table's Groups and Positions. It
// returns the row for each position, or nil if every row keeps its own.
func (l *loading) arrange(ctx context.Context, pool *work.Pool, keep func([]dataset.Value) bool) ([]uint32, error) {
	by, t := l.Columns.By, l.table
	if len(by) == 0 {
		if keep(nil) {
			t.Groups = dataset.Groups{Order: []uint32{0}, Ends: []uint32{uint32(l.positions)}}
		}
		return nil, nil
	}
	ring := newKeyring(by)
	codes, err := scanAll[uint32](ctx, pool, l.mem, l.spans, l.positions, ring.columns)
	if err != nil {
		return nil, err
	}
	ring.combine(codes)
	places := codes[0]

	next := make([]uint32, ring.keys.Count) // each key's count, and then its next free row
	for _, key := range places {
		next[key]++
	}
	var key []dataset.Value
	for i := range next {
		if key = ring.keys.Append(key[:0], i); !keep(key) {
			next[i] = nowhere
		}
	}
	order := ring.sorted(func(i int) bool { return next[i] != nowhere })
	rows := uint32(0)
	t.Groups = dataset.Groups{Keys: ring.keys, Order: make([]uint32, len(order)), Ends: make([]uint32, len(order))}
	for i, ranked := range order {
		next[ranked.key], rows = rows, rows+next[ranked.key]
		t.Groups.Order[i], t.Groups.Ends[i] = uint32(ranked.key), rows
	}

	moved := false
	for position, key := range places {
		row := next[key]
		if places[position] = row; row != nowhere {
			next[key]++
		}
		moved = moved || row != uint32(position)
	}
	if !moved {
		return nil, nil
	}
	if t.Positions, err = dataset.Make[uint32](l.mem, int(rows)); err != nil {
		return nil, err
	}
	for position, row := range places {
		if row != nowhere {
			t.Positions[row] = uint32(position)
		}
	}
	return places, nil
}
