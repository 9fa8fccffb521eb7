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
	"plabatch/internal/sched/work"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
	"plabatch/internal/verify"
)

// ranker builds a Ranking.
type ranker struct {
	*verify.Data
	limits Limits
	listed map[string]*model.Classifier // nil if every target is checked

	mu sync.Mutex
	Ranking
	cutoff float64 // a row with a lower score is not among the top
}

// scored is a row's out-of-fold result.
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
	priors := priorsOf(r.Plan, f, rules.Final)
	var checked, contradicted int64
	limit := min(cmp.Or(r.limits.Top, math.MaxInt32), cmp.Or(r.limits.PerClassifier, math.MaxInt32))
	err = evaluate.Predict(ctx, r.Pool, f.Set, []evaluate.Rules{rules}, model.OnFolds, f.Set.Evaluated, func(_ int, p *classify.Predictions) {
		for i, row := range p.Rows {
			if !p.Has(i) {
				continue
			}
			s := score(p, i, f.Target.Classes[row], priors, float64(len(f.Set.Training)))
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

// priorsOf returns the weight of each class, and last that of the rest if a rule has one.
func priorsOf(p *plan.Plan, f *fit.Result, r *classify.Rule) []float64 {
	priors := dataset.ClassWeights(f.Target.Classes, len(p.Classes(&f.Target.Classifier))+1, f.Set.Training, f.Set.Weights)
	if r != nil && r.AgainstRest() {
		priors[len(priors)-1] = floats.Sum(priors) - priors[r.Classes[1]]
	}
	return priors
}

// score compares prediction i with the row's given class. A tie goes to that class. Every row of a rare class is
// improbable, so a label must also be unlikely if the classes were equally frequent.
func score(p *classify.Predictions, i int, given uint16, priors []float64, trainingRows float64) scored {
	probabilities, likelihood, own := p.Probabilities(i), p.Probability(i, given), p.Rule.IndexOf(given)
	var balanced, top, total float64
	for k, probability := range probabilities {
		ratio := probability / max(priors[min(p.Rule.Classes[k], len(priors)-1)], 0x1p-900)
		if top, total = max(top, ratio), total+ratio; k == own {
			balanced = ratio
		}
	}
	predicted := floats.MaxIdx(probabilities)
	agrees := likelihood == probabilities[predicted] || balanced == top
	if agrees {
		predicted = own
	}
	// Laplace smoothing keeps small groups from dominating the ranking.
	suspicion := 1 - (float64(trainingRows*max(likelihood, balanced/total))+1)/(trainingRows+2)
	return scored{suspicion, p.Rows[i], uint16(p.Rule.Classes[predicted]), !agrees}
}

func highest(rows []scored, limit int) []scored {
	slices.SortFunc(rows, func(a, b scored) int {
		if a.score == b.score {
			return cmp.Compare(a.row, b.row)
		}
		return cmp.Compare(b.score, a.score)
	})
	return rows[:min(len(rows), limit)]
}

// add adds a classifier's rows, which must be in descending order of score.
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

// trim sorts the rows in a total order, so that scheduling does not matter, and keeps the top.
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

// A feature has a long tail if a value is over longTail standard deviations from its mean. It is then squashed,
// smoothly and monotonically, to within tailLimit.
const longTail, tailLimit = 5, 3

// squashTails returns a copy of a set without long tails. A linear model is most confident about outliers, so an
// odd value would otherwise outrank a wrong label.
func squashTails(ctx context.Context, pool *work.Pool, from dataset.Allocator, p *plan.Plan, s plan.TrainingSet) (*plan.TrainingSet, error) {
	scaler, err := dataset.FitScaler(ctx, pool, &s.X, s.Training, p.Scaling(&s))
	if err != nil {
		return nil, err
	}
	var long []int
	for j, mean := range scaler.Mean[:s.X.Width] {
		if standardised := mean != 0; standardised && scaler.Reach(j)*scaler.Gain[j] > longTail {
			long = append(long, j)
		}
	}
	if long == nil {
		return &s, nil
	}
	if s.X, err = s.X.Clone(ctx, pool, from); err != nil {
		return nil, err
	}
	s.TermScaler = nil
	return &s, pool.Spans(ctx, s.X.Rows, dataset.SpanRows(s.X.Width), func(_, first, end int) error {
		buffer := make([]float64, s.X.Width)
		for row := first; row < end; row++ {
			values := s.X.Row(row, buffer)
			for _, j := range long {
				z := (values[j] - scaler.Mean[j]) * scaler.Gain[j] / tailLimit
				s.X.Set(row, j, z/math.Sqrt(1+float64(z*z)))
			}
		}
		return nil
	})
}
