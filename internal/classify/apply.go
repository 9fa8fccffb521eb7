package classify

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
)

// Prediction is what a classifier says of a row.
type Prediction struct {
	// Class is a place among the label's values. It is dataset.NoClass for the rest that a lone class
	// was trained against, and for a row whose Score is NaN, which has no answer.
	Class uint16
	Score float64
	// Probability is that of the class which was asked about, or NaN without a calibration.
	Probability float64
}

// NoPrediction is for a row that cannot be predicted.
var NoPrediction = Prediction{dataset.NoClass, math.NaN(), math.NaN()}

// AgainstRest reports whether the classifier only tells one class from all the others.
func (c *Classifier) AgainstRest() bool {
	return c.Decision == BySign && c.Classes[0] == dataset.NoClass
}

// IsRight reports whether an answer is right for a row of the given class.
func (c *Classifier) IsRight(prediction Prediction, truth uint16) bool {
	return prediction.Class == truth || prediction.Class == dataset.NoClass && !math.IsNaN(prediction.Score) && int(truth) != c.Classes[1]
}

// Query asks a classifier for its answers, and for the probability of each row's true class. Only
// a BySign classifier's scores are given; the others' are 0, or NaN for no answer.
type Query struct {
	Classifier *Classifier
	Truth      []uint16 // by row; nil if no probability is wanted
}

const (
	// A worker takes about spanCells of the matrix at a time, and roundAnswers before they are passed on.
	spanCells, roundPredictions = 1 << 17, 1 << 16
)

// Apply answers some queries for the given ascending rows of x. Those hold the features of a footer, or if that
// is nil they hold φ with no gaps. It calls take with the answers for consecutive runs of the rows,
// and perhaps concurrently for different queries.
func Apply(ctx context.Context, pool *work.Pool, footer *model.Footer, x *dataset.Matrix, rows []int32, queries []Query,
	take func(query int, rows []int32, predictions []Prediction),
) error {
	panel := &Panel{Members: make([]*Classifier, len(queries)), Rows: len(rows)}
	for q, query := range queries {
		panel.Members[q] = query.Classifier
		panel.Want.Probabilities = panel.Want.Probabilities || query.Truth != nil
	}
	share := max(1, roundPredictions/len(queries)/BlockRows)
	span := min(share, max(1, spanCells/max(x.Width, 16)/BlockRows)) * BlockRows
	if len(rows) <= span || pool.Workers() == 1 { // spares the pool, and a copy of the answers
		for rows := range slices.Chunk(rows, span) {
			err := panel.query(footer, x, rows, queries, func(q, at int, predictions []Prediction) { take(q, rows[at:][:len(predictions)], predictions) })
			if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				return err
			}
		}
		return nil
	}
	round := min(len(rows), share*BlockRows/span*span*pool.Workers())
	predictions := make([]Prediction, round*len(queries))
	for rows := range slices.Chunk(rows, round) {
		err := pool.Spans(ctx, len(rows), span, func(_, from, to int) error {
			return panel.query(footer, x, rows[from:to], queries, func(q, at int, some []Prediction) { copy(predictions[q*round+from+at:], some) })
		})
		if err == nil {
			err = pool.Each(ctx, len(queries), func(_ context.Context, q int) error {
				take(q, rows, predictions[q*round:][:len(rows)])
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var scorers = sync.Pool{New: func() any { return new(Scorer) }}

// Scores passes on the scores of some of a trained classifier's Models, by their places among those given,
// for ascending rows of φ from rows[at] on.
func (c *Classifier) Scores(models []*model.Model, phi *dataset.Matrix, rows []int32, take func(model, at int, scores []float64)) error {
	s, p := scorers.Get().(*Scorer), &pass{lead: c, exactly: true}
	defer scorers.Put(s)
	s.readFor(nil)
	for _, m := range models {
		p.planes = append(p.planes, m.Predicting())
	}
	return s.eachBlock(p, nil, phi, rows, len(rows), func(at int) {
		for k := range models {
			take(k, at, s.exact.Scores(k))
		}
	})
}

// query is Scorer.Answer with the probabilities that Apply gives.
func (p *Panel) query(footer *model.Footer, x *dataset.Matrix, rows []int32, queries []Query, take func(query, at int, predictions []Prediction)) error {
	s := scorers.Get().(*Scorer)
	defer scorers.Put(s)
	s.readFor(footer)
	missing := footer != nil && slices.ContainsFunc(rows, func(row int32) bool { return x.HasMissing(int(row)) })
	return s.PredictRows(p, x, rows, missing, func(q, at int, predictions []Prediction) {
		if c, truth := queries[q].Classifier, queries[q].Truth; truth != nil && c.Calibrations != nil {
			for i := range predictions {
				s.Seek(i)
				predictions[i].Probability = s.Probability(c, predictions[i], truth[rows[at+i]])
			}
		}
		take(q, at, predictions)
	})
}
