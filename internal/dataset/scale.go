package dataset

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/sched/work"
)

// Scaler standardises columns: a value x becomes (x - Mean)·Gain. A nil Scaler changes nothing.
//
// Each column is summed in the order of the rows, so its scale is the same on every CPU and beside any other columns.
type Scaler struct {
	Mean []float64
	Gain []float64 // one over the sample standard deviation, or 1 for a constant column
	// Constant lists the columns that vary only by rounding. They scale to next to nothing.
	Constant []int
}

// Scaling says which columns a Scaler does not standardise.
type Scaling struct {
	// KeepBinary spares the columns of 0s and 1s. Standardised, a rare 1 would swamp the other columns.
	KeepBinary bool
	// KeepZeros lists the dense columns that are scaled as sparse ones are.
	KeepZeros []int
}

const (
	// spanCells is about how many cells one worker takes at once.
	spanCells = 1 << 20
	// momentRows is how many rows one worker sums at once. It decides the rounding, so it must not vary.
	momentRows = 2048
	// maxGain keeps weights finite when they are taken back to the input's units.
	maxGain = 0x1p960
)

// SpanRows returns how many rows of the given width make a span worth handing to a worker.
func SpanRows(width int) int { return max(1, spanCells/max(width, 1)) }

// FitScaler measures the given rows of x, of which there must be at least one.
func FitScaler(ctx context.Context, pool *work.Pool, x *Matrix, rows []int32, scaling Scaling) (*Scaler, error) {
	s := new(Scaler)
	if err := s.standardise(ctx, pool, x, rows); err != nil {
		return nil, err
	}
	if scaling.KeepBinary {
		columns := make([]int, 0, 64) // on the stack, if that is enough
		for j := range x.Width {
			columns = append(columns, j)
		}
		for _, j := range columnsWhere(x, rows, columns, func(value float64) bool { return value == 0 || value == 1 }) {
			s.Mean[j], s.Gain[j] = 0, 1
		}
	}
	s.keepZeros(x, rows, scaling.KeepZeros)
	s.muteRounding(x, rows)
	return s, nil
}

func (s *Scaler) standardise(ctx context.Context, pool *work.Pool, x *Matrix, rows []int32) error {
	if x.Width == 0 {
		return nil
	}
	// Moments about a row of the data lose few digits, however far that is from the origin.
	width := x.Width
	padded := work.SpanCount(width, momentsPadding) * momentsPadding
	// The origin comes first, and then each span's sums and its squares.
	vectors := make([]float64, padded*(1+2*work.SpanCount(len(rows), momentRows)))
	origin, moments := vectors[:width], vectors[padded:]
	copy(origin, x.Row(int(rows[0]), origin))
	err := pool.Spans(ctx, len(rows), momentRows, func(span, from, to int) error {
		if sums := moments[2*span*padded:]; x.IsFloat32() {
			addMoments(sums, sums[padded:], origin, x.F32, rows[from:to])
		} else {
			addMoments(sums, sums[padded:], origin, x.F64, rows[from:to])
		}
		return nil
	})
	if err != nil {
		return err
	}
	total := moments[:2*padded]
	for part := range slices.Chunk(moments[2*padded:], 2*padded) {
		vek.Add_Inplace(total, part)
	}

	s.Mean, s.Gain = total[:width:width], total[padded:][:width:width]
	for j := range width {
		sum, squares, shrink := total[j], total[padded+j], 1.0
		if safe := squares < 0x1p900 && (squares > 0x1p-900 || x.IsFloat32()); !safe {
			sum, squares, shrink = shrunkenMoments(x, rows, j)
		}
		n := float64(len(rows))
		deviation := math.Sqrt((squares - float64(sum*(sum/n))) / (n - 1))
		s.Mean[j], s.Gain[j] = (float64(origin[j]*shrink)+sum/n)/shrink, 1
		if deviation > 0 {
			s.Gain[j] = min(shrink/deviation, maxGain)
			if shrink < 0x1p-1022 {
				s.Mean[j] = 0 // x - mean could overflow
			}
		}
	}
	return nil
}

// A column varies only by rounding if its deviation is under this share of its mean: a few hundred
// roundings of a float64, or a few of a float32.
const roundingOfFloat64, roundingOfFloat32 = 0x1p-44, 0x1p-22

// muteRounding keeps a column that is constant but for rounding from being scaled up into a feature.
// Whole numbers are exact, so they never are.
func (s *Scaler) muteRounding(x *Matrix, rows []int32) {
	var nearlyConstant []int
	for j, gain := range s.Gain {
		if math.Abs(s.Mean[j])*gain*roundingOfFloat32 > 1 && gain != 1 {
			nearlyConstant = append(nearlyConstant, j)
		}
	}
	if nearlyConstant == nil {
		return
	}
	whole := columnsWhere(x, rows, slices.Clone(nearlyConstant), func(value float64) bool { return value == math.Trunc(value) })
	fitFloat32 := columnsWhere(x, rows, slices.Clone(nearlyConstant), func(value float64) bool { return value == float64(float32(value)) })
	for _, j := range nearlyConstant {
		size := math.Abs(s.Mean[j])
		if !slices.Contains(whole, j) && (slices.Contains(fitFloat32, j) || size*s.Gain[j]*roundingOfFloat64 > 1) {
			s.Constant, s.Gain[j] = append(s.Constant, j), min(1/size, maxGain)
		}
	}
}

// columnsWhere returns those of some columns whose every value passes a test. It overwrites columns.
func columnsWhere(x *Matrix, rows []int32, columns []int, test func(float64) bool) []int {
	for i := 0; i < len(rows) && len(columns) > 0; i++ {
		at := int(rows[i]) * x.Width
		columns = slices.DeleteFunc(columns, func(j int) bool {
			if x.IsFloat32() {
				return !test(float64(x.F32[at+j]))
			}
			return !test(x.F64[at+j])
		})
	}
	return columns
}

// shrunkenMoments sums the differences from the first row, and their squares, for one float64 column
// whose squares overflow or underflow. It first multiplies the column by shrink, a power of two.
func shrunkenMoments(x *Matrix, rows []int32, column int) (sum, squares, shrink float64) {
	largest := 0.0
	for _, row := range rows {
		largest = max(largest, math.Abs(x.F64[int(row)*x.Width+column]))
	}
	_, exponent := math.Frexp(largest)
	shrink = math.Ldexp(1, -max(exponent, -1000))
	origin := float64(x.F64[int(rows[0])*x.Width+column] * shrink)
	for _, row := range rows {
		difference := float64(x.F64[int(row)*x.Width+column]*shrink) - origin
		sum += difference
		squares += float64(difference * difference)
	}
	return sum, squares, shrink
}

// Apply returns the given rows of x, in that order, standardised and rounded to float32.
func (s *Scaler) Apply(ctx context.Context, pool *work.Pool, from Allocator, x *Matrix, rows []int32) (Matrix, error) {
	scaled, err := NewMatrix(from, len(rows), x.Width, true)
	if err == nil && x.Sparse != nil {
		scaled.Sparse, err = gatherSparse(ctx, pool, from, x.Sparse, rows, s.Gain[x.Width:])
	}
	if err != nil || x.Width == 0 {
		return scaled, err
	}
	return scaled, pool.Spans(ctx, len(rows), SpanRows(x.Width), func(_, from, to int) error {
		if into, mean := scaled.F32[from*x.Width:to*x.Width], s.Mean[:x.Width]; x.IsFloat32() {
			scaleRows(into, mean, s.Gain, x.F32, rows[from:to])
		} else {
			scaleRows(into, mean, s.Gain, x.F64, rows[from:to])
		}
		return nil
	})
}

// Gather returns a copy of the given rows of x, in that order.
func Gather(ctx context.Context, pool *work.Pool, from Allocator, x *Matrix, rows []int32) (Matrix, error) {
	gathered, err := NewMatrix(from, len(rows), x.Width, x.IsFloat32())
	if err == nil && x.Residual != nil {
		gathered.Residual, err = Make[int16](from, len(rows)*x.Width)
	}
	if err == nil && x.Sparse != nil {
		gathered.Sparse, err = gatherSparse(ctx, pool, from, x.Sparse, rows, nil)
	}
	if err != nil {
		return gathered, err
	}
	source, target := x.Bytes(), gathered.Bytes()
	rowBytes := len(source) / x.Rows
	return gathered, pool.Spans(ctx, len(rows), SpanRows(x.Width), func(_, from, to int) error {
		for i := from; i < to; i++ {
			copy(target[i*rowBytes:][:rowBytes], source[int(rows[i])*rowBytes:])
			copy(gathered.RowResidual(i), x.RowResidual(int(rows[i])))
		}
		return nil
	})
}

// Unscale takes a plane from standardised units to the input's.
func (s *Scaler) Unscale(p Plane) Plane {
	if s != nil {
		p.W = slices.Clone(p.W)
		s.UnscaleInPlace(&p)
	}
	return p
}

// UnscaleInPlace is Unscale without a copy.
func (s *Scaler) UnscaleInPlace(p *Plane) {
	if s == nil {
		return
	}
	w, bias := p.W, p.Bias
	for j := range w {
		w[j] *= s.Gain[j]
		bias -= float64(w[j] * s.Mean[j])
	}
	p.Bias = bias
}

// Scale takes a plane from the input's units to standardised ones.
func (s *Scaler) Scale(p Plane) Plane {
	if s == nil {
		return p
	}
	out := Plane{W: make([]float64, len(p.W)), Bias: p.Bias}
	for j, weight := range p.W {
		out.W[j] = weight / s.Gain[j]
		out.Bias += float64(weight * s.Mean[j])
	}
	return out
}
