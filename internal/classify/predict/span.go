package predict

import (
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
)

const (
	// spanCells is about how many cells of the input one worker scores at once.
	spanCells = 1 << 17
	// fetchRows is how many rows have their classifiers fetched into the CPU's cache together.
	fetchRows = 128
)

// Predictions are those of one classifier for some rows of a batch.
type Predictions struct {
	Label       int                  // a place among the Answerer's Labels
	Classifier  *classify.Classifier // may be nil if there are no answers
	Rows        []int32
	Predictions []classify.Prediction
	Scorer      *classify.Scorer // can tell an answer's probabilities, after Seek
}

// Calibrated reports whether the answers have probabilities.
func (a *Predictions) Calibrated() bool {
	return a.Classifier != nil && a.Classifier.Calibrations != nil
}

// SpanRows returns how many of a batch's rows are worth handing to a worker.
func SpanRows(b *ingest.Batch) int {
	return max(1, min(spanCells/max(b.X.Width, 16), b.X.Rows/8)/classify.BlockRows) * classify.BlockRows
}

// span is the state of one call to Answer.
type span struct {
	*Predictor
	batch   *ingest.Batch
	scorer  *classify.Scorer
	take    func(Predictions)
	tallies []Tally // by label
	rows    []int32
	keyed   []uint64
}

// Answer passes on every label's answers for a batch's rows from..to, in no set order. Calls may run at once.
func (a *Predictor) Predict(b *ingest.Batch, from, to int, take func(Predictions)) (err error) {
	s := a.spans.Get().(*span)
	defer a.spans.Put(s)
	s.batch, s.take, s.rows = b, take, s.rows[:0]
	s.tallies = append(s.tallies[:0], make([]Tally, len(a.Labels))...)
	for row := from; row < to; row++ {
		s.rows = append(s.rows, int32(row))
	}
	switch first := a.Classifier(b, 0, from); {
	case b.Key == nil || !slices.ContainsFunc(b.Key[from:to], func(key int32) bool { return key != b.Key[from] }):
		err = s.predictGroup(s.rows)
	case len(a.Labels) == 1 && first != nil && first.Decision == classify.BySign && a.job.Models.Units == nil:
		s.predictSingly()
	default:
		err = s.predictByGroup()
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for label, tally := range s.tallies {
		a.summary.Labels[label].add(tally)
	}
	return err
}

// predictSingly is for rows of mixed groups that each need one product, which costs less than sorting them.
func (s *span) predictSingly() {
	var classifiers [fetchRows]*classify.Classifier
	predictions := make([]classify.Prediction, 1)
	for rows := range slices.Chunk(s.rows, fetchRows) {
		for i, row := range rows {
			classifiers[i] = s.Classifier(s.batch, 0, int(row))
		}
		s.scorer.Fetch(classifiers[:])
		for i, row := range rows {
			c := classifiers[i]
			predictions[0] = classify.NoPrediction
			if c.Usable() {
				predictions[0] = s.scorer.Predict(c, &s.batch.X, int(row), s.incomplete(row))
			}
			s.pass(0, c, rows[i:i+1], predictions)
		}
	}
}

func (s *span) predictByGroup() error {
	s.keyed = s.keyed[:0]
	for _, row := range s.rows {
		s.keyed = append(s.keyed, uint64(s.batch.Key[row])<<32|uint64(row))
	}
	slices.Sort(s.keyed)
	from := 0
	for i, keyed := range s.keyed {
		s.rows[i] = int32(keyed)
		if i+1 == len(s.keyed) || s.keyed[i+1]>>32 != keyed>>32 {
			if err := s.predictGroup(s.rows[from : i+1]); err != nil {
				return err
			}
			from = i + 1
		}
	}
	return nil
}

func (s *span) predictGroup(rows []int32) error {
	panel := s.panel(s.batch, int(rows[0]))
	for label, c := range panel.Members {
		if !c.Usable() {
			s.pass(label, c, rows, slices.Repeat([]classify.Prediction{classify.NoPrediction}, len(rows)))
		}
	}
	missing := len(s.batch.Incomplete) > 0 && slices.ContainsFunc(rows, s.incomplete)
	return s.scorer.PredictRows(panel, &s.batch.X, rows, missing, func(label, at int, predictions []classify.Prediction) {
		s.pass(label, panel.Members[label], rows[at:][:len(predictions)], predictions)
	})
}

func (s *span) incomplete(row int32) bool {
	_, found := slices.BinarySearch(s.batch.Incomplete, row)
	return found
}

// pass counts some answers, and passes them on.
func (s *span) pass(label int, c *classify.Classifier, rows []int32, predictions []classify.Prediction) {
	tally := &s.tallies[label]
	dropsMissing := len(s.batch.Incomplete) > 0 && !s.job.Models.Settings.Missing.Fills()
	for i, prediction := range predictions {
		switch {
		case c == nil:
			tally.NoModel++
		case c.Failed != nil:
			tally.Failed++
		case dropsMissing && s.incomplete(rows[i]):
			predictions[i] = classify.NoPrediction
			tally.Missing++
		default:
			switch {
			case prediction.Class != dataset.NoClass:
				tally.Predicted++
			case math.IsNaN(prediction.Score):
				tally.Overflow++
			default:
				tally.Rest++
			}
			if s.job.Models.Settings.Fallback > 0 && c.Fallback {
				tally.ByFallback++
			}
		}
	}
	s.take(Predictions{label, c, rows, predictions, s.scorer})
}
