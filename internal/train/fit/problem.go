package fit

import (
	"context"
	"math"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// prepare scales and orders a set's rows for training.
func prepare(ctx context.Context, pool *work.Pool, p *plan.Plan, from dataset.Allocator, s *plan.TrainingSet) (_ *perceptron.Data, err error) {
	averaged := p.Settings.Rule == perceptron.Averaged
	rows := perceptron.Rows{X: &s.X, Training: s.Training, Weights: s.Weights, Key: s.Seed, InRuns: averaged}
	if p.Settings.Scale == model.ScaleStandard {
		rows.Scaler, rows.BoundInfluence = s.TermScaler, averaged
		if rows.Scaler == nil || !averaged {
			if rows.Scaler, err = dataset.FitScaler(ctx, pool, &s.X, s.Training, p.Scaling(s)); err != nil {
				return nil, err
			}
		}
	}
	return perceptron.Prepare(ctx, pool, from, rows, p.Settings.Order)
}

// labelling is a set's rows under one label, or under one fold of it. Its models share their weighting.
type labelling struct {
	*model.Settings
	data   *perceptron.Data
	labels []uint16
	// byClass has the weight of each class's rows in data. It is nil if every row weighs 1.
	byClass []float64
	// whole has them for all the folds together, if this is one.
	whole      []float64
	byTopScore bool
	// discriminant has a plane for each class, on so many terms, if it joins the predictors.
	discriminant []dataset.Plane
	terms        int
	// These index the rows in the base order and in the input's, if the label has many classes.
	index, trainingIndex *dataset.ClassIndex
}

// From minIndexedClasses, an index of the classes saves more than it costs.
const minIndexedClasses = 6

func newLabelling(ctx context.Context, pool *work.Pool, p *plan.Plan, from dataset.Allocator, data *perceptron.Data, t *plan.Target, labels []uint16) (_ labelling, err error) {
	l := labelling{Settings: &p.Settings, data: data, labels: labels, byTopScore: p.ByTopScore(t.Label)}
	classes, balanced := len(p.Columns.Labels[t.Label].Values), l.ClassWeight == model.Balanced
	if &labels[0] != &t.Classes[0] && p.Stratifies() && !l.byTopScore && l.Rule == perceptron.Averaged {
		l.whole = dataset.ClassWeights(t.Classes, classes, data.Training, data.Weights)
	}
	if classes >= minIndexedClasses && !p.IsBinary(t.Label) {
		if l.index, err = data.IndexClasses(from, labels, classes); err == nil && &labels[0] == &t.Classes[0] {
			l.trainingIndex, err = dataset.IndexClasses(from, labels, classes, data.Training)
		}
		if err != nil {
			return l, err
		}
	}
	if data.Weights != nil || balanced && l.byTopScore {
		l.byClass = dataset.ClassWeights(labels, classes, data.Training, data.Weights)
	}
	if l.byTopScore && l.Predictor && data.Scaler != nil {
		if terms := p.StandardisedTerms(); len(terms) > 0 {
			l.terms = len(terms)
			l.discriminant, err = data.Discriminant(ctx, pool, from, labels, classes, terms, balanced)
		}
	}
	if err == nil && balanced && l.byTopScore {
		err = l.balanceClasses(from)
	}
	return l, err
}

// balanceClasses gives every class the same weight in all the models. To balance each model's two sides instead would
// leave their scores incomparable.
func (l *labelling) balanceClasses(from dataset.Allocator) (err error) {
	present := slices.DeleteFunc(slices.Clone(l.byClass), func(weight float64) bool { return weight == 0 })
	if slices.Min(present) == slices.Max(present) {
		return nil
	}
	mean, factors := 0.0, make([]float64, len(l.byClass))
	for _, weight := range present {
		mean += weight / float64(len(present))
	}
	for class, weight := range l.byClass {
		if weight > 0 {
			factors[class], l.byClass[class] = mean/weight, mean
		}
	}
	l.data, err = l.data.Reweighted(from, func(row int32) float64 { return factors[min(int(l.labels[row]), len(factors)-1)] })
	return err
}

// sides returns the weight of a model's positive and of its negative training rows.
func (l *labelling) sides(m *plan.Model) (positive, negative float64) {
	if l.byClass == nil {
		return float64(m.Positives), float64(m.Rows - m.Positives)
	}
	return sidesOf(l.byClass, m.Selector)
}

func sidesOf(byClass []float64, task dataset.Task) (positive, negative float64) {
	for class, weight := range byClass {
		if class == task.Positive {
			positive = weight
		} else if class == task.Negative || task.Negative == dataset.Rest {
			negative += weight
		}
	}
	return positive, negative
}

// maxOdds limits how far one side outweighs the other under the rule averaged. A perceptron that can afford to miss a
// rare class ranks its rows poorly. It ranks best near its boundary, though, and precision depends on the very top.
func (l *labelling) maxOdds() float64 {
	if strings.HasPrefix(string(l.Threshold), "precision") {
		return 16
	}
	return 3
}

// setProblem gives a member its problem.
func (l *labelling) setProblem(m *member) {
	problem := &m.problem
	problem.Data, problem.Task, problem.RandomStart = l.data, m.planned.Selector, l.Init == model.InitRandom
	problem.Index, m.index = l.index, l.trainingIndex
	problem.Seed, problem.Eta, problem.Margin = m.Seed, m.Eta, m.Margin
	positive, negative := l.sides(m.planned)
	odds, total := positive/negative, positive+negative
	trainedOdds := odds
	// A fold keeps the whole set's odds. Otherwise small classes would tilt it against the rows that it leaves out.
	if l.whole != nil {
		positive, negative := sidesOf(l.whole, m.planned.Selector)
		trainedOdds = positive / negative
	}
	switch {
	case l.byTopScore:
	case l.ClassWeight == model.Balanced:
		trainedOdds = 1
	case l.Rule == perceptron.Averaged:
		m.upweighted = trainedOdds > l.maxOdds() || trainedOdds < 1/l.maxOdds()
		trainedOdds = min(max(trainedOdds, 1/l.maxOdds()), l.maxOdds())
	}
	if problem.ClassWeights = [2]float64{1, 1}; trainedOdds != odds {
		perSide := total / (1 + trainedOdds)
		problem.ClassWeights = [2]float64{trainedOdds * perSide / positive, perSide / negative}
	}
	if l.Rule != perceptron.Averaged {
		return
	}
	// Scale the margin by the mean row weight, so that the unit of --weight does not matter.
	m.meanWeight = total / float64(m.Rows)
	problem.Margin *= m.meanWeight
	if l.Scale == model.ScaleStandard && !l.data.IsMostlyText() {
		problem.StartBias = startBias(trainedOdds)
	}
	if l.Basis != feature.Linear { // their terms are correlated, which slows learning
		problem.Effort = 1 + problem.Evenness()
	} else if 2*l.terms > l.data.Terms() {
		problem.Effort = 0.5 // the discriminant does most of the work
	}
	if l.discriminant != nil {
		m.discriminant, m.discriminantTerms = l.discriminant[m.Positive], l.terms
	}
}

// startBias is three quarters of the class log odds. On centred rows only the bias can favour the majority class, and
// an update moves it ‖z‖² times less than it moves a score. From zero, a rare class's weights would fit noise before
// the bias converged. Rounding makes it the same on every CPU.
func startBias(odds float64) float64 { return math.Round(12*math.Log(odds)) / 16 }
