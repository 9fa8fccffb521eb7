package reuse

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// Matcher finds the classifiers and models of an earlier run that correspond to today's. Keys, classes
// and categories are matched by value, whatever their types were then.
type Matcher struct {
	today        *plan.Plan
	earlier      *model.Footer
	classifiers  map[string]*model.Classifier // the earlier ones, by name
	keys         []*ingest.Matcher            // for each --by column; nil if those have changed
	sameFeatures bool
	labels       []earlierLabel // for each of today's
	// features and terms give the place of each of the earlier run's among today's, or -1.
	features, terms []int
	// heldOut counts the held-out rows of the classifiers that had a warm start, and seen estimates how many it trained on.
	heldOut, seen   atomic.Int64
	earlierFeatures func() []int // the inverse of features, or nil if the two runs have the same ones
}

// earlierLabel is one of today's labels in the earlier run.
type earlierLabel struct {
	index   int      // among the earlier labels, or -1
	classes []uint16 // the earlier place of each of today's classes, or dataset.UnseenClass
}

// NewMatcher returns nil if there is no earlier run.
func NewMatcher(today *plan.Plan, earlier *model.File) *Matcher {
	if earlier == nil {
		return nil
	}
	m := &Matcher{today: today, earlier: earlier.Footer, classifiers: earlier.ByName()}
	if slices.EqualFunc(earlier.Columns.By, today.Columns.By, func(a, b feature.Column) bool { return a.Name == b.Name }) {
		for i, column := range earlier.Columns.By {
			m.keys = append(m.keys, ingest.NewMatcher(column, ingest.KeyParts(earlier.Keys(), i)))
		}
	}
	m.sameFeatures = sameNames(earlier.Columns.Features, today.Columns.Features)
	for _, column := range today.Columns.Labels {
		m.labels = append(m.labels, matchLabel(column, earlier.Footer))
	}
	m.features = ingest.MatchFeatures(&earlier.Columns, &today.Columns)
	m.earlierFeatures = sync.OnceValue(m.invertFeatures)
	m.terms = matchTerms(m.features, earlier.Settings.Basis, today.Footer)
	// A unit's weights follow the features' names, so it means much the same in both runs.
	for unit := range earlier.Settings.Units {
		index := -1
		if unit < today.Settings.Units {
			index = today.Width() + unit
		}
		m.terms = append(m.terms, index)
	}
	return m
}

func matchLabel(column feature.Column, earlier *model.Footer) earlierLabel {
	label := earlierLabel{index: earlier.LabelIndex(column.Name)}
	if label.index < 0 {
		return label
	}
	before := earlier.Columns.Labels[label.index]
	classes := ingest.NewMatcher(before, slices.Values(before.Values))
	for _, class := range column.Values {
		text, matched := classes.Match(column, class)
		index := slices.Index(before.Values, text)
		if !matched || index < 0 {
			index = dataset.UnseenClass
		}
		label.classes = append(label.classes, uint16(index))
	}
	return label
}

// matchTerms matches terms by their factors, since reordered columns turn a*b into b*a.
func matchTerms(features []int, basis feature.Basis, today *model.Footer) []int {
	if !basis.HasProducts() {
		return features
	}
	own := make([]int, today.Width())
	for j := range own {
		own[j] = j
	}
	known := map[[3]int]int{}
	for i, factors := range sortedFactors(today.Settings.Basis, own) {
		known[factors] = len(own) + i
	}
	indices := slices.Clone(features)
	for _, factors := range sortedFactors(basis, features) {
		index, found := known[factors]
		if !found {
			index = -1
		}
		indices = append(indices, index)
	}
	return indices
}

// sortedFactors returns the factors of each product of a basis. features gives each feature's number.
func sortedFactors(basis feature.Basis, features []int) (products [][3]int) {
	const none = -2 // since -1 is a feature that today's run lacks
	for _, product := range basis.Products(len(features)) {
		factors := [3]int{none, none, none}
		if product.Term < len(features) {
			factors[2] = features[product.Term]
		} else {
			factors = products[product.Term-len(features)]
		}
		factors[0] = features[product.Feature]
		slices.Sort(factors[:])
		products = append(products, factors)
	}
	return products
}

// Label returns the earlier place of one of today's labels, or -1, and that of each of its classes, or
// dataset.UnseenClass.
func (m *Matcher) Label(label int) (index int, classes []uint16) {
	return m.labels[label].index, m.labels[label].classes
}

// EarlierName returns what the earlier run would have called one of today's labels in a group, or "" if it had other
// --by columns.
func (m *Matcher) EarlierName(group model.Group, label int) string {
	if len(m.keys) != len(m.earlier.Columns.By) || len(m.keys) != len(group.Key) {
		return ""
	}
	group.Key = slices.Clone(group.Key)
	for i := range group.Key {
		if part := &group.Key[i]; !part.Null {
			var matched bool
			if part.Text, matched = m.keys[i].Match(m.today.Columns.By[i], part.Text); !matched {
				return ""
			}
		}
	}
	return m.earlier.ClassifierName(group, m.today.Columns.Labels[label].Name)
}

// Serving returns the earlier classifier that predict would use for a group's rows, if any.
func (m *Matcher) Serving(group model.Group, label int) *model.Classifier {
	// A run without groups serves every row, as a fallback does.
	pooled := model.Group{File: dataset.Value{Null: true}, Fallback: m.earlier.Grouped()}
	return cmp.Or(m.classifiers[m.EarlierName(group, label)], m.classifiers[m.earlier.ClassifierName(pooled, m.today.Columns.Labels[label].Name)])
}
