package ingest

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// readIDs formats the ID of every position.
func (l *loader) readIDs(ctx context.Context, pool *work.Pool) error {
	column := l.Columns.ID
	if column == nil {
		return nil
	}
	ends, err := dataset.Zeros[int64](l.mem, l.positions) // first each ID's length
	if err != nil {
		return err
	}
	var mu sync.Mutex
	runs := map[int][]byte{} // the IDs of some consecutive rows, by the position of the first
	as := column.ValueType()
	err = runTasks(ctx, pool, l.spans, valuesTask(column.Name, func(r feature.ValueReader, position, n int) error {
		text, err := formatIDs(r, as, ends[position:][:n])
		if err == nil {
			text, err = dataset.Clone(l.mem, text)
			mu.Lock()
			defer mu.Unlock()
			runs[position] = text
		}
		return err
	}))
	if err != nil {
		return err
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	ids := &dataset.Texts{Ends: ends}
	if ids.Bytes, err = dataset.Make[byte](l.mem, int(ends[len(ends)-1])); err != nil {
		return err
	}
	rest := ids.Bytes
	for _, position := range slices.Sorted(maps.Keys(runs)) {
		rest = rest[copy(rest, runs[position]):]
	}
	l.table.IDs = ids
	return nil
}

// formatIDs returns the texts of the next rows, concatenated, and sets their lengths. That of a null stays 0.
func formatIDs(r feature.ValueReader, as scalar.Type, lengths []int64) (text []byte, err error) {
	text, stored := make([]byte, 0, 16*len(lengths)), r.Type()
	err = r.Read(len(lengths), func(v *scalar.Values, from, to int) error {
		for i := from; i < to; i++ {
			start := len(text)
			if text = stored.AppendText(text, v, i, as); !utf8.Valid(text[start:]) {
				text = append(text[:start], bytes.ToValidUTF8(text[start:], []byte("\uFFFD"))...)
			}
			lengths[0], lengths = int64(len(text)-start), lengths[1:]
		}
		return nil
	}, func() error { lengths = lengths[1:]; return nil })
	return text, err
}
