package feature

import (
	"math"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// blockRows is how many rows share a pass over the weights.
const blockRows = 8 * linalg.TileRows

// block is the memory that complete works in.
type block struct{ z, sums []float32 }

var blocks = sync.Pool{New: func() any { return new(block) }}

// complete computes the units of each row of phi from the features that the row begins with.
func (u *Units) complete(phi *dataset.Matrix, s *Standard) {
	if phi.IsFloat32() {
		complete(u, phi.F32, phi.Rows, s)
	} else {
		complete(u, phi.F64, phi.Rows, s)
	}
}

func complete[T exact.Float](u *Units, cells []T, rows int, s *Standard) {
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	features, count, panels := u.Features(), len(u.Offsets), u.packed()
	width, depth := features+count, features+1
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		b.z = linalg.Zeroed(b.z, n*depth)
		for i := range n {
			standardise(s, b.z[i*depth:], cells[(first+i)*width:][:features])
			b.z[i*depth+features] = 1
		}
		for unit := 0; unit < count; unit += panelColumns {
			b.sums = linalg.Zeroed(b.sums, n*panelColumns)
			linalg.MulAdd(b.sums, panelColumns, linalg.RowMajor(b.z, n, depth, depth), panels[unit*depth:], panelColumns, panelColumns)
			for i := range n {
				rectify(cells[(first+i)*width+features+unit:][:min(panelColumns, count-unit)], b.sums[i*panelColumns:])
			}
		}
	}
}

// standardise writes a row's whole numbers to z, and leaves those of NaNs alone.
func standardise[T exact.Float](s *Standard, z []float32, row []T) {
	for j, x := range row {
		switch value := math.RoundToEven((float64(x) - s.Mean[j]) * s.Scale[j]); {
		case math.Abs(value) <= s.Limit:
			z[j] = float32(value)
		case !math.IsNaN(value):
			z[j] = float32(math.Copysign(s.Limit, value))
		}
	}
}

// rectify sets each unit to max(0, sum). The signs are random, so it must not branch on them.
func rectify[T exact.Float](units []T, sums []float32) {
	for k, sum := range sums[:len(units)] {
		bits := int32(math.Float32bits(sum))
		units[k] = T(math.Float32frombits(uint32(bits &^ (bits >> 31))))
	}
}
