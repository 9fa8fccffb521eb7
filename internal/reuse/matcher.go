package reuse

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/plan"
)

// Matcher finds the model of an earlier run that has the same task as one of today's.
type Matcher struct {
	today   *plan.Plan
	earlier *model.Footer
	sweeps  map[namedTask][]*model.Model
	// places gives the place of each of the earlier run's terms among today's, or -1.
	places []int
}

// namedTask is a task within a group, by name.
type namedTask struct {
	group, label, positive string
	negative               dataset.Value
}

// NewMatcher returns nil if there is no earlier run.
func NewMatcher(today *plan.Plan, earlier *model.File) *Matcher {
	if earlier == nil {
		return nil
	}
	p := &Matcher{today, earlier.Footer, map[namedTask][]*model.Model{}, placeTerms(earlier.Footer, today.Footer)}
	for _, m := range earlier.Models {
		if m.Verdict != model.Failed {
			q := namedTask{earlier.GroupName(m.File, m.Key), m.Label, m.Positive, m.Negative}
			p.sweeps[q] = append(p.sweeps[q], m)
		}
	}
	return p
}

// placeTerms matches terms by their factors, since reordered columns turn a*b into b*a.
func placeTerms(earlier, today *model.Footer) []int {
	termsOf := func(f *model.Footer) (terms [][3]string) {
		features := f.Columns.FeatureNames()
		for _, name := range features {
			terms = append(terms, [3]string{2: "*" + name})
		}
		for _, product := range f.Settings.Basis.Products(len(features)) {
			factors := terms[product.Term]
			factors[0] = "*" + features[product.Feature]
			slices.Sort(factors[:])
			terms = append(terms, factors)
		}
		return terms
	}
	known := map[[3]string]int{}
	for i, term := range termsOf(today) {
		known[term] = i + 1
	}
	var places []int
	for _, term := range termsOf(earlier) {
		places = append(places, known[term]-1)
	}
	return places
}

// find returns the earlier sweep for a model, if any, and -1 if that has the classes the other way
// round, or else 1.
func (p *Matcher) find(m *plan.Model) (sweep []*model.Model, sign float64) {
	group := p.today.GroupName(m.File, m.Key)
	negatives := []dataset.Value{m.Negative}
	if m.Task.Negative == dataset.Rest {
		negatives = append(negatives, dataset.Value{Null: true})
		// Of two classes, the rest was the other one.
		if label := p.earlier.LabelIndex(m.Label); label >= 0 && len(p.earlier.Columns.Labels[label].Values) == 2 {
			for _, class := range p.earlier.Columns.Labels[label].Values {
				negatives = append(negatives, dataset.Value{Text: class})
			}
		}
	}
	for _, negative := range negatives {
		if sweep = p.sweeps[namedTask{group, m.Label, m.Positive, negative}]; sweep != nil {
			return sweep, 1
		}
		if sweep = p.sweeps[namedTask{group, m.Label, negative.Text, dataset.Value{Text: m.Positive}}]; sweep != nil && !negative.Null {
			return sweep, -1
		}
	}
	return nil, 0
}

func bestOf(sweep []*model.Model) *model.Model {
	return sweep[max(0, slices.IndexFunc(sweep, func(m *model.Model) bool { return m.Best }))]
}

// plane returns an earlier model's plane on today's terms. A term that is new has weight 0.
func (p *Matcher) plane(m *model.Model, sign float64) *dataset.Plane {
	plane := &dataset.Plane{W: make([]float64, p.today.Terms), Bias: sign * m.Bias}
	for j, place := range p.places {
		if place >= 0 {
			plane.W[place] = sign * m.W[j]
		}
	}
	return plane
}

// Start returns a model's warm start, or nil. That is the earlier model with the same seed, eta
// and margin if there is one, and otherwise the best.
func (p *Matcher) Start(m *plan.Model) *dataset.Plane {
	if p == nil {
		return nil
	}
	sweep, sign := p.find(m)
	if sweep == nil || sweep[0].Verdict == model.SingleClass {
		return nil
	}
	if same := slices.IndexFunc(sweep, func(earlier *model.Model) bool { return earlier.Sweep == m.Sweep }); same >= 0 {
		return p.plane(sweep[same], sign)
	}
	return p.plane(bestOf(sweep), sign)
}

// Best returns the plane of the earlier sweep's best model, or nil.
func (p *Matcher) Best(m *plan.Model) *dataset.Plane {
	sweep, sign := p.find(m)
	if sweep == nil {
		return nil
	}
	return p.plane(bestOf(sweep), sign)
}
