// Package score estimates many planes' scores on a block of rows at once, each within a proved
// bound. The estimates differ between CPUs, so they are never published: they only rule outcomes out,
// and dataset.Matrix.Score decides the rest.
package score

import (
	"cmp"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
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
	sparse    []float32       // the weights of the sparse features, interleaved
}

// packed holds the dense weights and the biases, rounded to T.
type packed[T exact.Float] struct {
	weights []T // plane by plane for dot products, and interleaved for tiles
	biases  []T
}

// A block's cells and its scores each stay in the second-level cache.
const (
	blockCells  = 1 << 15
	blockScores = 1 << 14
	minRows     = 2 * linalg.TileRows
	maxRows     = 42 * linalg.TileRows
)

// Prepare lays out the planes for matrices with the features and cell type of x. The layout is allocated from
// memory, or reuses p's own if that is nil. The number of rows, and how many planes each needs on average,
// affect only the speed.
func (p *Planes) Prepare(memory dataset.Allocator, x *dataset.Matrix, planes []dataset.Plane, rows int, perRow float64) error {
	if memory != nil {
		*p = Planes{}
	}
	p.planes, p.norms = planes, appendNorms(p.norms[:0], planes)
	return p.pack(cmp.Or[dataset.Allocator](memory, dataset.Heap{}), x, cheapest(x, len(planes), float64(rows), perRow))
}

func appendNorms(norms []float64, planes []dataset.Plane) []float64 {
	for _, plane := range planes {
		norms = append(norms, exact.Norm(plane.W, 0))
	}
	return norms
}

// Norm returns the norm of plane k's weights.
func (p *Planes) Norm(k int) float64 { return p.norms[k] }

// BlockRows returns the best number of rows for a Block.
func (p *Planes) BlockRows() int { return p.blockRows }

// cheapest chooses a method by its cost in cycles, as measured by BenchmarkCheck in package audit.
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
	perTileCell := 1.0
	if linalg.HasTallTiles {
		perTileCell = 0.5
	}
	exactCost := rows * perRow * (perExact + perExactCell*width)
	dotCost := perBlock + float64(planes)*width + rows*perRow*(perDot+2*width/columns)
	tileCost := perBlock + groups*columns*width + rows*groups*(perTileRow+perTileCell*width)
	switch min(exactCost, dotCost, tileCost) {
	case exactCost:
		return exactly
	case dotCost:
		return byDots
	}
	return byTiles
}

func (p *Planes) pack(memory dataset.Allocator, x *dataset.Matrix, how method) (err error) {
	p.method, p.stride, p.blockRows = how, len(p.planes), BlockRows(x.Width, len(p.planes))
	switch {
	case how == exactly:
	case x.IsFloat32():
		err = p.f32.pack(memory, p, x.Width)
	default:
		err = p.f64.pack(memory, p, x.Width)
	}
	if err == nil && how == byTiles {
		p.sparse, err = interleave(memory, p.sparse, p.planes, len(linalg.Lanes{}), x.Width, x.Features())
	}
	return err
}

// BlockRows returns the best number of rows for a block of scores by so many planes.
func BlockRows(width, planes int) int {
	return max(minRows, min(maxRows, blockCells/max(1, width), blockScores/max(1, planes))/minRows*minRows)
}

func (to *packed[T]) pack(memory dataset.Allocator, p *Planes, width int) (err error) {
	group := 1
	if p.method == byTiles {
		group, p.stride = linalg.TileColumns[T](), linalg.Padded[T](len(p.planes))
	}
	to.biases = linalg.Zeroed(to.biases, p.stride)
	for k, plane := range p.planes {
		to.biases[k] = T(plane.Bias)
	}
	to.weights, err = interleave(memory, to.weights, p.planes, group, 0, width)
	return err
}

// interleave returns the weights of the features from..to, ordered by group of planes, then by feature, then by
// plane. Zeros pad the last group. It reuses earlier.
func interleave[T exact.Float](memory dataset.Allocator, earlier []T, planes []dataset.Plane, group, from, to int) ([]T, error) {
	weights, err := dataset.Grow(memory, earlier, work.SpanCount(len(planes), group)*group*(to-from))
	if err != nil {
		return nil, err
	}
	clear(weights)
	next := weights
	for planes := range slices.Chunk(planes, group) {
		for j := from; j < to; j++ {
			for k := range planes {
				next[k] = T(planes[k].W[j])
			}
			next = next[group:]
		}
	}
	return weights, nil
}
