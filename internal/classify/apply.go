package classify

import (
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/work"
)

// Answer is what a classifier says of a row.
type Answer struct {
	// Class is a place among the label's values. It is dataset.NoClass for the rest that a lone class
	// was trained against, and for a row whose Score is NaN, which has no answer.
	Class uint16
	Score float64
	// Probability is that of the class which was asked about, or NaN without a calibration.
	Probability float64
}

// NoAnswer is for a row that cannot be predicted.
var NoAnswer = Answer{dataset.NoClass, math.NaN(), math.NaN()}

// AgainstRest reports whether the classifier only tells one class from all the others.
func (c *Classifier) AgainstRest() bool {
	return c.Decision == BySign && c.Classes[0] == dataset.NoClass
}

// IsRight reports whether an answer is right for a row of the given class.
func (c *Classifier) IsRight(answer Answer, truth uint16) bool {
	return answer.Class == truth || answer.Class == dataset.NoClass && !math.IsNaN(answer.Score) && int(truth) != c.Classes[1]
}

// Query asks a classifier for its answers, and for the probability of each row's true class. Only
// a BySign classifier's scores are given; the others' are 0, or NaN for no answer.
type Query struct {
	Classifier *Classifier
	Truth      []uint16 // by row; nil if no probability is wanted
}

// One worker takes spanCells of the matrix at a time, which stay in its cache for every query. A
// round has at most roundAnswers answers.
const spanCells, roundAnswers = 1 << 15, 1 << 18

// Apply answers some queries for the given rows of x. Those hold the features of a footer, or if that
// is nil they hold φ with no gaps. It calls take with the answers for consecutive runs of the rows,
// and perhaps concurrently for different queries.
func Apply(ctx context.Context, pool *work.Pool, footer *model.Footer, x *dataset.Matrix, rows []int32, queries []Query,
	take func(query int, rows []int32, answers []Answer),
) error {
	span := max(16, spanCells/max(x.Width, 16))
	round := min(len(rows), max(span, roundAnswers/len(queries)))
	buffer := answerBuffers.Get().(*[]Answer)
	defer answerBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], round*len(queries))
	answers := (*buffer)[:round*len(queries)]
	for rows := range slices.Chunk(rows, max(round, 1)) {
		err := pool.Spans(ctx, len(rows), span, func(_, from, to int) error {
			s := new(Scorer)
			if footer != nil {
				s = NewScorer(footer)
			}
			s.classOnly = true
			for q, query := range queries {
				for i := from; i < to; i++ {
					row := int(rows[i])
					answer := s.Predict(query.Classifier, x, row, footer != nil && x.HasGap(row))
					if query.Truth != nil {
						answer.Probability = s.Probability(query.Classifier, answer, query.Truth[row])
					}
					answers[q*round+i] = answer
				}
			}
			return nil
		})
		if err == nil {
			err = pool.Each(ctx, len(queries), func(_ context.Context, q int) error {
				take(q, rows, answers[q*round:][:len(rows)])
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var answerBuffers = sync.Pool{New: func() any { return new([]Answer) }}
