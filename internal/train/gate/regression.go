package gate

import (
	"context"
	"fmt"
	"math"
	"time"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/compute"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// Compare answers each classifier's rows with the previous models too, for --max-regression. It may be
// called concurrently.
func (g *Gates) Compare(ctx context.Context, res compute.Resources, sets []*plan.TrainingSet) error {
	if g.MaxRegression == nil || g.previous == nil || !g.canScorePrevious() {
		return nil
	}
	defer res.Progress.Spent(compute.Evaluating, time.Now())
	memory := res.Memory.NewArena()
	for _, s := range sets {
		if len(s.Classifiers[0].Models) == 0 {
			continue
		}
		if err := g.compareSet(ctx, res.Pool, memory, s); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gates) compareSet(ctx context.Context, pool *work.Pool, memory *arena.Arena, s *plan.TrainingSet) error {
	defer memory.Free()
	x, err := g.matcher.Rows(memory, s, s.Evaluated)
	if err != nil {
		return err
	}
	for _, c := range s.Classifiers {
		if err := g.compare(ctx, pool, memory, c, x); err != nil {
			return err
		}
	}
	return nil
}

// canScorePrevious reports whether today's rows have every column that the previous models read.
func (g *Gates) canScorePrevious() bool {
	return absent(g.previous.Columns.Features, g.plan.Columns.Features) == nil
}

// compare sets a classifier's Comparison. x holds its rows as the previous features. Under --folds both
// sides answer the training rows, since the previous models have seen most of them too.
func (g *Gates) compare(ctx context.Context, pool *work.Pool, from dataset.Allocator, c *plan.Classifier, x *dataset.Matrix) error {
	s := c.Set
	label, indices := g.matcher.Label(c.Label)
	if label < 0 {
		return nil
	}
	now, err := classify.Trained(from, g.plan.Footer, g.plan.ClassIndices[c.Label], c.Label, c.Records())
	if err != nil || now == nil {
		return err
	}
	// The rows of a fallback were answered by their own groups' classifiers, where there were any.
	for _, part := range g.plan.EvaluatedByGroup(c) {
		before, err := classify.Stored(from, g.previous.Footer, g.indices[label], label, g.matcher.Serving(part.Classifier))
		if err != nil {
			return fmt.Errorf("--max-regression: the previous models: %w", err)
		}
		if before == nil || !sameQuestion(now, before, indices) {
			continue
		}
		rightNow := make([]bool, 0, len(part.Rows))
		markNow := func(_ int, rows []int32, predictions []classify.Prediction) {
			for i, row := range rows {
				rightNow = append(rightNow, now.IsRight(predictions[i], c.Classes[row]))
			}
		}
		if err := classify.Apply(ctx, pool, nil, &s.X, part.Rows, []classify.Query{{Classifier: now}}, markNow); err != nil {
			return err
		}
		countBoth := func(_ int, rows []int32, predictions []classify.Prediction) {
			for i, row := range rows {
				if !math.IsNaN(predictions[i].Score) {
					c.Comparison.Count(s.Weight(row), before.IsRight(predictions[i], indices[c.Classes[row]]), rightNow[i])
				}
			}
			rightNow = rightNow[len(rows):]
		}
		if err := classify.Apply(ctx, pool, g.previous.Footer, x, part.Rows, []classify.Query{{Classifier: before}}, countBoth); err != nil {
			return err
		}
	}
	return nil
}

// sameQuestion is false where either classifier only finds one class among several, and the other does not
// find the same one. places gives the previous place of each of today's classes.
func sameQuestion(now, before *classify.Classifier, indices []uint16) bool {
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

func (g *Gates) checkGroupRegression(name string, c plan.Comparison) {
	now, before := c.Accuracies()
	chance := chanceOfFall(c.Worse/c.Weight, c.Better/c.Weight, c.Weight*c.Weight/c.SquaredWeights, *g.MaxRegression)
	g.addShortfall(name, chance, regressed, *g.MaxRegression, now, c.Rows, g.comparedRows(), before)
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
			g.failRun(g.plan.Columns.Labels[label].Name, regressed, *g.MaxRegression, now, c.Rows, g.comparedRows(), before)
		}
	}
	if !compared && g.classifiers > 0 {
		return []string{"--max-regression has no previous models for these labels and groups, or no rows to judge on, so it compared nothing"}
	}
	return nil
}
