package ingest

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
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
	order := make([]uint32, 0, len(found))
	for i, key := range found {
		if keep(key) {
			order = append(order, uint32(i))
		} else {
			next[i] = nowhere
		}
	}
	slices.SortFunc(order, func(a, b uint32) (sign int) {
		for i := 0; i < len(by) && sign == 0; i++ {
			sign = by[i].Compare(found[a][i], found[b][i])
		}
		return sign
	})
	rows := 0
	t.Groups = make([]dataset.Group, len(order))
	for i, key := range order {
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
