package suspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/sched/compute"
	"plabatch/internal/train/crossval"
	"plabatch/internal/train/plan"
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
	score        float64
	row          int32
	predicted    uint16
	contradicted bool
}

// spanRows is how many rows a worker scores at a time.
const spanRows = 8 * classify.BlockRows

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
	for fold, rows := range c.Set.ByFold(c.Set.Evaluated) {
		if folds[fold] == nil {
			continue
		}
		panel := &classify.Panel{Members: folds[fold : fold+1], Want: classify.Want{Probabilities: true}, Rows: len(rows)}
		err := r.Pool.Spans(ctx, len(rows), spanRows, func(_, from, to int) error {
			found, err := score(c, panel, rows[from:to])
			mu.Lock()
			defer mu.Unlock()
			checked += int64(len(found))
			for _, s := range found {
				if s.contradicted {
					contradicted++
				}
				if s.contradicted || r.limits.Agreed {
					kept = append(kept, s)
				}
			}
			if len(kept)/2 > most+spanRows {
				kept = highest(kept, most)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	r.add(c, highest(kept, most), checked, contradicted)
	return nil
}

var scorers = sync.Pool{New: func() any { return new(classify.Scorer) }}

// score asks a panel of one classifier about rows that it did not train on.
func score(c *plan.Classifier, panel *classify.Panel, rows []int32) ([]scored, error) {
	scorer := scorers.Get().(*classify.Scorer)
	defer scorers.Put(scorer)
	found := make([]scored, 0, len(rows))
	unseen, trainingRows := panel.Members[0], float64(len(c.Set.Training))
	err := scorer.PredictRows(panel, &c.Set.X, rows, false, func(_, at int, predictions []classify.Prediction) {
		for i, prediction := range predictions {
			if math.IsNaN(prediction.Score) {
				continue
			}
			scorer.Seek(i)
			probabilities, row := scorer.Probabilities(unseen, prediction), rows[at+i]
			given, belief := unseen.IndexOf(c.Classes[row]), 0.0
			predicted := floats.MaxIdx(probabilities)
			if given >= 0 {
				if belief = probabilities[given]; belief == probabilities[predicted] {
					predicted = given
				}
			}
			// By the rule of succession few rows cannot make a model sure, so small groups do not crowd out large ones.
			doubt := 1 - (float64(trainingRows*belief)+1)/(trainingRows+2)
			found = append(found, scored{doubt, row, uint16(unseen.Classes[predicted]), predicted != given})
		}
	})
	return found, err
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
		row := Row{
			File: origin.File, Row: origin.Row, ID: origin.ID,
			Label: label.Name, Given: label.Values[c.Classes[s.row]], Score: s.score, Classifier: c.Name,
		}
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
