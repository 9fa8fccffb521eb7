package solver

import (
	"sort"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
)

// project drops the sparse columns that the problem's examples do not touch. It reports false if too many
// features remain for the budget or for memory.
func project(p Problem) (_ Problem, projection dataset.Projection, feasible bool) {
	x, sparseWidth := p.X, p.X.Features()-p.X.Width
	tooMany := func(columns int) bool {
		size := x.Width + columns + 2
		return p.unaffordable(size) || sparseWidth > 0 && min(len(p.Examples), workingSetGrowth(size))*size > audit.MaxCells
	}
	limit := sort.Search(sparseWidth+1, tooMany) - 1
	columns, feasible := x.Sparse.TouchedColumns(p.Examples, limit)
	// A few unused columns cost less than a copy of the rows.
	mostlyUsed := sparseWidth == 0 || 8*len(columns) > 7*sparseWidth
	if feasible = feasible && limit >= 0; !feasible || mostlyUsed && limit == sparseWidth {
		return p, projection, feasible
	}
	projection = dataset.Project(x, p.Examples, columns)
	p.X, p.Examples, p.Start.W = projection.X, projection.Examples, projection.Restrict(p.Start.W)
	if p.Scaler != nil {
		p.Scaler = &dataset.Scaler{Mean: projection.Restrict(p.Scaler.Mean), Gain: projection.Restrict(p.Scaler.Gain)}
	}
	return p, projection, true
}
