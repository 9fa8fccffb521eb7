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
	*plan
	planes map[question]prior
	// terms gives the place of each of the earlier run's terms among today's, or -1.
	terms []int
	// lost names its feature columns that are gone.
	lost []string
}

// question is a task by name, with one sweep or, if best is set, whichever won.
type question struct {
	group, label, positive string
	negative               dataset.Value
	sweep                  model.Sweep
	best                   bool
}

type prior struct {
	*model.Model
	sign float64 // -1 if it has the classes the other way round
}

func newPriors(p *plan, earlier *model.File) *priors {
	if earlier == nil {
		return nil
	}
	found := &priors{plan: p, planes: map[question]prior{}}
	places := map[string]int{}
	for i, name := range p.Features() {
		places[name] = i + 1
	}
	for _, name := range earlier.Settings.Basis.Names(earlier.Columns.FeatureNames()) {
		found.terms = append(found.terms, places[name]-1)
	}
	for _, column := range earlier.Columns.Features {
		if !slices.ContainsFunc(p.Columns.Features, func(c dataset.Column) bool { return sameFeature(c, column) }) {
			found.lost = append(found.lost, column.Name)
		}
	}

	rest := dataset.Value{Null: true}
	for _, m := range earlier.Models {
		if m.Verdict == model.Failed {
			continue
		}
		add := func(positive string, negative dataset.Value, sign float64) {
			q := question{earlier.GroupName(m.File, m.Key), m.Label, positive, negative, m.Sweep, false}
			found.planes[q] = prior{m, sign}
			if q.sweep, q.best = (model.Sweep{}), true; m.Best {
				found.planes[q] = prior{m, sign}
			}
		}
		add(m.Positive, m.Negative, 1)
		if m.Negative.Null {
			continue
		}
		add(m.Negative.Text, dataset.Value{Text: m.Positive}, -1)
		if len(earlier.Columns.Labels[earlier.LabelIndex(m.Label)].Values) == 2 {
			add(m.Positive, rest, 1)
			add(m.Negative.Text, rest, -1)
		}
	}
	return found
}

func sameFeature(a, b dataset.Column) bool {
	return a.Name == b.Name && a.Length == b.Length && a.Categorical == b.Categorical
}

// find returns the earlier model for a fit: of the same sweep if sameSweep is set and there is
// one, and otherwise the best.
func (p *priors) find(f *fit, sameSweep bool) (prior, bool) {
	q := question{group: p.GroupName(f.File, f.Key), label: f.Label, positive: f.Positive}
	for _, q.negative = range []dataset.Value{f.Negative, {Null: f.task.Negative == dataset.Rest}} {
		q.sweep, q.best = f.Sweep, false
		if found, ok := p.planes[q]; ok && sameSweep {
			return found, true
		}
		q.sweep, q.best = model.Sweep{}, true
		if found, ok := p.planes[q]; ok {
			return found, true
		}
	}
	return prior{}, false
}

// plane returns an earlier model's plane on today's terms. A term that is new has weight 0.
func (p *priors) plane(found prior) *dataset.Plane {
	plane := &dataset.Plane{W: make([]float64, p.plan.terms), Bias: found.sign * found.Bias}
	for j, place := range p.terms {
		if place >= 0 {
			plane.W[place] = found.sign * found.W[j]
		}
	}
	return plane
}

// startFor returns a fit's warm start, or nil.
func (p *priors) startFor(f *fit) *dataset.Plane {
	if p == nil {
		return nil
	}
	found, ok := p.find(f, true)
	if !ok || found.Verdict == model.SingleClass {
		return nil
	}
	return p.plane(found)
}
