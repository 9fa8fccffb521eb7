package dataset

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/work"
)

// Scaler standardises columns: a value x becomes (x - Mean)·Gain. A nil Scaler changes nothing.
//
// It uses only vek's element-wise sums and products, which round alike on every CPU.
type Scaler struct {
	Mean []float64
	Gain []float64 // one over the sample standard deviation, or 1 for a constant column
}

const (
	// spanCells is about how many cells one worker takes at once.
	spanCells = 1 << 20
	// maxGain keeps weights finite when they are taken back to the input's units.
	maxGain = 0x1p960
)

// SpanRows returns how many rows of the given width make a span worth handing to a worker.
func SpanRows(width int) int { return max(1, spanCells/width) }

// FitScaler measures the given rows of x, of which there must be at least one.
func FitScaler(ctx context.Context, pool *work.Pool, x *Matrix, rows []int32) (*Scaler, error) {
	// Moments about a row of the data lose few digits, however far that is from the origin.
	width := x.Width
	origin := x.Row(int(rows[0]), make([]float64, width))
	size := max(SpanRows(width), 1024)
	moments := make([][]float64, work.SpanCount(len(rows), size))
	err := pool.Spans(ctx, len(rows), size, func(span, from, to int) error {
		moments[span] = momentsAbout(x, rows[from:to], origin)
		return nil
	})
	if err != nil {
		return nil, err
	}
	total := moments[0]
	for _, part := range moments[1:] {
		vek.Add_Inplace(total, part)
	}

	s := &Scaler{Mean: total[:width], Gain: total[width:]}
	for j := range width {
		sum, squares, shrink := total[j], total[width+j], 1.0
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
	return s, nil
}

// momentsAbout returns each column's sum of differences from origin, then its sum of their squares.
func momentsAbout(x *Matrix, rows []int32, origin []float64) []float64 {
	t := newTile(x.Width, len(rows))
	defer tiles.Put(t)
	origin = t.repeated(origin)
	sums, squares, square := t.zeros(), t.zeros(), t.zeros()
	for part := range slices.Chunk(rows, t.rows) {
		cells := t.centred(x, part, origin)
		vek.Add_Inplace(sums[:len(cells)], cells)
		vek.Add_Inplace(squares[:len(cells)], vek.Mul_Into(square[:len(cells)], cells, cells))
	}
	moments := make([]float64, 2*x.Width)
	for at := 0; at < len(origin); at += x.Width {
		vek.Add_Inplace(moments[:x.Width], sums[at:at+x.Width])
		vek.Add_Inplace(moments[x.Width:], squares[at:at+x.Width])
	}
	return moments
}

// shrunkenMoments is momentsAbout for one float64 column whose squares overflow or underflow. It
// first multiplies the column by shrink, a power of two.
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
	if err != nil {
		return Matrix{}, err
	}
	return scaled, pool.Spans(ctx, len(rows), SpanRows(x.Width), func(_, from, to int) error {
		t := newTile(x.Width, to-from)
		defer tiles.Put(t)
		mean, gain := t.repeated(s.Mean), t.repeated(s.Gain)
		for at := from; at < to; at += t.rows {
			cells := t.centred(x, rows[at:min(to, at+t.rows)], mean)
			vek.Mul_Inplace(cells, gain[:len(cells)])
			vek32.FromFloat64_Into(scaled.F32[at*x.Width:][:len(cells)], cells)
		}
		return nil
	})
}

// Unscale takes a plane from standardised units to the input's.
func (s *Scaler) Unscale(p Plane) Plane {
	if s == nil {
		return p
	}
	out := Plane{W: make([]float64, len(p.W)), Bias: p.Bias}
	for j, weight := range p.W {
		out.W[j] = weight * s.Gain[j]
		out.Bias -= float64(out.W[j] * s.Mean[j])
	}
	return out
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
