package solver

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

// space is the coordinates of a search. They are an affine map of the stored values, which changes
// no verdict, chosen so that floating point can tell the rows apart.
type space struct {
	x       *dataset.Matrix
	scaler  *dataset.Scaler // of every feature, dense or sparse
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

// size returns the length of a point, without its padding.
func (s *space) size() int { return s.x.Features() + 2 }

// loadWork returns the work of loading one point.
func (s *space) loadWork() int64 {
	return int64(s.size()*(3+exactWork*len(s.derived)) + 4*callWork)
}

// scoreWork returns the work of finding one example's violation.
func (s *space) scoreWork() int64 {
	if s.needsLoading() {
		return s.loadWork()
	}
	return int64(rowWork(s.x) + 2*callWork)
}

func (s *space) needsLoading() bool { return s.cutoff > 0 || s.x.Residual != nil }

// centre writes a row's features less their means.
func (s *space) centre(features []float64, row int) {
	vek.Sub_Inplace(s.x.FullRow(row, features), s.scaler.Mean)
	for j, residual := range s.x.RowResidual(row) {
		features[j] += float64(residual)
	}
	for _, d := range s.derived {
		features[d.feature] = s.x.Score(d.plane, row) - s.scaler.Mean[d.feature]
	}
}

// load writes the point (z, 1) of an example, where z = y·(scaled x, 1), and zeros after it.
func (s *space) load(point []float64, e dataset.Example) {
	width := s.x.Features()
	s.centre(point[:width], e.Row())
	vek.Mul_Inplace(point[:width], s.scaler.Gain)
	point[width], point[width+1] = 1, 1
	clear(point[width+2:])
	factor := e.Y()
	if s.cutoff > 0 {
		size := largest(point)
		factor /= size
		if !(size <= s.cutoff) {
			clear(point)
			return
		}
	}
	vek.MulNumber_Inplace(point[:width+1], factor)
}

// violations writes each example's point times direction. buffer has the length of a point.
func (s *space) violations(ctx context.Context, violations []float64, examples []dataset.Example, direction, buffer []float64) error {
	if s.needsLoading() {
		// With derived features, one row can take milliseconds.
		for i, e := range examples {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			s.load(buffer, e)
			violations[i] = linalg.Dot(buffer, direction)
		}
		return nil
	}
	x, mean, width := s.x, s.scaler.Mean, s.x.Features()
	weights := vek.Mul_Into(buffer[:width], direction[:width], s.scaler.Gain)
	bias := direction[width] - linalg.Dot(mean[x.Width:], weights[x.Width:])
	for i, e := range examples {
		score := bias
		if x.IsFloat32() {
			score += linalg.CentredDot(x.F32[e.Row()*x.Width:][:x.Width], mean, weights)
		} else {
			score += linalg.CentredDot(x.F64[e.Row()*x.Width:][:x.Width], mean, weights)
		}
		for column, value := range x.Sparse.All(e.Row()) {
			score += float64(weights[x.Width+column] * value)
		}
		violations[i] = float64(e.Y()*score) + direction[width+1]
	}
	return nil
}

// plane returns, in the input's units, the plane whose scores fall as violations rise.
func (s *space) plane(direction []float64) dataset.Plane {
	width := s.x.Features()
	p := s.scaler.Unscale(dataset.Plane{W: vek.Neg(direction[:width]), Bias: -direction[width]})
	weights := slices.Clone(p.W)
	for _, d := range s.derived {
		p.W[d.feature] = 0
	}
	for _, d := range s.derived {
		vek.Add_Inplace(p.W, vek.MulNumber(d.plane.W, weights[d.feature]))
		p.Bias += float64(d.plane.Bias * weights[d.feature])
	}
	return p
}

// standardSpace returns the space that was trained in, or a standardised one if that was the input's.
func standardSpace(ctx context.Context, pool *work.Pool, p *Problem) (in space, err error) {
	in = space{x: p.X, scaler: p.Scaler}
	if p.Scaler != nil {
		return in, nil
	}
	in.scaler, err = dataset.FitScaler(ctx, pool, p.X, dataset.RowsOf(p.Examples), dataset.Scaling{})
	return in, err
}

// trainedSpace returns a space with the same angles as the one that was trained in.
func trainedSpace(ctx context.Context, p *Problem) (space, error) {
	if p.Scaler != nil {
		return space{x: p.X, scaler: p.Scaler}, nil
	}
	features := make([]float64, p.X.Features())
	s := space{x: p.X, scaler: &dataset.Scaler{Mean: slices.Clone(p.X.FullRow(p.Examples[0].Row(), features))}}
	extent := 0x1p-1000
	for _, e := range p.Examples {
		if ctx.Err() != nil {
			return space{}, context.Cause(ctx)
		}
		s.centre(features, e.Row())
		extent = max(extent, largest(features))
	}
	s.scaler.Gain = vek.Repeat(1/min(extent, math.MaxFloat64), len(features))
	return s, nil
}
