package dataset

import (
	"slices"
	"testing"
)

func TestTaskPicksAndSignsItsRows(t *testing.T) {
	labels, rows, indices := []uint16{0, 1, 2, NoClass, 1, 0}, []int32{0, 1, 2, 3, 4}, []int32{10, 11, 12, 13, 14}
	for negative, want := range map[int][]Example{
		Rest: {10 | Negative, 11, 12 | Negative, 14},
		0:    {10 | Negative, 11, 14},
		2:    {11, 12 | Negative, 14},
	} {
		if got := (Task{labels, 1, negative}).Append(make([]Example, 0, len(rows)), rows, indices); !slices.Equal(got, want) {
			t.Errorf("against %d: got %v, want %v", negative, got, want)
		}
	}
}

func TestOriginPassesOverEmptyFiles(t *testing.T) {
	table := Table{Sources: []Source{{Name: "a"}, {Name: "empty", First: 2}, {Name: "b", First: 2}}, Positions: []uint32{3, 1, 2}}
	for row, want := range []struct {
		file string
		row  int64
	}{{"b", 1}, {"a", 1}, {"b", 0}} {
		if source, number := table.Origin(row); source.Name != want.file || number != want.row {
			t.Errorf("row %d is row %d of %s, want %v", row, number, source.Name, want)
		}
	}
}
