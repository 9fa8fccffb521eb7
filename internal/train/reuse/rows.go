package reuse

import (
	"cmp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/train/plan"
)

func (m *Matcher) invertFeatures() []int {
	dense, sparse := m.today.Columns.Widths()
	inverse := slices.Repeat([]int{-1}, dense+sparse)
	same := len(m.features) == dense+sparse && m.earlier.Width() == dense
	for j, index := range m.features {
		same = same && index == j
		if index >= 0 {
			inverse[index] = j
		}
	}
	if same {
		return nil
	}
	return inverse
}

// entry is a value of a sparse row.
type entry struct {
	column uint32
	value  float64
}

// Rows returns a set's matrix as the earlier run's features, gaps and all. Only the given rows, which
// ascend, are set.
func (m *Matcher) Rows(from dataset.Allocator, s *plan.TrainingSet, rows []int32) (*dataset.Matrix, error) {
	indices := m.earlierFeatures()
	if indices == nil {
		return &s.Stored, nil
	}
	dense, sparse := m.earlier.Columns.Widths()
	x, err := dataset.NewMatrix(from, s.Stored.Rows, dense, false)
	if err != nil {
		return nil, err
	}
	own := &dataset.Sparse{Width: sparse, Starts: make([]int64, 1, x.Rows+1), Values: []float64{}}
	buffer := make([]float64, s.Stored.Width)
	var entries []entry
	for row := range x.Rows {
		if len(rows) > 0 && int(rows[0]) == row {
			rows, entries = rows[1:], entries[:0]
			cells := x.F64[row*dense:][:dense]
			clear(cells)
			for feature, value := range s.Stored.Values(row, buffer) {
				if index := indices[feature]; index >= dense && value != 0 {
					entries = append(entries, entry{uint32(index - dense), value})
				} else if index >= 0 && index < dense {
					cells[index] = value
				}
			}
			slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.column, b.column) })
			for _, e := range entries {
				own.Columns, own.Values = append(own.Columns, e.column), append(own.Values, e.value)
			}
		}
		own.Starts = append(own.Starts, int64(len(own.Columns)))
	}
	if sparse > 0 {
		x.Sparse = own
	}
	return &x, nil
}
