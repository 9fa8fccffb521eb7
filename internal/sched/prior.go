package sched

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

var nan, inf = math.NaN(), math.Inf(1)

// priors finds, among the models of an earlier run, the one that answers a fit's question.
type priors struct {
	today   *plan
	earlier *model.Footer
	sweeps  map[question][]*model.Model
	// places gives the place of each of the earlier run's terms among today's, or -1.
	places []int
}

// question is a task by name.
type question struct {
	group, label, positive string
	negative               dataset.Value
}

func newPriors(today *plan, earlier *model.File) *priors {
	if earlier == nil {
		return nil
	}
	p := &priors{today, earlier.Footer, map[question][]*model.Model{}, placeTerms(earlier.Footer, today.Footer)}
	for _, m := range earlier.Models {
		if m.Verdict != model.Failed {
			q := question{earlier.GroupName(m.File, m.Key), m.Label, m.Positive, m.Negative}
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

// find returns the earlier sweep for a fit, if any, and -1 if that has the classes the other way
// round, or else 1.
func (p *priors) find(f *fit) (sweep []*model.Model, sign float64) {
	group := p.today.GroupName(f.File, f.Key)
	negatives := []dataset.Value{f.Negative}
	if f.task.Negative == dataset.Rest {
		negatives = append(negatives, dataset.Value{Null: true})
		// Of two classes, the rest was the other one.
		if label := p.earlier.LabelIndex(f.Label); label >= 0 && len(p.earlier.Columns.Labels[label].Values) == 2 {
			for _, class := range p.earlier.Columns.Labels[label].Values {
				negatives = append(negatives, dataset.Value{Text: class})
			}
		}
	}
	for _, negative := range negatives {
		if sweep = p.sweeps[question{group, f.Label, f.Positive, negative}]; sweep != nil {
			return sweep, 1
		}
		if sweep = p.sweeps[question{group, f.Label, negative.Text, dataset.Value{Text: f.Positive}}]; sweep != nil && !negative.Null {
			return sweep, -1
		}
	}
	return nil, 0
}

func bestOf(sweep []*model.Model) *model.Model {
	return sweep[max(0, slices.IndexFunc(sweep, func(m *model.Model) bool { return m.Best }))]
}

// plane returns an earlier model's plane on today's terms. A term that is new has weight 0.
func (p *priors) plane(m *model.Model, sign float64) *dataset.Plane {
	plane := &dataset.Plane{W: make([]float64, p.today.terms), Bias: sign * m.Bias}
	for j, place := range p.places {
		if place >= 0 {
			plane.W[place] = sign * m.W[j]
		}
	}
	return plane
}

// startFor returns a fit's warm start, or nil. That is the earlier model with the same seed, eta
// and margin if there is one, and otherwise the best.
func (p *priors) startFor(f *fit) *dataset.Plane {
	if p == nil {
		return nil
	}
	sweep, sign := p.find(f)
	if sweep == nil || sweep[0].Verdict == model.SingleClass {
		return nil
	}
	if same := slices.IndexFunc(sweep, func(m *model.Model) bool { return m.Sweep == f.Sweep }); same >= 0 {
		return p.plane(sweep[same], sign)
	}
	return p.plane(bestOf(sweep), sign)
}
