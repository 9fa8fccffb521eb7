package ingest

import "plabatch/internal/feature"

// Runs over different groups can be merged only if they have the same features. With Request.Disjoint,
// no choice that these functions can settle depends on the rows.

// dropChoicesByRows leaves out the automatic columns whose values would become features, and makes
// vectors dense if they can be.
func (in *Input) dropChoicesByRows() {
	reasons := map[string]*feature.Ignored{}
	for i := range in.Columns.Features {
		switch column := &in.Columns.Features[i]; {
		case column.Automatic && column.HasLevels():
			reasons[column.Name] = leftOut(column.Name, "its values may differ between --disjoint runs", "name it in --features if every run has them all")
		case column.Form == feature.SparseVector && column.Length <= feature.MaxDenseFeatures:
			column.Form = ""
		}
	}
	in.leaveOut(reasons)
}

// addNullLevels gives every category a feature for null, since another run may meet one.
func (in *Input) addNullLevels() {
	for i := range in.Columns.Features {
		if column := &in.Columns.Features[i]; column.Nulls == feature.NullIsUnseen {
			column.Nulls = feature.NullIsLevel
		}
	}
}
