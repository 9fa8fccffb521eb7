package dataset

import (
	"slices"
	"sync"

	"github.com/viterin/vek"

	"plabatch/internal/exact"
)

const (
	// tileCells is about how many cells go through vek at once: enough to hide the cost of a call.
	tileCells = 1024
	// tileVectors is how many vectors of its size a tile can give out, its own cells among them.
	tileVectors = 5
)

// tile gathers a few rows at a time into one float64 vector.
type tile struct {
	rows   int
	cells  []float64
	narrow []float32
	store  []float64 // the vectors given out, with room for the rest
}

// tiles spares a run of many small groups the garbage.
var tiles = sync.Pool{New: func() any { return new(tile) }}

// newTile returns a tile for going through the given number of rows. It goes back to tiles after.
func newTile(width, rows int) *tile {
	t := tiles.Get().(*tile)
	t.rows = max(1, min(tileCells/width, rows/8))
	size := t.rows * width
	t.store, t.narrow = slices.Grow(t.store[:0], tileVectors*size)[:size], slices.Grow(t.narrow[:0], size)
	t.cells = t.store[:size:size]
	return t
}

func (t *tile) zeros() []float64 {
	from := len(t.store)
	t.store = t.store[:from+len(t.cells)]
	clear(t.store[from:])
	return slices.Clip(t.store[from:])
}

// repeated returns a copy of row for each row of the tile.
func (t *tile) repeated(row []float64) []float64 {
	copies := t.zeros()
	for at := 0; at < len(copies); at += len(row) {
		copy(copies[at:], row)
	}
	return copies
}

// centred returns the given rows of x less origin, which is repeated.
func (t *tile) centred(x *Matrix, rows []int32, origin []float64) []float64 {
	cells := t.cells[:len(rows)*x.Width]
	switch first, inOrder := int(rows[0])*x.Width, consecutive(rows); {
	case inOrder && x.IsFloat32():
		vek.FromFloat32_Into(cells, x.F32[first:][:len(cells)])
	case inOrder:
		return vek.Sub_Into(cells, x.F64[first:][:len(cells)], origin[:len(cells)])
	case x.IsFloat32():
		gatherRows(t.narrow[:len(cells)], x.F32, x.Width, rows)
		vek.FromFloat32_Into(cells, t.narrow[:len(cells)])
	default:
		gatherRows(cells, x.F64, x.Width, rows)
	}
	vek.Sub_Inplace(cells, origin[:len(cells)])
	return cells
}

func gatherRows[T exact.Float](to, from []T, width int, rows []int32) {
	// Touching each row first lets the cache misses overlap.
	for i, row := range rows {
		to[i*width], to[(i+1)*width-1] = from[int(row)*width], from[int(row+1)*width-1]
	}
	for i, row := range rows {
		copy(to[i*width:][:width], from[int(row)*width:])
	}
}

func consecutive(rows []int32) bool {
	for i, row := range rows {
		if row != rows[0]+int32(i) {
			return false
		}
	}
	return true
}
