package score

import (
	"math"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// lanes is how many planes lie side by side in an ExactPlanes: one row of a float64 tile.
const lanes = 8

// ExactPlanes is some planes, laid out for an ExactBlock. Goroutines may share it once it is prepared.
type ExactPlanes struct {
	planes []dataset.Plane
	norms  []float64
	// weights goes by groups of planes, and within a group by feature: the even dense ones, the odd
	// dense ones, then the sparse. It is nil if the planes are too few to gain from it.
	weights []float64
}

// Prepare lays out the planes for matrices with the features of x.
func (p *ExactPlanes) Prepare(from dataset.Allocator, x *dataset.Matrix, planes []dataset.Plane) (err error) {
	*p = ExactPlanes{planes: planes, norms: appendNorms(nil, planes)}
	if len(planes) < 3 {
		return nil
	}
	features, evens := x.Features(), (x.Width+1)/2
	if p.weights, err = dataset.Make[float64](from, linalg.Padded[float64](len(planes))*features); err != nil {
		return err
	}
	for first := 0; first < len(planes); first += lanes {
		group, table := planes[first:min(first+lanes, len(planes))], p.weights[first*features:]
		for j := range features {
			at := j
			if j < x.Width {
				at = j%2*evens + j/2
			}
			row := (*[lanes]float64)(table[at*lanes:])
			*row = [lanes]float64{}
			for k := range group {
				row[k] = group[k].W[j]
			}
		}
	}
	return nil
}

// Norm returns the norm of plane k's weights.
func (p *ExactPlanes) Norm(k int) float64 { return p.norms[k] }

// ExactBlock holds Matrix.Score, bit for bit, for every plane at every row of a small matrix. It
// vectorises across planes or rows, which leaves each sum its own order. It is for one goroutine at a time.
type ExactBlock struct {
	rows   int
	scores []float64 // plane by plane

	wide    []float64
	sums    [2][]float64 // over the even and the odd features; row by row, then plane by plane
	pairs   [][2]float64
	entries [2][]entry
}

// entry is a sparse value, and where a group's weights for it start.
type entry struct {
	at    int
	value float64
}

// Scores returns plane k's score at each row.
func (b *ExactBlock) Scores(k int) []float64 { return b.scores[k*b.rows:][:b.rows] }

// Load scores the rows of x, reusing the block's memory.
func (b *ExactBlock) Load(p *ExactPlanes, x *dataset.Matrix) {
	b.rows, b.scores = x.Rows, linalg.Resized(b.scores, x.Rows*len(p.planes))
	switch {
	case p.weights != nil:
		b.sumAcrossPlanes(p, x)
	case x.Sparse == nil:
		b.sumAcrossRows(p, x)
	default:
		for k, plane := range p.planes {
			for row := range x.Rows {
				b.scores[k*b.rows+row] = x.Score(plane, row)
			}
		}
		return
	}
	radius, _ := measure(x, 0, x.Rows)
	for k, plane := range p.planes {
		floor := exact.RoundedFloor(len(plane.W), p.norms[k]*radius, plane.Bias)
		scores := b.Scores(k)
		for row, sum := range scores {
			scores[row] = sum + plane.Bias
			if !(math.Abs(sum+plane.Bias) > floor) {
				scores[row] = x.Score(plane, row)
			}
		}
	}
}

// sumAcrossRows and sumAcrossPlanes set the scores to the rounded sums, without the biases.
func (b *ExactBlock) sumAcrossRows(p *ExactPlanes, x *dataset.Matrix) {
	b.pairs = linalg.Resized(b.pairs, x.Rows)
	for k, plane := range p.planes {
		if x.IsFloat32() {
			linalg.AlternatingDots(b.pairs, x.F32, plane.W)
		} else {
			linalg.AlternatingDots(b.pairs, x.F64, plane.W)
		}
		scores := b.Scores(k)
		for row, pair := range b.pairs {
			scores[row] = pair[0] + pair[1]
		}
	}
}

func (b *ExactBlock) sumAcrossPlanes(p *ExactPlanes, x *dataset.Matrix) {
	cells, stride := x.F64, linalg.Padded[float64](len(p.planes))
	if len(x.F32) > 0 {
		b.wide = linalg.Resized(b.wide, x.Rows*x.Width)
		cells = vek.FromFloat32_Into(b.wide, x.F32[:len(b.wide)])
	}
	for parity := range b.sums {
		b.sums[parity] = linalg.Zeroed(b.sums[parity], x.Rows*stride)
		for first := 0; first < stride && parity < x.Width; first += lanes {
			left := linalg.Left[float64]{Data: cells[parity:], Rows: x.Rows, Columns: (x.Width + 1 - parity) / 2, RowStride: x.Width, ColumnStride: 2}
			linalg.MulAdd(b.sums[parity][first:], stride, left, p.weights[first*x.Features()+parity*((x.Width+1)/2)*lanes:], lanes, lanes)
		}
	}
	for row := 0; row < x.Rows && x.Sparse != nil; row++ {
		next, _ := x.Sparse.Row(min(row+1, x.Rows-1))
		for first := 0; first < stride; first += lanes {
			linalg.Prefetch(p.weights[first*x.Features()+x.Width*lanes:], next)
		}
		for parity, entries := range b.splitSparse(x, row) {
			for first := 0; first < stride; first += lanes {
				addEntries((*[lanes]float64)(b.sums[parity][row*stride+first:]), p.weights[first*x.Features():], entries)
			}
		}
	}
	even, odd := b.sums[0], b.sums[1][:len(b.sums[0])]
	for k := range p.planes {
		scores := b.Scores(k)
		for row := range scores {
			scores[row] = even[row*stride+k] + odd[row*stride+k]
		}
	}
}

// splitSparse returns a row's entries of even and of odd features.
func (b *ExactBlock) splitSparse(x *dataset.Matrix, row int) [2][]entry {
	columns, values := x.Sparse.Row(row)
	b.entries[0], b.entries[1] = linalg.Resized(b.entries[0], len(columns)), linalg.Resized(b.entries[1], len(columns))
	even, odd, odds := b.entries[0], b.entries[1], 0
	for i, column := range columns {
		feature := x.Width + int(column)
		e := entry{feature * lanes, 1}
		if values != nil {
			e.value = values[i]
		}
		// Parities are random, so the entry goes to both lists, and only one of them grows.
		even[i-odds], odd[odds] = e, e
		odds += feature & 1
	}
	return [2][]entry{even[:len(columns)-odds], odd[:odds]}
}

// addEntries keeps a group's sums in registers. The conversions forbid fused multiply-adds.
func addEntries(sums *[lanes]float64, weights []float64, entries []entry) {
	a, b, c, d, e, f, g, h := sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7]
	for _, entry := range entries {
		w, x := (*[lanes]float64)(weights[entry.at:entry.at+lanes]), entry.value
		a, b, c, d = a+float64(w[0]*x), b+float64(w[1]*x), c+float64(w[2]*x), d+float64(w[3]*x)
		e, f, g, h = e+float64(w[4]*x), f+float64(w[5]*x), g+float64(w[6]*x), h+float64(w[7]*x)
	}
	*sums = [lanes]float64{a, b, c, d, e, f, g, h}
}
