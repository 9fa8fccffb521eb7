package model

import (
	"cmp"
	"iter"
	"slices"

	"plabatch/internal/dataset"
)

// Records are the models of one classifier, which is a label within a group, in the file's order.
type Records []*Model

// Classifiers yields the records of each classifier in turn.
func (f *File) Classifiers() iter.Seq[Records] {
	return func(yield func(Records) bool) {
		for rest := f.Models; len(rest) > 0; {
			size := 1
			for size < len(rest) && rest[size].SameClassifier(rest[0]) {
				size++
			}
			if !yield(rest[:size:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Keys yields the key of each model that has a group.
func (f *File) Keys() iter.Seq[[]dataset.Value] {
	return func(yield func([]dataset.Value) bool) {
		for _, m := range f.Models {
			if !m.Fallback && !yield(m.Key) {
				return
			}
		}
	}
}

// SameClassifier reports whether two models are of one label and group.
func (m *Model) SameClassifier(other *Model) bool {
	return m.Label == other.Label && m.File == other.File && m.Fallback == other.Fallback && slices.Equal(m.Key, other.Key)
}

// Lead returns the first best model, which holds what is said of the whole classifier.
func (r Records) Lead() *Model {
	return r[max(0, slices.IndexFunc(r, func(m *Model) bool { return m.Best }))]
}

// Best returns a copy of the records with only the best of each sweep.
func (r Records) Best() Records {
	return slices.DeleteFunc(slices.Clone(r), func(m *Model) bool { return !m.Best })
}

// Failed returns the first best model that failed, or nil.
func (r Records) Failed() *Model {
	if at := slices.IndexFunc(r, func(m *Model) bool { return m.Best && m.Verdict == Failed }); at >= 0 {
		return r[at]
	}
	return nil
}

// ClassRows returns the number of training rows of each class that the models name, and of the rest.
func (r Records) ClassRows(indices ClassIndices) (rows []int64, rest int64) {
	rows = make([]int64, len(indices))
	for _, m := range r {
		rows[indices[m.Positive]] = m.Positives
		if m.Negative.Null {
			rest = m.Rows
		} else {
			rows[indices[m.Negative.Text]] = m.Rows - m.Positives
		}
	}
	for _, count := range rows {
		rest -= count
	}
	return rows, max(rest, 0)
}

// TrainingRows returns the number of rows that the classifier was trained on.
func (r Records) TrainingRows(indices ClassIndices) int64 {
	rows, all := r.ClassRows(indices)
	for _, count := range rows {
		all += count
	}
	return all
}

// Majority returns the class of the most training rows, as an Evaluation names it.
func (r Records) Majority(indices ClassIndices) int64 {
	if e := r.Lead().Evaluation; e != nil {
		return e.Majority
	}
	rows, rest := r.ClassRows(indices)
	most := slices.Max(rows)
	if rest >= most {
		return OtherClass
	}
	return int64(slices.Index(rows, most))
}

// Conflicts names the pairs or classes of a classifier with several that are proved non-separable,
// those with the most errors first.
func (r Records) Conflicts() (names []string) {
	best := r.Best()
	if len(best) == 1 {
		return nil
	}
	slices.SortStableFunc(best, func(a, b *Model) int { return cmp.Compare(b.Errors, a.Errors) })
	for _, m := range best {
		switch {
		case m.Verdict != NonSeparable:
		case m.Negative.Null:
			names = append(names, m.Positive+" with the rest")
		default:
			names = append(names, m.Negative.Text+" with "+m.Positive)
		}
	}
	return names
}
