package ingest

import (
	"context"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// addMissingFlags adds a 0/1 feature for each numeric column that has a gap in a selected row, or for all.
func (in *Input) addMissingFlags(ctx context.Context, pool *work.Pool, all bool) error {
	features := slices.DeleteFunc(slices.Clone(in.Columns.Features), feature.Column.KeepsZeros)
	groups, hasMissing := groupColumns(features), make([]atomic.Bool, len(features))
	err := in.eachExtent(ctx, pool, func(pool *work.Pool, e extent) error {
		return eachColumn(ctx, pool, e.spans, len(groups), func(s span, file *opened, i int) error {
			return findMissing(ctx, s, file, groups[i], e.selected, hasMissing[groups[i].index:][:len(groups[i].columns)])
		})
	})
	for i, column := range features {
		if all || hasMissing[i].Load() {
			in.Columns.Features = append(in.Columns.Features, feature.Column{
				Name: column.Name + " is missing", Type: scalar.Type{Kind: scalar.Bool, Bits: 1}.String(), Form: feature.MissingFlag, Of: column.Name,
			})
		}
	}
	return err
}

// findMissing decodes a group's columns in a span, and marks those that have a gap.
func findMissing(ctx context.Context, s span, file *opened, group columnGroup, selected rowMask, hasMissing []atomic.Bool) error {
	const cells = 1 << 14
	step, columnWidth := max(1, cells/group.width), group.width/len(group.columns)
	to, err := newTarget(dataset.Heap{}, step, group.width, false, make([]uint32, step))
	if err != nil {
		return err
	}
	group.offset = 0
	reader := file.reader()
	var incomplete []int32
	for part, positions := range s.parts() {
		f, err := group.open(to, s.source, reader, part, 0)
		if err != nil {
			return err
		}
		err = positions.inSteps(ctx, step, func(position, n int) error {
			for i := range n {
				to.rowOf[i] = noRow
				if selected.has(position + i) {
					to.rowOf[i] = uint32(i)
				}
			}
			clear(to.incomplete)
			err := f.fill(0, n)
			incomplete = to.appendIncomplete(incomplete[:0])
			for _, row := range incomplete {
				for j := range hasMissing {
					if !hasMissing[j].Load() && slices.ContainsFunc(to.Row(int(row), nil)[j*columnWidth:][:columnWidth], missing) {
						hasMissing[j].Store(true)
					}
				}
			}
			return err
		})
		f.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// missingFlag is a cell of each row that says whether any of the cells from..to is missing.
type missingFlag struct{ cell, from, to int }

// missingFlags reports false if some flag does not follow a dense column of its name.
func missingFlags(features []feature.Column) (flags []missingFlag, ok bool) {
	ranges, offset := map[string]missingFlag{}, 0
	for i := range features {
		column := &features[i]
		if column.Form == feature.MissingFlag {
			flag, found := ranges[column.Of]
			if !found {
				return nil, false
			}
			flags = append(flags, missingFlag{offset, flag.from, flag.to})
		} else if !column.Sparse {
			ranges[column.Name] = missingFlag{from: offset, to: offset + column.Width()}
		}
		offset += column.Width()
	}
	return flags, true
}

// setMissingFlags fills the flags' cells, once the other features are in place.
func (in *Input) setMissingFlags(x *dataset.Matrix, incomplete []int32) {
	if x.IsFloat32() {
		setFlags(x.F32, x.Width, in.flags, incomplete)
	} else {
		setFlags(x.F64, x.Width, in.flags, incomplete)
	}
}

func setFlags[T exact.Float](cells []T, width int, flags []missingFlag, incomplete []int32) {
	if len(flags) == 0 {
		return
	}
	for row := range slices.Chunk(cells, width) {
		for _, flag := range flags {
			row[flag.cell] = 0
		}
	}
	for _, i := range incomplete {
		row := cells[int(i)*width:][:width]
		for _, flag := range flags {
			if slices.ContainsFunc(row[flag.from:flag.to], missing) {
				row[flag.cell] = 1
			}
		}
	}
}
