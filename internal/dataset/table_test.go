package dataset

import (
	"math/rand/v2"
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

func TestListerAgreesWithAppend(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 1))
	for trial := range 200 {
		classes, labels := 2+random.IntN(6), make([]uint16, 100)
		var rows, indices []int32
		for i, row := range random.Perm(len(labels)) {
			if labels[row] = uint16(random.IntN(classes)); trial%2 == 0 && random.IntN(5) == 0 {
				labels[row] = NoClass
			}
			if i < trial/2 {
				rows, indices = append(rows, int32(row)), append(indices, random.Int32())
			}
		}
		for _, index := range []*ClassIndex{nil, must(IndexClasses(dirty{}, labels, classes, rows))} {
			for pair := range classes * (classes + 1) {
				task := Task{labels, pair % classes, pair/classes + Rest}
				got, lister := make([]Example, 0, len(rows)), task.Lister(rows, indices, index)
				for end := 0; end < len(rows) && task.Positive != task.Negative; {
					end = min(end+random.IntN(30), len(rows))
					if got = lister.Append(got, end); !slices.Equal(got, task.Append(make([]Example, 0, end), rows[:end], indices)) {
						t.Fatalf("trial %d, %d against %d, to row %d: got %v", trial, task.Positive, task.Negative, end, got)
					}
				}
			}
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
