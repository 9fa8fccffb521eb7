package solver

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// space is the coordinates of a search. They are an affine map of the stored values, which changes
// no verdict, chosen so that floating point can tell the rows apart.
type space struct {
	x       *dataset.Matrix
	scaler  *dataset.Scaler
	derived []derived
	// cutoff is 0 unless the scaler was fitted to a few rows, so that others may be outliers. Then
	// every point is normalised, and one with a coordinate beyond the cutoff is left out.
	cutoff float64
}

// derived is a feature that is replaced by a plane's score.
type derived struct {
	feature int
	plane   dataset.Plane
}

// size returns the length of a point.
func (s *space) size() int { return s.x.Width + 2 }

// cost returns the work of loading and scoring one point.
func (s *space) cost() int64 { return int64(s.size() * (2 + exactWork*len(s.derived))) }

// centre writes a row's features less their means.
func (s *space) centre(features []float64, row int) {
	if s.x.IsFloat32() {
		vek.Sub_Inplace(s.x.Row(row, features), s.scaler.Mean)
	} else {
		vek.Sub_Into(features, s.x.Row(row, nil), s.scaler.Mean)
	}
	for j, rest := range s.x.RowResidual(row) {
		features[j] += float64(rest)
	}
	for _, d := range s.derived {
		features[d.feature] = s.x.Score(d.plane, row) - s.scaler.Mean[d.feature]
	}
}

// load writes the point (z, 1) of an example, where z = y·(scaled x, 1).
func (s *space) load(point []float64, e dataset.Example) {
	width := s.x.Width
	s.centre(point[:width], e.Row())
	vek.Mul_Inplace(point[:width], s.scaler.Gain)
	point[width], point[width+1] = 1, 1
	factor := e.Y()
	if s.cutoff > 0 {
		size := max(vek.Max(point), -vek.Min(point))
		if factor /= size; size > s.cutoff {
			clear(point)
		}
	}
	vek.MulNumber_Inplace(point[:width+1], factor)
}

// violations writes each example's point times direction.
func (s *space) violations(ctx context.Context, violations []float64, examples []dataset.Example, direction, buffer []float64) error {
	width := s.x.Width
	if s.cutoff > 0 {
		// With derived features, one row can take milliseconds.
		for i, e := range examples {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			s.load(buffer[:s.size()], e)
			violations[i] = vek.Dot(buffer[:s.size()], direction)
		}
		return nil
	}
	features, weights := buffer[:width], vek.Mul_Into(buffer[width:], direction[:width], s.scaler.Gain)
	for i, e := range examples {
		s.centre(features, e.Row())
		violations[i] = e.Y()*(vek.Dot(features, weights)+direction[width]) + direction[width+1]
	}
	return nil
}

// plane returns, in the input's units, the plane whose scores fall as violations rise.
func (s *space) plane(direction []float64) dataset.Plane {
	width := s.x.Width
	p := s.scaler.Unscale(dataset.Plane{W: vek.Neg(direction[:width]), Bias: -direction[width]})
	weights := slices.Clone(p.W)
	for _, d := range s.derived {
		p.W[d.feature] = 0
	}
	for _, d := range s.derived {
		vek.Add_Inplace(p.W, vek.MulNumber(d.plane.W, weights[d.feature]))
		p.Bias += d.plane.Bias * weights[d.feature]
	}
	return p
}

// standardSpace returns the space that was trained in, or a standardised one if that was the input's.
func standardSpace(ctx context.Context, pool *work.Pool, p *Problem) (space, error) {
	if p.Scaler != nil {
		return space{x: p.X, scaler: p.Scaler}, nil
	}
	scaler, err := dataset.FitScaler(ctx, pool, p.X, rowsOf(p.Examples), dataset.Scaling{})
	return space{x: p.X, scaler: scaler}, err
}

// trainedSpace returns a space with the same angles as the one that was trained in.
func trainedSpace(ctx context.Context, p *Problem) (space, error) {
	if p.Scaler != nil {
		return space{x: p.X, scaler: p.Scaler}, nil
	}
	features := make([]float64, p.X.Width)
	s := space{x: p.X, scaler: &dataset.Scaler{Mean: slices.Clone(p.X.Row(p.Examples[0].Row(), features))}}
	extent := 0x1p-1000
	for _, e := range p.Examples {
		if ctx.Err() != nil {
			return space{}, context.Cause(ctx)
		}
		s.centre(features, e.Row())
		extent = max(extent, vek.Max(features), -vek.Min(features))
	}
	s.scaler.Gain = vek.Repeat(1/min(extent, math.MaxFloat64), len(features))
	return s, nil
}

func rowsOf(examples []dataset.Example) []int32 {
	rows := make([]int32, len(examples))
	for i, e := range examples {
		rows[i] = int32(e.Row())
	}
	return rows
}
