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

// Matcher maps the classifiers and models of an earlier run to the current run's. Keys, classes and categories are
// matched by value, across types.
type Matcher struct {
	current     *plan.Plan
	earlier     *model.Footer
	classifiers map[string]*model.Classifier // the earlier ones, by name
	keys        []*ingest.Matcher            // for each --by column; nil if those have changed
	labels      []earlierLabel               // by current label
	generations []*Generation

	// heldOut counts the held-out rows of the classifiers that had a warm start, and seen estimates how many it trained on.
	heldOut, seen atomic.Int64
}

// Generation maps the features of one of the earlier footer's generations to the current run's.
type Generation struct {
	current      *plan.Plan
	earlier      *model.Footer
	sameFeatures bool
	// features and terms map the earlier run's indices to the current ones, or to -1.
	features, terms []int
	earlierFeatures func() []int // the inverse of features, or nil if the two runs have the same ones
}

// earlierLabel locates a current label in the earlier run.
type earlierLabel struct {
	index   int      // among the earlier labels, or -1
	classes []uint16 // the earlier index of each current class, or dataset.UnseenClass
}

// NewMatcher returns nil if there is no earlier run.
func NewMatcher(current *plan.Plan, earlier *model.File) *Matcher {
	if earlier == nil {
		return nil
	}
	m := &Matcher{current: current, earlier: earlier.Footer, classifiers: earlier.ByName()}
	if slices.EqualFunc(earlier.Columns.By, current.Columns.By, func(a, b feature.Column) bool { return a.Name == b.Name }) {
		for i, column := range earlier.Columns.By {
			m.keys = append(m.keys, ingest.NewMatcher(column, ingest.KeyParts(earlier.Keys(), i)))
		}
	}
	for _, column := range current.Columns.Labels {
		m.labels = append(m.labels, matchLabel(column, earlier.Footer))
	}
	for _, footer := range earlier.Generations() {
		m.generations = append(m.generations, newGeneration(current, footer))
	}
	return m
}

// Generation returns that of an earlier classifier.
func (m *Matcher) Generation(c *model.Classifier) *Generation {
	return m.generations[m.earlier.Generation(c)]
}

// Earlier returns the earlier classifier of a current group and label, if any.
func (m *Matcher) Earlier(group model.Group, label int) *model.Classifier {
	return m.classifiers[m.EarlierName(group, label)]
}

func newGeneration(current *plan.Plan, earlier *model.Footer) *Generation {
	m := &Generation{current: current, earlier: earlier, sameFeatures: sameNames(earlier.Columns.Features, current.Columns.Features)}
	m.features = ingest.MatchFeatures(&earlier.Columns, &current.Columns)
	m.earlierFeatures = sync.OnceValue(m.invertFeatures)
	m.terms = matchTerms(m.features, earlier.Settings.Basis, current.Footer)
	// A unit's weights are seeded by the features' names, so it is nearly the same in both runs.
	for unit := range earlier.Settings.Units {
		index := -1
		if unit < current.Settings.Units {
			index = current.Width() + unit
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
	previous := earlier.Columns.Labels[label.index]
	classes := ingest.NewMatcher(previous, slices.Values(previous.Values))
	for _, class := range column.Values {
		text, matched := classes.Match(column, class)
		index := slices.Index(previous.Values, text)
		if !matched || index < 0 {
			index = dataset.UnseenClass
		}
		label.classes = append(label.classes, uint16(index))
	}
	return label
}

// matchTerms matches terms by their factors, since reordered columns turn a*b into b*a.
func matchTerms(features []int, basis feature.Basis, current *model.Footer) []int {
	if !basis.HasProducts() {
		return features
	}
	known := map[[3]int]int{} // each term's index plus one
	for i, factors := range sortedFactors(current.Settings.Basis, dataset.Indices[int](current.Width())) {
		known[factors] = i + 1
	}
	indices := slices.Clone(features)
	for _, factors := range sortedFactors(basis, features)[len(features):] {
		indices = append(indices, known[factors]-1)
	}
	return indices
}

// sortedFactors returns the factors of each term of a basis. features gives the number that stands for each feature.
func sortedFactors(basis feature.Basis, features []int) (terms [][3]int) {
	const none = -2 // since -1 is a feature that the current run lacks
	for _, number := range features {
		terms = append(terms, [3]int{none, none, number})
	}
	for _, product := range basis.Products(len(features)) {
		factors := terms[product.Term]
		factors[0] = features[product.Feature]
		slices.Sort(factors[:])
		terms = append(terms, factors)
	}
	return terms
}

// Label returns the earlier index of a current label, or -1, and that of each of its classes, or dataset.UnseenClass.
func (m *Matcher) Label(label int) (index int, classes []uint16) {
	return m.labels[label].index, m.labels[label].classes
}

// EarlierName returns the earlier run's name for a current group and label, or "" if its --by columns or key types do
// not match.
func (m *Matcher) EarlierName(group model.Group, label int) string {
	if len(m.keys) != len(m.earlier.Columns.By) || len(m.keys) != len(group.Key) {
		return ""
	}
	group.Key = slices.Clone(group.Key)
	for i := range group.Key {
		if part := &group.Key[i]; !part.Null {
			var matched bool
			if part.Text, matched = m.keys[i].Match(m.current.Columns.By[i], part.Text); !matched {
				return ""
			}
		}
	}
	return m.earlier.ClassifierName(group, m.current.Columns.Labels[label].Name)
}

// Serving returns the earlier classifier that predict would use for a group's rows, if any.
func (m *Matcher) Serving(group model.Group, label int) *model.Classifier {
	// A run without groups serves every row, as a fallback does.
	pooled := model.Group{File: dataset.Value{Null: true}, Fallback: m.earlier.Grouped()}
	return cmp.Or(m.Earlier(group, label), m.classifiers[m.earlier.ClassifierName(pooled, m.current.Columns.Labels[label].Name)])
}

func (m *Generation) invertFeatures() []int {
	dense, sparse := m.current.Columns.Widths()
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

// Rows returns a set's matrix, before imputation, in the earlier run's feature order. Only the given rows, which must
// ascend, are set.
func (m *Generation) Rows(from dataset.Allocator, s *plan.TrainingSet, rows []int32) (*dataset.Matrix, error) {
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
