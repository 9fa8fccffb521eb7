package ingest

import (
	"context"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// code is an index into a vocabulary.
type code interface{ uint16 | uint32 }

// scan reads a span's column into v, and its codes into to, by position.
func scan[T code](ctx context.Context, s span, file *opened, v *vocabulary, selected rowMask, to []T) error {
	reader := file.reader()
	var block [2048]uint32
	for part, positions := range s.parts() {
		e, err := v.encoder(s.source, reader, part)
		if err != nil {
			return err
		}
		err = positions.inSteps(ctx, len(block), func(position, n int) error {
			err := e.read(block[:n], selected.from(position))
			if to != nil {
				storeCodes(to[position:], block[:n])
			}
			return err
		})
		e.close()
		if err != nil {
			return err
		}
	}
	return nil
}

func storeCodes[T code](to []T, codes []uint32) {
	to = to[:len(codes)]
	for i, code := range codes {
		to[i] = T(code)
	}
}

// scanAll reads columns, and returns their codes by position. Nil vocabularies are passed over.
func scanAll[T code](ctx context.Context, pool *work.Pool, mem dataset.Allocator, e extent, columns []*vocabulary) (codes [][]T, err error) {
	codes = make([][]T, len(columns))
	var present []int
	for i, v := range columns {
		if v != nil {
			present = append(present, i)
			if codes[i], err = dataset.Make[T](mem, e.positions); err != nil {
				return nil, err
			}
		}
	}
	return codes, eachColumn(ctx, pool, e.spans, len(present), func(s span, file *opened, i int) error {
		return scan(ctx, s, file, columns[present[i]], e.selected, codes[present[i]])
	})
}
