// Package score estimates many planes' scores on a block of rows at once, each within a proved
// bound. The estimates differ between CPUs, so they only rule outcomes out: what they leave open is
// settled by dataset.Matrix.Score, and none of them is published.
package score

import (
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// method is a way to estimate scores.
type method int

const (
	exactly method = iota // Matrix.Score, on demand
	byDots                // a dot product, on demand
	byTiles               // a matrix product, of every row and every plane
)

// Planes is some planes, laid out for scoring. Goroutines may share it once it is prepared.
type Planes struct {
	planes    []dataset.Plane
	norms     []float64
	method    method
	stride    int // the number of planes, padded if the method needs it
	blockRows int
	f32       packed[float32] // for a float32 matrix
	f64       packed[float64] // for a float64 one
	sparse    []linalg.Lanes  // for each group of planes, their weights for each sparse feature
}

// packed holds the dense weights and the biases, rounded to T.
type packed[T exact.Float] struct {
	// weights go plane by plane for dot products. For tiles they go by groups of planes, and within
	// a group feature by feature.
	weights []T
	biases  []T
}

// A block's cells and its scores each stay in the second-level cache.
const (
	blockCells  = 1 << 15
	blockScores = 1 << 14
	minRows     = 2 * linalg.TileRows
	maxRows     = 42 * linalg.TileRows
)

// Prepare lays out the planes for matrices with the features and cell type of x, reusing p's memory.
// About perRow of the planes will be wanted for each of so many rows, which affects only the speed.
func (p *Planes) Prepare(x *dataset.Matrix, planes []dataset.Plane, rows int, perRow float64) {
	p.planes, p.norms = planes, p.norms[:0]
	for _, plane := range planes {
		p.norms = append(p.norms, exact.Norm(plane.W, 0))
	}
	p.pack(x, cheapest(x, len(planes), float64(rows), perRow))
}

// PrepareIn is Prepare with the weights in the given memory.
func (p *Planes) PrepareIn(from dataset.Allocator, x *dataset.Matrix, planes []dataset.Plane, rows int, perRow float64) (err error) {
	how := cheapest(x, len(planes), float64(rows), perRow)
	padded := linalg.Padded[float32](len(planes))
	switch {
	case how == exactly:
	case x.IsFloat32():
		p.f32.weights, err = dataset.Make[float32](from, padded*x.Width)
	default:
		p.f64.weights, err = dataset.Make[float64](from, padded*x.Width)
	}
	if err == nil && how == byTiles && x.Sparse != nil {
		var table []float32
		table, err = dataset.Make[float32](from, padded*x.Sparse.Width)
		p.sparse = unsafe.Slice((*linalg.Lanes)(unsafe.Pointer(unsafe.SliceData(table))), len(table)/len(linalg.Lanes{}))
	}
	if err == nil {
		p.Prepare(x, planes, rows, perRow)
	}
	return err
}

// Norm returns the norm of plane k's weights.
func (p *Planes) Norm(k int) float64 { return p.norms[k] }

// BlockRows returns the best number of rows for a Block.
func (p *Planes) BlockRows() int { return p.blockRows }

// cheapest chooses a method by its cost in cycles, as BenchmarkCheck in package audit measured it.
func cheapest(x *dataset.Matrix, planes int, rows, perRow float64) method {
	const (
		perExact, perExactCell = 30, 1.5
		perDot, perTileRow     = 12, 6
		perBlock               = 300
	)
	width, columns := float64(x.Width), float64(linalg.TileColumns[float64]())
	if x.IsFloat32() {
		columns = float64(linalg.TileColumns[float32]())
	}
	if x.Sparse != nil {
		// Filling the table of weights must not cost more than it saves, in time or in memory.
		padded := float64(linalg.Padded[float32](planes))
		entries := float64(x.Sparse.Entries()) / float64(max(1, x.Rows))
		if 4*perRow >= padded && rows*perRow*(width+entries) > padded*float64(x.Features()) {
			return byTiles
		}
		return exactly
	}
	groups := math.Ceil(float64(planes) / columns)
	exactCost := rows * perRow * (perExact + perExactCell*width)
	dotCost := perBlock + float64(planes)*width + rows*perRow*(perDot+2*width/columns)
	tileCost := perBlock + groups*columns*width + rows*groups*(perTileRow+width)
	switch min(exactCost, dotCost, tileCost) {
	case exactCost:
		return exactly
	case dotCost:
		return byDots
	}
	return byTiles
}

func (p *Planes) pack(x *dataset.Matrix, how method) {
	p.method, p.stride = how, len(p.planes)
	switch {
	case how == exactly:
	case x.IsFloat32():
		p.f32.pack(p, x.Width)
	default:
		p.f64.pack(p, x.Width)
	}
	if how == byTiles && x.Sparse != nil {
		p.packSparse(x)
	}
	rows := min(maxRows, blockCells/max(1, x.Width), blockScores/max(1, p.stride))
	p.blockRows = max(minRows, rows-rows%linalg.TileRows)
}

func (to *packed[T]) pack(p *Planes, width int) {
	group := 1
	if p.method == byTiles {
		group, p.stride = linalg.TileColumns[T](), linalg.Padded[T](len(p.planes))
	}
	to.weights, to.biases = linalg.Zeroed(to.weights, p.stride*width), linalg.Zeroed(to.biases, p.stride)
	for k, plane := range p.planes {
		at := k/group*group*width + k%group
		for j, weight := range plane.W[:width] {
			to.weights[at+j*group] = T(weight)
		}
		to.biases[k] = T(plane.Bias)
	}
}

func (p *Planes) packSparse(x *dataset.Matrix) {
	const group = len(linalg.Lanes{})
	width := x.Sparse.Width
	p.sparse = linalg.Resized(p.sparse, linalg.Padded[float32](len(p.planes))/group*width)
	for first := 0; first < len(p.planes); first += group {
		planes := p.planes[first:min(first+group, len(p.planes))]
		table := p.sparse[first/group*width:][:width]
		for j := range table {
			table[j] = linalg.Lanes{}
			for k := range planes {
				table[j][k] = float32(planes[k].W[x.Width+j])
			}
		}
	}
}
