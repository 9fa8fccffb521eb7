package solver

import (
	"sort"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
)

// usedColumns returns the sparse columns that the examples touch, and how many the budget and memory allow. It reports
// false if they are more.
func usedColumns(p *Problem) (columns []uint32, limit int, feasible bool) {
	x, sparseWidth := p.X, p.X.Features()-p.X.Width
	limit = sort.Search(sparseWidth+1, func(columns int) bool {
		size := x.Width + columns + 2
		return p.unaffordable(size) || sparseWidth > 0 && min(len(p.Examples), workingSetGrowth(size))*size > audit.MaxCells
	}) - 1
	columns, feasible = x.Sparse.TouchedColumns(p.Examples, limit)
	return columns, limit, feasible && limit >= 0
}

// project drops the sparse columns that the problem's examples do not touch. It reports false if too many remain.
func project(p Problem) (_ Problem, projection dataset.Projection, feasible bool) {
	x, sparseWidth := p.X, p.X.Features()-p.X.Width
	columns, limit, feasible := usedColumns(&p)
	// A few unused columns cost less than a copy of the rows.
	if mostlyUsed := sparseWidth == 0 || 8*len(columns) > 7*sparseWidth; !feasible || mostlyUsed && limit == sparseWidth {
		return p, projection, feasible
	}
	projection = dataset.Project(x, p.Examples, columns)
	p.X, p.Examples, p.Start.W = projection.X, projection.Examples, projection.Restrict(p.Start.W)
	if p.Scaler != nil {
		p.Scaler = &dataset.Scaler{Mean: projection.Restrict(p.Scaler.Mean), Gain: projection.Restrict(p.Scaler.Gain)}
	}
	return p, projection, true
}
