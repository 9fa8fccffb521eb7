package model

import (
	"cmp"

	"plabatch/internal/dataset"
)

// ClassIndices gives the place of each of a label's classes.
type ClassIndices map[string]int

// ClassIndices returns the places of each label's classes.
func (f *Footer) ClassIndices() []ClassIndices {
	indices := make([]ClassIndices, len(f.Columns.Labels))
	for i, label := range f.Columns.Labels {
		indices[i] = make(ClassIndices, len(label.Values))
		for index, class := range label.Values {
			indices[i][class] = index
		}
	}
	return indices
}

// Negative returns the place of the model's negative class, or dataset.NoClass for the rest.
func (p ClassIndices) Negative(m *Model) int {
	if m.Negative.Null {
		return dataset.NoClass
	}
	return p[m.Negative.Text]
}

// Compare orders the tasks of one label as a models file does.
func (p ClassIndices) Compare(a, b *Model) int {
	return cmp.Or(cmp.Compare(p[a.Positive], p[b.Positive]), cmp.Compare(p.Negative(a), p.Negative(b)))
}
