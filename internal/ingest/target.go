package ingest

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// target is a matrix that several workers fill, each its own cells.
type target struct {
	dataset.Matrix
	rowOf        []uint32 // the row for each position; nil if they are the same
	selected     rowMask  // the positions that meet --where
	incomplete   []uint32 // a bit for each row
	makeResidual func() error
}

func newTarget(mem dataset.Allocator, rows, width int, isFloat32 bool, rowOf []uint32) (t *target, err error) {
	t = &target{rowOf: rowOf}
	if t.Matrix, err = dataset.NewMatrix(mem, rows, width, isFloat32); err != nil {
		return nil, err
	}
	if t.incomplete, err = dataset.Make[uint32](mem, rows/32+1); err != nil {
		return nil, err
	}
	clear(t.incomplete)
	t.makeResidual = sync.OnceValue(func() (err error) {
		if t.Residual, err = dataset.Make[int16](mem, rows*width); err != nil {
			return allocationError{err}
		}
		clear(t.Residual)
		return nil
	})
	return t, nil
}

// touchPages has each worker fault in its own share of some memory, whose content is lost. Workers that
// scatter rows over fresh memory would all fault on the same huge pages, and each clear a copy.
func touchPages(ctx context.Context, pool *work.Pool, memory []byte) error {
	const page, share = 4 << 10, 8 << 20
	return pool.Spans(ctx, len(memory), share, func(_, from, to int) error {
		for at := from; at < to; at += page {
			memory[at] = 0
		}
		return nil
	})
}

// rowAt returns the row of a position, or noRow.
func rowAt(rowOf []uint32, position int) uint32 {
	if rowOf == nil {
		return uint32(position)
	}
	return rowOf[position]
}

func (t *target) row(position int) uint32 { return rowAt(t.rowOf, position) }

// rows returns the rows of as many positions as buffer has room for.
func (t *target) rows(position int, buffer []uint32) []uint32 {
	if t.rowOf != nil {
		return t.rowOf[position:][:len(buffer)]
	}
	for i := range buffer {
		buffer[i] = uint32(position + i)
	}
	return buffer
}

func (t *target) markIncomplete(row uint32) {
	atomic.OrUint32(&t.incomplete[row/32], 1<<(row%32))
}

// setResiduals records what the integers from a cell onward exceed their floats by.
func (t *target) setResiduals(row uint32, column int, residuals []int16) error {
	if row == noRow || !slices.ContainsFunc(residuals, func(residual int16) bool { return residual != 0 }) {
		return nil
	}
	if err := t.makeResidual(); err != nil {
		return err
	}
	copy(t.RowResidual(int(row))[column:], residuals)
	return nil
}

func (t *target) countIncomplete() (count int) {
	for _, word := range t.incomplete {
		count += bits.OnesCount32(word)
	}
	return count
}

func (t *target) appendIncomplete(rows []int32) []int32 {
	for i, word := range t.incomplete {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, int32(32*i+bits.TrailingZeros32(word)))
		}
	}
	return rows
}

// missing reports whether x is NaN or infinite.
func missing[T exact.Float](x T) bool { return x*0 != 0 }
