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
	// Constant lists the columns that vary only by rounding. They scale to almost zero.
	Constant []int
}

// Scaling says which columns a Scaler does not standardise.
type Scaling struct {
	// KeepBinary leaves 0/1 columns unscaled. Standardised, a rare 1 would swamp the other columns.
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
		for _, j := range x.columnsWhere(columns, rows, func(_ int, value float64) bool { return value == 0 || value == 1 }) {
			s.Mean[j], s.Gain[j] = 0, 1
		}
	}
	s.keepZeros(x, rows, scaling.KeepZeros)
	s.ignoreRoundingNoise(x, rows)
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

// ignoreRoundingNoise keeps a column that is constant but for rounding from being scaled up into a feature.
// Integers are exact, so they are exempt.
func (s *Scaler) ignoreRoundingNoise(x *Matrix, rows []int32) {
	var nearlyConstant []int
	for j, gain := range s.Gain {
		if math.Abs(s.Mean[j])*gain*roundingOfFloat32 > 1 && gain != 1 {
			nearlyConstant = append(nearlyConstant, j)
		}
	}
	if nearlyConstant == nil {
		return
	}
	whole := x.columnsWhere(slices.Clone(nearlyConstant), rows, func(_ int, value float64) bool { return value == math.Trunc(value) })
	fitFloat32 := x.columnsWhere(slices.Clone(nearlyConstant), rows, func(_ int, value float64) bool { return value == float64(float32(value)) })
	for _, j := range nearlyConstant {
		size := math.Abs(s.Mean[j])
		if !slices.Contains(whole, j) && (slices.Contains(fitFloat32, j) || size*s.Gain[j]*roundingOfFloat64 > 1) {
			s.Constant, s.Gain[j] = append(s.Constant, j), min(1/size, maxGain)
		}
	}
}

// shrunkenMoments sums the differences from the first row, and their squares, for one float64 column
// whose squares overflow or underflow. It first multiplies the column by shrink, a power of two.
func shrunkenMoments(x *Matrix, rows []int32, column int) (sum, squares, shrink float64) {
	largest := 0.0
	for _, row := range rows {
		largest = max(largest, math.Abs(x.At(int(row), column)))
	}
	_, exponent := math.Frexp(largest)
	shrink = math.Ldexp(1, -max(exponent, -1000))
	origin := float64(x.At(int(rows[0]), column) * shrink)
	for _, row := range rows {
		difference := float64(x.At(int(row), column)*shrink) - origin
		sum += difference
		squares += float64(difference * difference)
	}
	return sum, squares, shrink
}

// Apply returns the given rows of x, in that order, standardised and rounded to float32.
func (s *Scaler) Apply(ctx context.Context, pool *work.Pool, from Allocator, x *Matrix, rows []int32) (Matrix, error) {
	scaled, err := NewMatrix(from, len(rows), x.Width, true)
	if err == nil {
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

// keepZeros scales some dense columns, and all the sparse ones, to at most 1 in size. That keeps their
// zeros zero, and leaves 0/1 columns as they are.
func (s *Scaler) keepZeros(x *Matrix, rows []int32, dense []int) {
	gainOf := func(largest float64) float64 {
		if largest == 0 {
			return 1
		}
		return min(1/largest, maxGain)
	}
	if len(dense) > 0 {
		largest, buffer := make([]float64, len(dense)), make([]float64, x.Width)
		for _, row := range rows {
			values := x.Row(int(row), buffer)
			for i, j := range dense {
				largest[i] = max(largest[i], math.Abs(values[j]))
			}
		}
		for i, j := range dense {
			s.Mean[j], s.Gain[j] = 0, gainOf(largest[i])
		}
	}
	if x.Sparse == nil {
		return
	}
	s.Mean = append(slices.Clip(s.Mean), make([]float64, x.Sparse.Width)...)
	s.Gain = append(slices.Clip(s.Gain), make([]float64, x.Sparse.Width)...)
	largest := s.Gain[x.Width:]
	if x.Sparse.Values != nil {
		for _, row := range rows {
			columns, values := x.Sparse.Row(int(row))
			for k, column := range columns {
				largest[column] = max(largest[column], math.Abs(values[k]))
			}
		}
	}
	for j := range largest {
		largest[j] = gainOf(largest[j])
	}
}
