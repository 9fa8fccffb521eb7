package solver

import (
	"context"

	"plabatch/internal/dataset"
)

// outlierCutoff is how many deviations from the active set's members make a row an outlier.
const outlierCutoff = 0x1p24

// minIndependent is the fraction of a column that earlier ones must leave for it to be kept as it is.
const minIndependent = 0x1p-18

// precondition returns better coordinates after the audit has rejected the active set as a witness.
// It standardises on the members, in case an outlier had flattened a column. A column that is the
// rounded sum of others is replaced by its rounding error, which can separate rows like any feature.
func (s *search) precondition(ctx context.Context) (space, error) {
	in, sample := space{x: s.X, cutoff: outlierCutoff}, s.active.support(negligible)
	if _, err := in.fit(ctx, sample); err != nil {
		return space{}, err
	}
	point := make([]float64, in.size())
	// The members are so few that some columns depend on others by chance, so add more rows.
	for i := 0; i < len(s.Examples); i += max(1, len(s.Examples)/workingSetGrowth(s.active.size)) {
		if ctx.Err() != nil {
			return space{}, context.Cause(ctx)
		}
		in.load(point, s.Examples[i])
		if point[in.size()-1] != 0 {
			sample = append(sample, s.Examples[i])
		}
	}
	rows, err := in.fit(ctx, sample)
	if err != nil {
		return space{}, err
	}
	in.derived = dependentColumns(ctx, &rows, in.scaler)
	s.work += 2 * int64(len(rows.F64)) * int64(rows.Width)
	_, err = in.fit(ctx, sample)
	return in, err
}

// dependentColumns finds the columns that are almost linear in earlier ones, and for each a plane
// whose score is the residual of that fit.
func dependentColumns(ctx context.Context, rows *dataset.Matrix, scaler *dataset.Scaler) []derived {
	var factors qr
	factors.reset(rows.Rows)
	column, outside := make([]float64, factors.length), make([]float64, factors.length)
	for i := range rows.Rows {
		column[i] = 1
	}
	factors.append(column, nil, 1, norm(column))
	var independent []int
	var dependent []derived
	for j := 0; j < rows.Width && ctx.Err() == nil; j++ {
		for i := range rows.Rows {
			column[i] = (rows.F64[i*rows.Width+j] - scaler.Mean[j]) * scaler.Gain[j]
		}
		whole := norm(column)
		if whole == 0 {
			continue
		}
		copy(outside, column)
		if length := factors.project(outside); length > minIndependent*whole && factors.count() < rows.Rows {
			factors.append(column, factors.coordinates, 1, length)
			independent = append(independent, j)
			continue
		}
		excess := dataset.Plane{W: make([]float64, rows.Width), Bias: -factors.coefficients[0]}
		excess.W[j] = 1
		for i, feature := range independent {
			excess.W[feature] = -factors.coefficients[i+1]
		}
		dependent = append(dependent, derived{j, scaler.Unscale(excess)})
	}
	return dependent
}

// fit standardises the space on some examples, and returns their features before scaling.
func (s *space) fit(ctx context.Context, examples []dataset.Example) (dataset.Matrix, error) {
	width := s.x.Features()
	rows := dataset.Matrix{Rows: len(examples), Width: width, F64: make([]float64, len(examples)*width)}
	s.scaler = &dataset.Scaler{Mean: make([]float64, width)}
	for i, e := range examples {
		if ctx.Err() != nil {
			return dataset.Matrix{}, context.Cause(ctx)
		}
		s.centre(rows.Row(i, nil), e.Row())
	}
	var err error
	if s.scaler, err = dataset.FitScaler(ctx, nil, &rows, dataset.Indices[int32](rows.Rows), dataset.Scaling{}); err != nil {
		return rows, err
	}
	// Training ignores a column that varies only by rounding, but a verdict may rest on it.
	for _, j := range s.scaler.Constant {
		s.scaler.Gain[j] = 1 / max(s.scaler.Reach(j), 0x1p-960)
	}
	return rows, nil
}
