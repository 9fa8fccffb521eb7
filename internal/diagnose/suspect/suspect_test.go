package suspect

import (
	"fmt"
	"slices"
	"testing"

	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/train/plan/plantest"
)

func TestFlippedLabelsComeFirstAndTheFurthestLeads(t *testing.T) {
	flipped := []int64{399, 40, 300} // by their distance from the boundary, which is at 200
	table := "x,label\n"
	for row := range int64(400) {
		table += fmt.Sprintf("%d,%t\n", row, row >= 200 != slices.Contains(flipped, row))
	}
	run := plantest.New(t, ingest.Request{}, nil, table)
	files, err := store.List(t.Context(), []string{plantest.Save(t, table)})
	plantest.Check(t, err)
	ranking, err := Rank(t.Context(), run.Resources, &model.File{Footer: run.Footer}, files, Limits{Top: 3})
	plantest.Check(t, err)
	var found []int64
	for _, row := range ranking.Rows {
		found = append(found, row.Row)
	}
	if !slices.Equal(found, flipped) || ranking.Checked != 400 {
		t.Errorf("got the rows %v of %d, want %v of 400", found, ranking.Checked, flipped)
	}
}
