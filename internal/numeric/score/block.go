package score

import (
	"math"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// Block holds the estimates for the rows From to To of a matrix. It is for one goroutine at a time.
// Rows that are not finite may lie among them, but their own estimates are invalid.
type Block struct {
	From, To int

	x         *dataset.Matrix
	planes    *Planes
	estimates []float64 // row by row, then plane by plane; NaN until computed
	slacks    []float64 // by plane
	radius    float64   // at least the norm of every row
	products  []float32
	margins   []float64
	zeros     []float64
}

// Load moves the block to some rows of x, reusing its memory.
func (b *Block) Load(planes *Planes, x *dataset.Matrix, from, to int) {
	b.From, b.To, b.x, b.planes = from, to, x, planes
	b.estimates = linalg.Resized(b.estimates, (to-from)*planes.stride)
	if planes.method != exactly {
		b.bound()
	}
	switch {
	case planes.method != byTiles:
		repeat(b.estimates, []float64{math.NaN()})
		return
	case x.IsFloat32():
		b.products = linalg.Resized(b.products, len(b.estimates))
		planes.f32.multiply(b.products, x.F32[from*x.Width:to*x.Width], x.Width)
		vek.FromFloat32_Into(b.estimates, b.products)
	default:
		planes.f64.multiply(b.estimates, x.F64[from*x.Width:to*x.Width], x.Width)
	}
	if x.Sparse != nil {
		b.addSparse()
	}
}

// multiply sets the scores of the rows in cells.
func (p *packed[T]) multiply(scores, cells []T, width int) {
	stride, group := len(p.biases), linalg.TileColumns[T]()
	repeat(scores, p.biases)
	rows := linalg.RowMajor(cells, len(scores)/stride, width, width)
	for first := 0; first < stride; first += group {
		linalg.MulAdd(scores[first:], stride, rows, p.weights[first*width:], group, group)
	}
}

// repeat fills values with copies of pattern.
func repeat[T exact.Float](values, pattern []T) {
	for filled := copy(values, pattern); filled < len(values); {
		filled += copy(values[filled:], values[:filled])
	}
}

func (b *Block) addSparse() {
	var sums linalg.Lanes
	count, width := len(b.planes.planes), b.x.Sparse.Width
	for first := 0; first < count; first += len(sums) {
		table := b.planes.sparse[first*width:][:len(sums)*width]
		for row := b.From; row < b.To; row++ {
			columns, values := b.x.Sparse.Row(row)
			linalg.SparseSum(&sums, table, columns, values)
			estimates := b.row(row)[first:min(count, first+len(sums))]
			for k, sum := range sums[:len(estimates)] {
				estimates[k] += float64(sum)
			}
		}
	}
}

func (b *Block) row(row int) []float64 {
	return b.estimates[(row-b.From)*b.planes.stride:][:len(b.planes.planes)]
}

// estimate computes plane k's estimate at a row, unless it is known already.
func (b *Block) estimate(row, k int) float64 {
	x, p, known := b.x, b.planes, &b.row(row)[k]
	switch {
	case !math.IsNaN(*known) || p.method == byTiles:
	case p.method == exactly:
		*known = x.Score(p.planes[k], row)
	case x.IsFloat32():
		*known = linalg.Dot(x.F32[row*x.Width:][:x.Width], p.f32.weights[k*x.Width:]) + p.planes[k].Bias
	default:
		*known = linalg.Dot(x.F64[row*x.Width:][:x.Width], p.f64.weights[k*x.Width:]) + p.planes[k].Bias
	}
	return *known
}

// Known returns each plane's estimate at a row, which is NaN until it has been computed, and its slack. Both are empty if
// there are no estimates.
func (b *Block) Known(row int) (estimates, slacks []float64) {
	if b.planes.method == exactly {
		return nil, nil
	}
	return b.row(row), b.slacks
}

// Interval returns bounds on plane k's score at a row: on both the true value and Matrix.Score. A
// bound may be NaN, so compare them in a way that NaN fails.
func (b *Block) Interval(row, k int) (low, high float64) {
	estimate := b.estimate(row, k)
	if b.planes.method == exactly {
		slack := math.Abs(estimate)/512 + 0x1p-1022 // Matrix.Score is accurate to three digits
		return estimate - slack, estimate + slack
	}
	return estimate - b.slacks[k], estimate + b.slacks[k]
}

// Contenders appends those of the planes from..to that may have the largest score at a row.
func (b *Block) Contenders(planes []int, row, from, to int) []int {
	floor := math.Inf(-1)
	if b.planes.method == byTiles {
		estimates, slacks := b.row(row)[from:to], b.slacks[from:to]
		for k, estimate := range estimates {
			if low := estimate - slacks[k]; low > floor {
				floor = low
			}
		}
		for k, estimate := range estimates {
			if !(estimate+slacks[k] < floor) {
				planes = append(planes, from+k)
			}
		}
		return planes
	}
	for k := from; k < to; k++ {
		if low, _ := b.Interval(row, k); low > floor {
			floor = low
		}
	}
	for k := from; k < to; k++ {
		if _, high := b.Interval(row, k); !(high < floor) {
			planes = append(planes, k)
		}
	}
	return planes
}

// Score returns Matrix.Score for plane k at a row.
func (b *Block) Score(row, k int) float64 {
	x, plane := b.x, &b.planes.planes[k]
	switch {
	case b.planes.method == exactly:
		return b.estimate(row, k)
	case x.IsFloat32() && x.Sparse == nil:
		// The bound on the row's norm saves Matrix.Score's second sum, which is half its work.
		even, odd := exact.AddAlternating(0, 0, plane.W, x.F32[row*x.Width:])
		if sum := even + odd + plane.Bias; math.Abs(sum) > exact.RoundedFloor(x.Width, b.planes.norms[k]*b.radius, plane.Bias) {
			return sum
		}
	}
	return x.Score(*plane, row)
}

// Margins estimates y·score under plane k for examples of the block. Each is within slack of
// y·Matrix.Score, or is NaN. The slice is valid until the next call.
func (b *Block) Margins(k int, examples []dataset.Example) (margins []float64, slack float64) {
	b.margins = linalg.Resized(b.margins, len(examples))
	margins = b.margins[:len(examples)]
	x, estimates, from, stride := b.x, b.estimates[k:], b.From, b.planes.stride
	switch b.planes.method {
	case exactly:
		for i, e := range examples {
			margins[i] = signed(e, b.estimate(e.Row(), k))
		}
		return margins, 0
	case byDots:
		if x.IsFloat32() {
			linalg.Dots(margins, x.F32, b.planes.f32.weights[k*x.Width:][:x.Width], examples)
		} else {
			linalg.Dots(margins, x.F64, b.planes.f64.weights[k*x.Width:][:x.Width], examples)
		}
		bias := b.planes.planes[k].Bias
		for i, e := range examples {
			estimate := margins[i] + bias
			estimates[(e.Row()-from)*stride], margins[i] = estimate, signed(e, estimate)
		}
	case byTiles:
		for i, e := range examples {
			margins[i] = signed(e, estimates[(e.Row()-from)*stride])
		}
	}
	return margins, b.slacks[k]
}

// signed returns y·score.
func signed(e dataset.Example, score float64) float64 {
	return math.Float64frombits(math.Float64bits(score) ^ uint64(e&dataset.Negative)<<32)
}

// Exceeds reports an example that surely has y·score > floor under plane k, by a second estimate in
// float64. Weights of very different sizes leave many float32 rows within the first one's slack.
func (b *Block) Exceeds(e dataset.Example, k int, floor float64) bool {
	x, plane := b.x, &b.planes.planes[k]
	if !x.IsFloat32() || x.Sparse != nil || b.planes.method == exactly {
		return false
	}
	if len(b.zeros) < x.Width {
		b.zeros = make([]float64, x.Width)
	}
	score := linalg.CentredDot(x.F32[e.Row()*x.Width:][:x.Width], b.zeros, plane.W) + plane.Bias
	return signed(e, score)-slack[float64](x.Width, b.radius, b.planes.norms[k], plane.Bias) > floor
}
