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
	"plabatch/internal/model"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/verify"
)

// ranker is a Ranking under way.
type ranker struct {
	*verify.Data
	limits Limits
	listed map[string]*model.Classifier // nil if every target is checked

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

// check scores a target's rows out of fold, and adds the most suspect to the ranking.
func (r *ranker) check(ctx context.Context, f *fit.Result) error {
	memory := r.Memory.NewArena()
	defer memory.Free()
	rules, err := evaluate.Assemble(ctx, r.Pool, memory, r.Plan.Footer, f, r.Plan.Sweeps[0])
	if err != nil {
		return err
	}
	var kept []scored
	var checked, contradicted int64
	limit := min(cmp.Or(r.limits.Top, math.MaxInt32), cmp.Or(r.limits.PerClassifier, math.MaxInt32))
	err = evaluate.Predict(ctx, r.Pool, f.Set, []evaluate.Rules{rules}, model.OnFolds, f.Set.Evaluated, func(_ int, p *classify.Predictions) {
		for i, row := range p.Rows {
			if !p.Has(i) {
				continue
			}
			s := score(p, i, f.Target.Classes[row], float64(len(f.Set.Training)))
			if checked++; s.contradicted {
				contradicted++
			}
			if s.contradicted || r.limits.Agreed {
				kept = append(kept, s)
			}
		}
		if len(kept)/2 > limit+len(p.Rows) {
			kept = highest(kept, limit)
		}
	})
	r.add(f, highest(kept, limit), checked, contradicted)
	return err
}

// score compares prediction i with the row's given class. A tie goes to that class.
func score(p *classify.Predictions, i int, given uint16, trainingRows float64) scored {
	probabilities, likelihood := p.Probabilities(i), p.Probability(i, given)
	predicted := floats.MaxIdx(probabilities)
	agrees := likelihood == probabilities[predicted]
	if agrees {
		predicted = p.Rule.IndexOf(given)
	}
	// Laplace smoothing keeps small groups from dominating the ranking.
	doubt := 1 - (float64(trainingRows*likelihood)+1)/(trainingRows+2)
	return scored{doubt, p.Rows[i], uint16(p.Rule.Classes[predicted]), !agrees}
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
func (r *ranker) add(f *fit.Result, rows []scored, checked, contradicted int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Checked, r.Contradicted = r.Checked+checked, r.Contradicted+contradicted
	label := &r.Plan.Columns.Labels[f.Target.Label]
	for _, s := range rows {
		if s.score < r.cutoff {
			break
		}
		origin := f.Set.Origin(int(s.row))
		row := Row{
			File: origin.File, Row: origin.Row, ID: origin.ID,
			Label: label.Name, Given: label.Values[f.Target.Classes[s.row]], Score: s.score, Classifier: f.Target.Name,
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
