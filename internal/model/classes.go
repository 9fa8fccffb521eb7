package model

import (
	"cmp"

	"plabatch/internal/dataset"
)

// ClassPlaces gives the place of each of a label's classes.
type ClassPlaces map[string]int

// ClassPlaces returns the places of each label's classes.
func (f *Footer) ClassPlaces() []ClassPlaces {
	places := make([]ClassPlaces, len(f.Columns.Labels))
	for i, label := range f.Columns.Labels {
		places[i] = make(ClassPlaces, len(label.Values))
		for place, class := range label.Values {
			places[i][class] = place
		}
	}
	return places
}

// Negative returns the place of the model's negative class, or dataset.NoClass for the rest.
func (p ClassPlaces) Negative(m *Model) int {
	if m.Negative.Null {
		return dataset.NoClass
	}
	return p[m.Negative.Text]
}

// Compare orders the tasks of one label as a models file does.
func (p ClassPlaces) Compare(a, b *Model) int {
	return cmp.Or(cmp.Compare(p[a.Positive], p[b.Positive]), cmp.Compare(p.Negative(a), p.Negative(b)))
}
