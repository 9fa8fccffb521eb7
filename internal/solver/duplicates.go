package solver

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"plabatch/internal/dataset"
)

// sampleCells is how many cells from the middle of a dense row are hashed first. They distinguish
// most rows without reading the rest.
const sampleCells = 32

// Duplicates finds the equal rows of a matrix when they are first needed, once for all its models.
type Duplicates struct {
	x      *dataset.Matrix
	memory dataset.Allocator

	once    sync.Once
	repeats []repeat // ascending by row
	err     error
}

// repeat is a row that equals an earlier one, and the first such.
type repeat struct{ row, first int32 }

// NewDuplicates returns a finder for x that takes 16 to 32 bytes a row from memory, if it is used.
func NewDuplicates(x *dataset.Matrix, memory dataset.Allocator) *Duplicates {
	return &Duplicates{x: x, memory: memory}
}

// conflict returns two of the examples that are equal rows with different labels, or nil.
func (d *Duplicates) conflict(ctx context.Context, examples []dataset.Example) ([]dataset.Example, error) {
	d.once.Do(func() { d.err = d.find(ctx) })
	find := func(row int32) (dataset.Example, bool) {
		at, found := slices.BinarySearchFunc(examples, int(row), func(e dataset.Example, row int) int { return e.Row() - row })
		return examples[min(at, len(examples)-1)], found
	}
	earliest := map[int32]dataset.Example{} // of the examples that equal a first row
	next := 0
	for _, r := range d.repeats {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		for next < len(examples) && examples[next].Row() < int(r.row) {
			next++
		}
		if next == len(examples) || examples[next].Row() != int(r.row) {
			continue
		}
		earlier, found := earliest[r.first]
		if !found {
			if earlier, found = find(r.first); !found {
				earlier = examples[next]
			}
			earliest[r.first] = earlier
		}
		if earlier.Y() != examples[next].Y() {
			return []dataset.Example{earlier, examples[next]}, nil
		}
	}
	return nil, d.err
}

// find lists the repeats. The hash is seeded afresh so that no data can be slow every time, and the
// result does not depend on it.
func (d *Duplicates) find(ctx context.Context) error {
	slots, err := dataset.Zeros[uint64](d.memory, 2<<bits.Len(uint(d.x.Rows)))
	if err != nil {
		return err
	}
	table, seed := rowTable(slots), rand.Uint64()
	from := max(0, d.x.Width-sampleCells) / 2
	to := min(d.x.Width, from+sampleCells)
	var hashes, fetched [64]uint64
	for start := 0; start < d.x.Rows; start += len(hashes) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		count := min(len(hashes), d.x.Rows-start)
		// Reading ahead in these short loops lets the cache misses overlap.
		for i := 0; i < count && to < d.x.Width; i++ {
			fetched[i] = d.cell(start+i, from) + d.cell(start+i, (from+to)/2) + d.cell(start+i, to-1)
		}
		for i := range count {
			hashes[i] = d.hash(start+i, from, to, seed)
		}
		for i, hash := range hashes[:count] {
			fetched[i] += *table.slot(hash)
		}
		runtime.KeepAlive(&fetched)
		for i, hash := range hashes[:count] {
			// The first row with a sample is stored under its hash, and the others under the whole row's.
			row := start + i
			first := table.findOrAdd(row, hash, func(int) bool { return true })
			if first != row && !d.equal(first, row) {
				first = table.findOrAdd(row, d.hash(row, 0, d.x.Width, ^seed), func(other int) bool { return d.equal(other, row) })
			}
			if first != row {
				d.repeats = append(d.repeats, repeat{int32(row), int32(first)})
			}
		}
	}
	return nil
}

// rowTable is an open-addressed hash table whose length is a power of two. A slot holds the top
// half of a hash and one more than a row, or zero.
type rowTable []uint64

func (t rowTable) slot(at uint64) *uint64 { return &t[at&uint64(len(t)-1)] }

// findOrAdd returns the first row with this hash that matches, or adds and returns the given row.
func (t rowTable) findOrAdd(row int, hash uint64, matches func(other int) bool) int {
	for at := hash; ; at++ {
		slot := t.slot(at)
		if *slot == 0 {
			*slot = hash>>32<<32 | uint64(row+1)
			return row
		}
		if other := int(uint32(*slot)) - 1; *slot>>32 == hash>>32 && matches(other) {
			return other
		}
	}
}

// hash mixes a row's dense cells from..to and its sparse entries that are not zero.
func (d *Duplicates) hash(row, from, to int, seed uint64) (hash uint64) {
	x := d.x
	for j := from; j < to; j++ {
		hash += mix(d.cell(row, j), j, seed)
	}
	for j, residual := range x.RowResidual(row) {
		hash += mix(uint64(residual), ^j, seed)
	}
	for column, value := range x.Sparse.All(row) {
		if value != 0 {
			hash += mix(math.Float64bits(value), x.Width+column, seed)
		}
	}
	return mix(hash, 0, seed)
}

func mix(value uint64, feature int, seed uint64) uint64 {
	high, low := bits.Mul64(value^seed, (uint64(feature)+seed)*0x9e3779b97f4a7c15|1)
	return high ^ low
}

// cell returns a value's bits. They are the same for both zeros, and make a NaN equal itself.
func (d *Duplicates) cell(row, j int) uint64 { return math.Float64bits(d.x.At(row, j) + 0) }

// entry is cell for a sparse value.
func entry(values []float64, k int) uint64 {
	if values == nil {
		return 1
	}
	return math.Float64bits(values[k] + 0)
}

func (d *Duplicates) equal(a, b int) bool {
	for j := range d.x.Width {
		if d.cell(a, j) != d.cell(b, j) {
			return false
		}
	}
	columnsA, valuesA := d.x.Sparse.Row(a)
	columnsB, valuesB := d.x.Sparse.Row(b)
	for i, j := 0, 0; i < len(columnsA) || j < len(columnsB); {
		switch {
		case i < len(columnsA) && entry(valuesA, i) == 0:
			i++
		case j < len(columnsB) && entry(valuesB, j) == 0:
			j++
		case i == len(columnsA) || j == len(columnsB) || columnsA[i] != columnsB[j] || entry(valuesA, i) != entry(valuesB, j):
			return false
		default:
			i, j = i+1, j+1
		}
	}
	return slices.Equal(d.x.RowResidual(a), d.x.RowResidual(b))
}
