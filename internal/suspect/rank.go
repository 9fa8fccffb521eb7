package suspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/compute"
	"plabatch/internal/crossval"
	"plabatch/internal/dataset"
	"plabatch/internal/plan"
)

// ranker is a Ranking under way.
type ranker struct {
	compute.Resources
	plan   *plan.Plan
	limits Limits

	mu sync.Mutex
	Ranking
	cutoff float64 // a row with a lower score is not among the top
}

// scored is a row of a training set, as the models that did not train on it see it.
type scored struct {
	score     float64
	row       int32
	predicted uint16
}

// spanRows is how many rows a worker scores at a time.
const spanRows = 256

// check scores a classifier's rows, and adds the most suspect to the ranking.
func (r *ranker) check(ctx context.Context, c *plan.Classifier) error {
	memory := r.Memory.NewArena()
	defer memory.Free()
	folds, err := crossval.Classifiers(ctx, r.Resources, memory, r.plan, c)
	if err != nil || len(folds) == 0 {
		return err
	}
	var kept []scored
	var checked, contradicted int64
	var mu sync.Mutex
	most := min(cmp.Or(r.limits.Top, math.MaxInt32), cmp.Or(r.limits.PerClassifier, math.MaxInt32))
	for fold, rows := range c.Set.ByFold(c.Set.Judged) {
		if folds[fold] == nil {
			continue
		}
		err := r.Pool.Spans(ctx, len(rows), spanRows, func(_, from, to int) error {
			found, scoredRows, against := r.score(c, folds[fold], rows[from:to])
			mu.Lock()
			defer mu.Unlock()
			checked, contradicted = checked+scoredRows, contradicted+against
			if kept = append(kept, found...); len(kept)/2 > most+spanRows {
				kept = highest(kept, most)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.add(c, highest(kept, most), checked, contradicted)
	return nil
}

// score returns those of some rows that the limits let in, and counts them all.
func (r *ranker) score(c *plan.Classifier, unseen *classify.Classifier, rows []int32) (found []scored, checked, contradicted int64) {
	scorer, evidence := new(classify.Scorer), float64(len(c.Set.Training))
	for _, row := range rows {
		answer := scorer.Predict(unseen, &c.Set.X, int(row), false)
		if math.IsNaN(answer.Score) {
			continue
		}
		probabilities := scorer.Probabilities(unseen, answer)
		given, belief := slices.Index(unseen.Classes, int(c.Classes[row])), 0.0
		if given < 0 {
			given = slices.Index(unseen.Classes, dataset.NoClass)
		}
		if given >= 0 {
			belief = probabilities[given]
		}
		predicted := floats.MaxIdx(probabilities)
		if checked++; probabilities[predicted] > belief {
			contradicted++
		} else if predicted = given; !r.limits.Agreed {
			continue
		}
		// By the rule of succession few rows cannot make a model sure, so small groups do not crowd out large ones.
		found = append(found, scored{1 - (float64(evidence*belief)+1)/(evidence+2), row, uint16(unseen.Classes[predicted])})
	}
	return found, checked, contradicted
}

func highest(rows []scored, most int) []scored {
	slices.SortFunc(rows, func(a, b scored) int {
		if a.score == b.score {
			return cmp.Compare(a.row, b.row)
		}
		return cmp.Compare(b.score, a.score)
	})
	return rows[:min(len(rows), most)]
}

// add takes in a classifier's rows, the highest score first.
func (r *ranker) add(c *plan.Classifier, rows []scored, checked, contradicted int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Checked, r.Contradicted = r.Checked+checked, r.Contradicted+contradicted
	label := &r.plan.Columns.Labels[c.Label]
	for _, s := range rows {
		if s.score < r.cutoff {
			break
		}
		origin := c.Set.Origin(int(s.row))
		row := Row{File: origin.File, Row: origin.Row, ID: origin.ID, Label: label.Name, Given: label.Values[c.Classes[s.row]], Score: s.score, Classifier: c.Name}
		if s.predicted != dataset.NoClass {
			row.Predicted = &label.Values[s.predicted]
		}
		r.Rows = append(r.Rows, row)
	}
	if r.limits.Top > 0 && len(r.Rows)/2 > r.limits.Top {
		r.trim()
	}
}

// trim puts the rows in an order that does not depend on when each came, and keeps the top.
func (r *ranker) trim() {
	slices.SortFunc(r.Rows, func(a, b Row) int {
		if a.Score != b.Score {
			return cmp.Compare(b.Score, a.Score)
		}
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Row, b.Row), cmp.Compare(a.Classifier, b.Classifier))
	})
	if top := r.limits.Top; top > 0 && len(r.Rows) > top {
		r.Rows, r.cutoff = r.Rows[:top], r.Rows[top-1].Score
	}
}
