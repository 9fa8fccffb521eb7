package ingest

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// checkEvery is how many short steps a loop takes between checks of its context.
const checkEvery = 1 << 14

// groupIndex numbers the distinct combinations of the --by columns.
type groupIndex struct {
	columns []*feature.Vocabulary
	// pairs[i] numbers the combinations of the columns up to i+1, by that of those before and its own code.
	pairs []map[uint64]uint32
	keys  dataset.Keys
}

func newGroupIndex(by []feature.Column) *groupIndex {
	k := &groupIndex{keys: dataset.Keys{Columns: make([]dataset.KeyColumn, len(by))}}
	for i := range by {
		k.columns = append(k.columns, feature.NewVocabulary(&by[i], feature.OfKeys, maxRows))
		if i > 0 {
			k.pairs = append(k.pairs, map[uint64]uint32{})
		}
	}
	return k
}

// tasks reads each column's codes, by position.
func (k *groupIndex) tasks(selected dataset.Mask, codes [][]uint32) (tasks []task) {
	for i, v := range k.columns {
		tasks = append(tasks, codesTask(v, selected, codes[i]))
	}
	return tasks
}

// combine takes each column's codes for n rows, and replaces the first's with indices into k.keys.
func (k *groupIndex) combine(ctx context.Context, codes [][]uint32, n int, selected dataset.Mask) error {
	parts := k.keys.Columns
	for i, column := range k.columns {
		values := column.Values()
		parts[i].Values, parts[i].Null = values.Values, values.Null
	}
	if len(k.columns) == 1 {
		k.keys.Count = k.columns[0].Len()
		return nil
	}
	for row, index := range codes[0][:n] {
		if row%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !selected.Has(row) {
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

// sorted returns the keys that keep picks, in order of value.
func (k *groupIndex) sorted(ctx context.Context, keep func([]dataset.Value) bool) ([]uint32, error) {
	order := make([]uint32, 0, max(1, k.keys.Count))
	var key []dataset.Value
	for i := range cap(order) {
		if i%checkEvery == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if key = k.keys.Append(key[:0], i); keep(key) {
			order = append(order, uint32(i))
		}
	}
	// The sort is stable, so the first column, which goes last, counts most.
	for i, v := range slices.Backward(k.columns) {
		byValue, err := v.Order(ctx)
		if err != nil {
			return nil, err
		}
		order = sortByCode(order, k.keys.Columns[i].Codes, byValue)
	}
	return order, nil
}

// sortByCode is a counting sort of keys, by the index of each one's code in byValue. If codes is nil,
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
	start := uint32(0)
	for _, code := range byValue {
		next[code], start = start, start+next[code]
	}
	for _, key := range keys {
		sorted[next[codeOf(key)]] = key
		next[codeOf(key)]++
	}
	return sorted
}

// readKeys returns each selected position's index among the keys. Without --by, that is 0.
func (l *loader) readKeys(ctx context.Context, pool *work.Pool, index *groupIndex) ([]uint32, error) {
	if len(index.columns) == 0 {
		return dataset.Zeros[uint32](l.mem, l.positions)
	}
	codes, err := makeColumns[uint32](l.mem, len(index.columns), l.positions)
	if err == nil {
		err = runTasks(ctx, pool, l.spans, index.tasks(l.selected, codes)...)
	}
	if err != nil {
		return nil, err
	}
	return codes[0], index.combine(ctx, codes, l.positions, l.selected)
}

// arrange sorts the selected rows into the groups that are kept. It sets the table's Groups, and its
// Positions and l.rowOf unless every row keeps its position.
func (l *loader) arrange(ctx context.Context, pool *work.Pool, keep func([]dataset.Value) bool) error {
	index := newGroupIndex(l.Columns.By)
	if len(index.columns) == 0 && l.selected == nil {
		l.table.Groups = dataset.Groups{Order: []uint32{0}, Ends: []uint32{uint32(l.positions)}}
		return nil
	}
	keys, err := l.readKeys(ctx, pool, index)
	if err != nil {
		return err
	}
	order, err := index.sorted(ctx, keep)
	if err != nil {
		return err
	}
	sizes := make([]uint32, max(1, index.keys.Count))
	for position, key := range keys {
		if l.selected.Has(position) {
			sizes[key]++
		}
	}
	firstRows := slices.Repeat([]uint32{noRow}, len(sizes))
	ends := make([]uint32, len(order))
	rows := uint32(0)
	for i, key := range order {
		firstRows[key], rows = rows, rows+sizes[key]
		ends[i] = rows
	}
	l.table.Groups = dataset.Groups{Keys: index.keys, Order: order, Ends: ends}
	return l.assignRows(keys, firstRows, int(rows))
}

// assignRows gives each selected position the next row of its key, and overwrites its key with that.
func (l *loader) assignRows(keys, nextRows []uint32, rows int) error {
	rowOf, moved := keys, false
	for position, key := range keys {
		row := uint32(noRow)
		if l.selected.Has(position) {
			row = nextRows[key]
		}
		rowOf[position] = row
		if row != noRow {
			nextRows[key]++
		}
		moved = moved || row != uint32(position)
	}
	if !moved {
		return nil
	}
	positions, err := dataset.Make[uint32](l.mem, rows)
	if err != nil {
		return err
	}
	for position, row := range rowOf {
		if row != noRow {
			positions[row] = uint32(position)
		}
	}
	l.rowOf, l.table.Positions = rowOf, positions
	return nil
}
