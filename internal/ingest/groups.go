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
	keys  [][]dataset.Value
}

func newKeyring(by []dataset.Column) *keyring {
	k := &keyring{}
	for i := range by {
		if k.columns = append(k.columns, newVocabulary(&by[i], keys)); i > 0 {
			k.pairs = append(k.pairs, map[uint64]uint32{})
		}
	}
	return k
}

// combine takes each column's codes for some rows, and replaces the first's with indices into k.keys.
func (k *keyring) combine(codes [][]uint32) {
	if len(k.columns) == 1 {
		values := k.columns[0].values
		k.keys = slices.Grow(k.keys, len(values)-len(k.keys))
		for i := len(k.keys); i < len(values); i++ {
			k.keys = append(k.keys, values[i:i+1:i+1])
		}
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
		if int(index) == len(k.keys) {
			key := make([]dataset.Value, len(k.columns))
			for i, column := range k.columns {
				key[i] = column.values[codes[i][row]]
			}
			k.keys = append(k.keys, key)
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
	first := k.columns[0]
	shared := first.values[0].Text // a prefix of every text
	for _, value := range first.values {
		for !value.Null && !strings.HasPrefix(value.Text, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	order := make([]rankedKey, 0, len(k.keys))
	for i, key := range k.keys {
		if wanted(i) {
			order = append(order, rankedKey{rank(first.as, key[0], len(shared)), i})
		}
	}
	slices.SortFunc(order, func(a, b rankedKey) int {
		sign := cmp.Compare(a.rank, b.rank)
		for i := 0; sign == 0 && i < len(k.columns); i++ {
			sign = k.columns[i].column.Compare(k.keys[a.key][i], k.keys[b.key][i])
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
			t.Groups = []dataset.Group{{To: l.positions}}
		}
		return nil, nil
	}
	ring := newKeyring(by)
	codes, err := scanAll[uint32](ctx, pool, l.mem, l.spans, l.positions, ring.columns)
	if err != nil {
		return nil, err
	}
	ring.combine(codes)
	places, found := codes[0], ring.keys

	next := make([]uint32, len(found)) // each key's count, and then its next free row
	for _, key := range places {
		next[key]++
	}
	for i, key := range found {
		if !keep(key) {
			next[i] = nowhere
		}
	}
	order := ring.sorted(func(i int) bool { return next[i] != nowhere })
	rows := 0
	t.Groups = make([]dataset.Group, len(order))
	for i, ranked := range order {
		key := ranked.key
		t.Groups[i] = dataset.Group{Key: found[key], From: rows, To: rows + int(next[key])}
		next[key], rows = uint32(rows), t.Groups[i].To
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
	if t.Positions, err = dataset.Make[uint32](l.mem, rows); err != nil {
		return nil, err
	}
	for position, row := range places {
		if row != nowhere {
			t.Positions[row] = uint32(position)
		}
	}
	return places, nil
}
