package predict

import (
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// limits has, for each dense feature, its range in training widened by as much again on each side. It is empty for a
// file that lacks the ranges.
type limits struct {
	low, high []float64
	columns   []string
}

func limitsOf(file *model.File) (l limits) {
	for _, c := range file.Classifiers {
		switch p := c.Profile; {
		case p == nil || len(p.Low) == 0 || file.Generation(c) > 0:
		case l.low == nil:
			l.low, l.high = slices.Clone(p.Low), slices.Clone(p.High)
		default:
			vek.Minimum_Inplace(l.low, p.Low)
			vek.Maximum_Inplace(l.high, p.High)
		}
	}
	for _, column := range file.Columns.Spans {
		for j := column.From; j < min(column.To, len(l.low)); j++ {
			reach := l.high[j] - l.low[j]
			if !column.IsMeasurement() || column.Type == "bool" {
				reach = math.Inf(1)
			}
			l.low[j], l.high[j], l.columns = l.low[j]-reach, l.high[j]+reach, append(l.columns, column.Name)
		}
	}
	return l
}

// count returns how many of some rows' values of each feature are beyond the limits.
func (l limits) count(x *dataset.Matrix, rows []int32) []int64 {
	counts := make([]int64, len(l.low))
	if len(counts) > 0 {
		x.CountOutside(counts, l.low, l.high, rows)
	}
	return counts
}
