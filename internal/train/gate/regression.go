package gate

import (
	"context"
	"fmt"
	"time"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// Compare predicts the rows of a set's classifiers with the previous models too, for --max-regression. It returns nil
// if there is nothing to compare, and may be called concurrently.
func (g *Gates) Compare(ctx context.Context, res sched.Resources, s *plan.TrainingSet, classifiers []*model.Classifier) ([]Comparison, error) {
	if g.MaxRegression == nil || g.previous == nil || len(classifiers[0].Models) == 0 || s.Failure != "" || !g.canScorePrevious() {
		return nil, nil
	}
	defer res.Progress.Spent(sched.Evaluating, time.Now())
	memory := res.Memory.NewArena()
	defer memory.Free()
	x, err := g.matcher.Rows(memory, s, s.Evaluated)
	comparisons := make([]Comparison, len(classifiers))
	for i := 0; i < len(classifiers) && err == nil; i++ {
		comparisons[i], err = g.compare(ctx, res.Pool, memory, s, s.Targets[i], classifiers[i], x)
	}
	return comparisons, err
}

// canScorePrevious reports whether today's rows have every column that the previous models read.
func (g *Gates) canScorePrevious() bool {
	return absent(g.previous.Columns.Features, g.plan.Columns.Features) == nil
}

// compare takes the set's rows as the previous features in x. Under --folds both sides predict the training rows,
// since the previous models have seen most of them too.
func (g *Gates) compare(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *plan.TrainingSet, t *plan.Target, c *model.Classifier,
	x *dataset.Matrix,
) (comparison Comparison, err error) {
	label, indices := g.matcher.Label(c.Label)
	now, err := classify.OnTerms(from, g.plan.Footer, c, c.Models)
	if err != nil || label < 0 || !now.Usable() {
		return comparison, err
	}
	// The rows of a fallback were predicted by their own groups' classifiers, where there were any.
	for _, part := range s.EvaluatedByGroup(t) {
		earlier := g.matcher.Serving(part.Group, c.Label)
		if earlier == nil {
			continue
		}
		before, err := classify.OnFeatures(from, g.previous.Footer, earlier)
		if err != nil {
			return comparison, fmt.Errorf("--max-regression: the previous models: %w", err)
		} else if !before.Usable() || !sameQuestion(now, before, indices) {
			continue
		}
		rightNow := make([]bool, 0, len(part.Rows))
		err = classify.Predict(ctx, pool, []*classify.Rule{now}, classify.Want{}, classify.Input{X: &s.X, Complete: true}, part.Rows,
			func(_ int, p *classify.Predictions) {
				for i, row := range p.Rows {
					rightNow = append(rightNow, p.IsRight(i, t.Classes[row]))
				}
			})
		if err != nil {
			return comparison, err
		}
		err = classify.Predict(ctx, pool, []*classify.Rule{before}, classify.Want{}, classify.Input{X: x}, part.Rows,
			func(_ int, p *classify.Predictions) {
				for i, row := range p.Rows {
					if p.Has(i) {
						comparison.Count(s.Weight(row), p.IsRight(i, indices[t.Classes[row]]), rightNow[i])
					}
				}
				rightNow = rightNow[len(p.Rows):]
			})
		if err != nil {
			return comparison, err
		}
	}
	return comparison, nil
}

// sameQuestion is false where either classifier only finds one class among several, and the other does not
// find the same one. indices gives the previous index of each of today's classes.
func sameQuestion(now, before *classify.Rule, indices []uint16) bool {
	if before.AgainstRest() && len(indices) > 2 || now.AgainstRest() && len(indices) > 1 {
		return before.Decision == classify.BySign && now.Decision == classify.BySign && before.Classes[1] == int(indices[now.Classes[1]])
	}
	return true
}

const regressed = "--max-regression %v: its accuracy is %.4f on %d %s, and the previous models' is %.4f"

func (g *Gates) comparedRows() string {
	if g.plan.On() == model.OnHoldout {
		return model.OnHoldout.Rows()
	}
	return model.OnTraining.Rows()
}

func (g *Gates) checkGroupRegression(name string, c Comparison) {
	now, before := c.Accuracies()
	chance := chanceOfFall(c.Worse/c.Weight, c.Better/c.Weight, c.Weight*c.Weight/c.SquaredWeights, *g.MaxRegression)
	g.addShortfall(finding.MaxRegression, name, chance, regressed, *g.MaxRegression, now, c.Rows, g.comparedRows(), before)
}

// checkRegression holds each label to --max-regression strictly.
func (g *Gates) checkRegression() (notes []string) {
	if g.MaxRegression == nil {
		return nil
	}
	compared := false
	for label, c := range g.comparisons {
		compared = compared || c.Weight > 0
		if now, before := c.Accuracies(); before-now > *g.MaxRegression+rounding {
			g.failRun(finding.MaxRegression, g.plan.Columns.Labels[label].Name, regressed, *g.MaxRegression, now, c.Rows, g.comparedRows(), before)
		}
	}
	if !compared && g.classifiers > 0 {
		return []string{"--max-regression has no previous models for these labels and groups, or no rows to evaluate on, so it compared nothing"}
	}
	return nil
}
