package solver

import (
	"sort"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
)

// narrowed returns the problem on only the sparse columns that its examples touch, and its
// projection, which is nil if X is unchanged. It reports false if the columns are too many for the
// budget or for memory.
func narrowed(p Problem) (_ Problem, projection *dataset.Projection, feasible bool) {
	x := p.X
	tooMany := func(columns int) bool {
		size := x.Width + columns + 2
		return p.unaffordable(size) || x.Sparse != nil && min(len(p.Examples), intake(size))*size > audit.MaxCells
	}
	if x.Sparse == nil {
		return p, nil, !tooMany(0)
	}
	columns, feasible := x.Sparse.TouchedColumns(p.Examples, sort.Search(x.Sparse.Width+1, tooMany)-1)
	if !feasible {
		return p, nil, false
	}
	// A few idle columns cost less than a copy of the rows.
	if 8*len(columns) > 7*x.Sparse.Width && !tooMany(x.Sparse.Width) {
		return p, nil, true
	}
	projection = dataset.Project(x, p.Examples, columns)
	p.X, p.Examples, p.Start.W = &projection.X, projection.Examples, projection.Restrict(p.Start.W)
	if p.Scaler != nil {
		p.Scaler = &dataset.Scaler{Mean: projection.Restrict(p.Scaler.Mean), Gain: projection.Restrict(p.Scaler.Gain)}
	}
	return p, projection, true
}

// expanded takes a plane of a narrowed problem back to the original features.
func expanded(plane *dataset.Plane, projection *dataset.Projection) *dataset.Plane {
	if plane == nil || projection == nil {
		return plane
	}
	return new(projection.Expand(*plane))
}
