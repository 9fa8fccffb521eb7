package ingest

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// noRow is the place of a row that is not loaded.
const noRow = math.MaxUint32

// checkEvery is how many short steps a loop takes between looks at its context.
const checkEvery = 1 << 14

// groupIndex numbers the distinct combinations of the --by columns.
type groupIndex struct {
	columns []*vocabulary
	// pairs[i] numbers the combinations of the columns up to i+1, by that of those before and its own code.
	pairs []map[uint64]uint32
	keys  dataset.Keys
}

func (in *Input) newGroupIndex() *groupIndex {
	by := in.Columns.By
	k := &groupIndex{keys: dataset.Keys{Columns: make([]dataset.KeyColumn, len(by))}}
	for i := range by {
		if k.columns = append(k.columns, newVocabulary(&by[i], groupKeys, MaxRows)); i > 0 {
			k.pairs = append(k.pairs, map[uint64]uint32{})
		}
		if in.keyMatchers != nil {
			k.columns[i].matcher = in.keyMatchers[i]
		}
	}
	return k
}

// combine takes each column's codes for some rows, and replaces the first's with indices into k.keys.
func (k *groupIndex) combine(ctx context.Context, codes [][]uint32, selected rowMask) error {
	parts := k.keys.Columns
	for i, column := range k.columns {
		parts[i].Values, parts[i].Null = column.values.Texts, column.null
	}
	if len(k.columns) == 1 {
		k.keys.Count = k.columns[0].values.len()
		return nil
	}
	for row, index := range codes[0] {
		if row%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !selected.has(row) {
			continue
		}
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
	return nil
}

// sorted returns some of the keys in order of value.
func (k *groupIndex) sorted(ctx context.Context, wanted func(key int) bool) ([]uint32, error) {
	var order []uint32
	for i := range max(1, k.keys.Count) {
		if wanted(i) {
			order = append(order, uint32(i))
		}
	}
	// The sort is stable, so the first column, which goes last, counts most.
	for i, v := range slices.Backward(k.columns) {
		byValue, err := v.order(ctx)
		if err != nil {
			return nil, err
		}
		order = sortByCode(order, k.keys.Columns[i].Codes, byValue)
	}
	return order, nil
}

// sortByCode is a counting sort of keys, by the place of each one's code in byValue. If codes is nil,
// a key is its own code.
func sortByCode(keys, codes, byValue []uint32) []uint32 {
	codeOf := func(key uint32) uint32 {
		if codes == nil {
			return key
		}
		return codes[key]
	}
	next, sorted := make([]uint32, len(byValue)), make([]uint32, len(keys))
	for _, key := range keys {
		next[codeOf(key)]++
	}
	placed := uint32(0)
	for _, code := range byValue {
		next[code], placed = placed, placed+next[code]
	}
	for _, key := range keys {
		sorted[next[codeOf(key)]] = key
		next[codeOf(key)]++
	}
	return sorted
}

// readKeys returns each selected position's index among the keys. Without --by, that is 0.
func (l *loading) readKeys(ctx context.Context, pool *work.Pool, index *groupIndex) ([]uint32, error) {
	if len(index.columns) == 0 {
		codes, err := dataset.Make[uint32](l.mem, l.positions)
		clear(codes)
		return codes, err
	}
	codes, err := scanAll[uint32](ctx, pool, l.mem, l.extent, index.columns)
	if err != nil {
		return nil, err
	}
	return codes[0], index.combine(ctx, codes, l.selected)
}

// arrange sorts the selected rows into the groups that are kept, and sets the table's Groups and
// Positions. It returns the row for each position, or nil if every row keeps its own.
func (l *loading) arrange(ctx context.Context, pool *work.Pool, keep func([]dataset.Value) bool) ([]uint32, error) {
	t, index := l.table, l.newGroupIndex()
	if len(index.columns) == 0 && l.selected == nil {
		t.Groups = dataset.Groups{Order: []uint32{0}, Ends: []uint32{uint32(l.positions)}}
		return nil, nil
	}
	places, err := l.readKeys(ctx, pool, index)
	if err != nil {
		return nil, err
	}

	next := make([]uint32, max(1, index.keys.Count)) // each key's count, and then its next free row
	for position, key := range places {
		if l.selected.has(position) {
			next[key]++
		}
	}
	var key []dataset.Value
	for i := range next {
		if i%checkEvery == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if key = index.keys.Append(key[:0], i); !keep(key) {
			next[i] = noRow
		}
	}
	order, err := index.sorted(ctx, func(i int) bool { return next[i] != noRow })
	if err != nil {
		return nil, err
	}
	rows := uint32(0)
	t.Groups = dataset.Groups{Keys: index.keys, Order: order, Ends: make([]uint32, len(order))}
	for i, key := range order {
		next[key], rows = rows, rows+next[key]
		t.Groups.Ends[i] = rows
	}

	moved := false
	for position, key := range places {
		row := uint32(noRow)
		if l.selected.has(position) {
			row = next[key]
		}
		if places[position] = row; row != noRow {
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
		if row != noRow {
			t.Positions[row] = uint32(position)
		}
	}
	return places, nil
}
