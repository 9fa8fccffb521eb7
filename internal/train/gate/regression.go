package gate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// Compare predicts the rows of a set's classifiers with the previous models too, for --max-regression. It returns nil
// if there is nothing to compare, and may be called concurrently.
func (g *Gates) Compare(ctx context.Context, res sched.Resources, s *plan.TrainingSet, classifiers []*model.Classifier) (_ []Comparison, err error) {
	if g.MaxRegression == nil || g.previous == nil || len(classifiers[0].Models) == 0 || s.Failure != "" || !g.canScorePrevious() {
		return nil, nil
	}
	defer res.Progress.Spent(sched.Evaluating, time.Now())
	c := comparer{Gates: g, pool: res.Pool, memory: res.Memory.NewArena(), set: s, rows: map[*reuse.Generation]*dataset.Matrix{}}
	defer c.memory.Free()
	comparisons := make([]Comparison, len(classifiers))
	for i := 0; i < len(classifiers) && err == nil; i++ {
		err = c.compare(ctx, &comparisons[i], s.Targets[i], classifiers[i])
	}
	return comparisons, err
}

// canScorePrevious reports whether today's rows have every column that the previous models read.
func (g *Gates) canScorePrevious() bool {
	return absent(g.previous.Columns.Features, g.plan.Columns.Features) == nil
}

// comparer compares the classifiers of one set.
type comparer struct {
	*Gates
	pool   *work.Pool
	memory *arena.Arena
	set    *plan.TrainingSet
	rows   map[*reuse.Generation]*dataset.Matrix // the set's, as earlier features
	tally  metrics.Tally
}

// compare has both sides predict the training rows under --folds, since the previous models have seen most of them too.
func (g *comparer) compare(ctx context.Context, to *Comparison, t *plan.Target, c *model.Classifier) error {
	label, indices := g.matcher.Label(c.Label)
	now, err := classify.OnTerms(g.memory, g.plan.Footer, c, c.Models)
	if err != nil || label < 0 || !now.Usable() {
		return err
	}
	own, today := g.matcher.Earlier(c.Group, c.Label), c.Evaluation
	if own != nil && own.Evaluation != nil {
		to.storedRows = float64(own.Evaluation.Rows)
	}
	to.expected = g.matcher.Serving(c.Group, c.Label) != nil
	truth := metrics.Truth{Classes: make([]uint16, len(t.Classes)), Weights: g.set.Weights}
	for _, row := range g.set.Evaluated {
		truth.Classes[row] = indices[t.Classes[row]]
	}
	// The rows of a fallback were predicted by their own groups' classifiers, where there were any.
	parts := g.set.EvaluatedByGroup(t)
	for _, part := range parts {
		earlier := g.matcher.Serving(part.Group, c.Label)
		if earlier == nil {
			continue
		}
		before, err := classify.OnFeatures(g.memory, g.previous.Footer, earlier)
		if err != nil {
			return fmt.Errorf("--max-regression: the previous models: %w", err)
		} else if !before.Usable() || !sameQuestion(now, before, indices) {
			own = nil
			continue
		}
		scored, err := g.predict(ctx, to, now, before, t.Classes, truth, part.Rows)
		if err != nil {
			return err
		}
		previous, blind := estimatesOf(scored)
		addFalls(&to.belowChance, float64(scored.Rows), blind, previous)
		to.redrawn = to.redrawn || today.On == model.OnHoldout && !g.matcher.Generation(earlier).SameHoldout()
		if len(parts) == 1 && today.On != model.OnFolds && scored.Rows == today.Rows {
			current, _ := estimatesOf(today)
			previous[0].value = math.NaN() // the test of accuracy pairs the rows, which is stronger
			addFalls(&to.sincePrevious, float64(today.Rows), previous, current)
		}
	}
	// Folds and holdouts both measure new rows. Training rows flatter a classifier less as they grow.
	stored, trained := cmp.Or(own, new(model.Classifier)).Evaluation, today.On == model.OnTraining
	if stored != nil && (stored.On == model.OnTraining) == trained && (!trained || 4*today.Rows <= 5*stored.Rows) {
		before, _ := estimatesOf(stored)
		current, _ := estimatesOf(today)
		addFalls(&to.sinceStored, float64(min(today.Rows, stored.Rows)), before, current)
	}
	return nil
}

// predict counts some rows' predictions by both rules, and returns the earlier one's evaluation. truth has its classes.
func (g *comparer) predict(ctx context.Context, to *Comparison, now, before *classify.Rule, classes []uint16, truth metrics.Truth, rows []int32) (_ *model.Evaluation, err error) {
	generation := g.matcher.Generation(before.Classifier)
	if g.rows[generation] == nil {
		if g.rows[generation], err = generation.Rows(g.memory, g.set, g.set.Evaluated); err != nil {
			return nil, err
		}
	}
	rightNow := make([]bool, 0, len(rows))
	err = classify.Predict(ctx, g.pool, []*classify.Rule{now}, classify.Want{}, classify.Input{X: &g.set.X, Complete: true}, rows,
		func(_ int, p *classify.Predictions) {
			for i, row := range p.Rows {
				rightNow = append(rightNow, p.IsRight(i, classes[row]))
			}
		})
	if err = cmp.Or(err, g.tally.Reset(g.memory, before, len(g.previous.Classes(before.Classifier)), len(rows), truth.Weights != nil)); err != nil {
		return nil, err
	}
	err = classify.Predict(ctx, g.pool, []*classify.Rule{before}, classify.Want{}, classify.Input{X: g.rows[generation]}, rows,
		func(_ int, p *classify.Predictions) {
			g.tally.Add(p, truth, false)
			for i, row := range p.Rows {
				if p.Has(i) {
					to.Count(truth.Weight(row), p.IsRight(i, truth.Classes[row]), rightNow[i])
				}
			}
			rightNow = rightNow[len(p.Rows):]
		})
	if err != nil {
		return nil, err
	}
	return g.tally.Evaluation(g.memory, model.OnInput, model.OtherClass)
}

// sameQuestion is false where either classifier only finds one class among several, and the other does not
// find the same one. indices gives the previous index of each of today's classes.
func sameQuestion(now, before *classify.Rule, indices []uint16) bool {
	if before.AgainstRest() && len(indices) > 2 || now.AgainstRest() && len(indices) > 1 {
		return before.Decision == classify.BySign && now.Decision == classify.BySign && before.Classes[1] == int(indices[now.Classes[1]])
	}
	return true
}

// checkRegression applies --max-regression. A whole label's accuracy is held to it strictly, and all else only on evidence.
func (g *Gates) checkRegression(found *faults, c Comparison, wholeLabel bool) {
	if g.MaxRegression == nil {
		return
	}
	limit, rows := *g.MaxRegression, model.OnTraining.Rows()
	if g.plan.On() == model.OnHoldout {
		rows = model.OnHoldout.Rows()
	}
	fail := func(chance float64, format string, args ...any) {
		if chance < falseAlarms {
			found.add(finding.MaxRegression, chance, "--max-regression %v: %s", limit, fmt.Sprintf(format, args...))
		}
	}
	worse := "its %s is %.4f on %d %s, and the previous models' is %.4f"
	if c.redrawn {
		worse += ", but they may have been trained on those rows, which --force accepts"
	}
	// Rows that the previous models may have seen flatter them, so they serve only for want of stored metrics.
	paired := !c.redrawn || c.sinceStored[0].weight == 0 && !g.consent.Force
	if now, before := c.Accuracies(); before-now > limit+rounding && paired {
		chance := chanceOfFall(c.Worse/c.Weight, c.Better/c.Weight, c.Weight*c.Weight/c.SquaredWeights, limit)
		if wholeLabel {
			chance = 0
		}
		fail(chance, worse, metricNames[0], now, c.Rows, rows, before)
	}
	for i, name := range metricNames {
		if f := c.sincePrevious[i]; paired {
			fail(f.chance(limit), worse, name, f.now/f.weight, c.Rows, rows, f.before/f.weight)
		}
		if stored, blind := c.sinceStored[i], c.belowChance[i]; !g.consent.Force {
			fail(stored.chance(limit), "its %s on %s is %.4f, and was %.4f", name, g.plan.On().Rows(), stored.now/stored.weight, stored.before/stored.weight)
			fail(blind.chance(0), "the previous models' %s on today's %s is %.4f, where chance gives %.4f, so the labels may be mixed up",
				name, rows, blind.now/blind.weight, blind.before/blind.weight)
		}
	}
	if c.Rows == 0 && c.expected && !g.consent.Force {
		chance := chanceOfLoss(c.storedRows, 0)
		if wholeLabel {
			chance = 0
		}
		fail(chance, "it has no %s that the previous models can be compared on", rows)
	}
}

// noteComparisons says where --max-regression could do less than usual.
func (g *Gates) noteComparisons() {
	switch {
	case g.MaxRegression == nil || g.classifiers == 0:
	case !slices.ContainsFunc(g.labels, func(s subject) bool { return s.Rows > 0 }):
		g.Notes = append(g.Notes, "--max-regression has no previous models for these labels and groups, or no rows to evaluate on, so it compared nothing")
	case slices.ContainsFunc(g.labels, func(s subject) bool { return s.redrawn && s.sinceStored[0].weight > 0 }):
		g.Notes = append(g.Notes, "the holdout is drawn differently from the previous models', so --max-regression compared with their stored metrics")
	}
}
