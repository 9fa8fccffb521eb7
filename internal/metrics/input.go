package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

// Result is what stored classifiers come to on new labelled rows.
type Result struct {
	*predict.Summary
	// Accuracy and Baseline are means over the labels, or nil.
	Accuracy   *float64  `json:"accuracy"`
	Baseline   *float64  `json:"baseline"`
	Evaluation []Metrics `json:"evaluation"`
	// Classifiers are those that answered a labelled row, in the file's order.
	Classifiers []Evaluated `json:"-"`
}

// Evaluated is one classifier's part of a Result.
type Evaluated struct {
	*classify.Classifier
	Evaluation *model.Evaluation
}

// Input evaluates a job's classifiers on its files. It streams the rows, and keeps only the score,
// the class and the weight of each for a label with two classes.
func Input(ctx context.Context, pool *work.Pool, job *predict.Job) (*Result, error) {
	predictor, err := predict.NewPredictor(job, classify.Want{Probabilities: true})
	if err != nil {
		return nil, err
	}
	tallies := make(map[*classify.Classifier]*tally, len(job.Classifiers))
	for _, c := range job.Classifiers {
		if c.Failed == nil {
			tallies[c] = new(newTally(c, len(job.Models.Columns.Labels[c.Label].Values)))
		}
	}
	e := &inputEvaluator{
		predictor:   predictor,
		tallies:     tallies,
		predictions: make([][]classify.Prediction, len(predictor.Labels)),
		unseen:      make([]int64, len(predictor.Labels)),
		labelled:    make([]int64, len(predictor.Labels)),
	}
	summary, err := predictor.Stream(ctx, pool, ingest.StreamOptions{Labels: true, Weights: true}, func(b *ingest.Batch) error {
		if err := e.prediction(ctx, pool, b); err != nil {
			return err
		}
		return pool.Each(ctx, len(e.predictions), func(_ context.Context, label int) error {
			e.count(b, label)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	for label, count := range e.unseen {
		if column := job.Models.Columns.Labels[predictor.Labels[label]]; count > 0 && count == e.labelled[label] {
			return nil, fmt.Errorf("no row's %q is one of the classes that the models know, %s: spell the labels as in training",
				column.Name, finding.Quoted(column.Values))
		}
		if count > 0 {
			summary.Unseen[summary.Labels[label].Label] = count
		}
	}
	return resultOf(job, summary, tallies)
}

// inputEvaluator takes the batches of Input, one at a time.
type inputEvaluator struct {
	predictor *predict.Predictor
	tallies   map[*classify.Classifier]*tally
	unseen    []int64 // by label, the rows of classes that training never saw
	labelled  []int64 // by label, the rows of any class

	// These are of the batch at hand.
	order       keyOrder
	predictions [][]classify.Prediction // by label, in that order
}

// prediction gets every label's answers for a batch, with the probability of each row's true class.
func (e *inputEvaluator) prediction(ctx context.Context, pool *work.Pool, b *ingest.Batch) error {
	for label := range e.predictions {
		e.predictions[label] = slices.Grow(e.predictions[label][:0], b.X.Rows)[:b.X.Rows]
	}
	e.order.sort(b)
	return pool.Spans(ctx, b.X.Rows, predict.SpanRows(b), func(_, from, to int) error {
		return e.predictor.Predict(b, from, to, func(run predict.Predictions) {
			into, truths := e.predictions[run.Label], b.Labels[e.predictor.Labels[run.Label]]
			for i, row := range run.Rows {
				prediction := &into[e.order.indices[row]]
				*prediction = run.Predictions[i]
				if run.Calibrated() {
					run.Scorer.Seek(i)
					prediction.Probability = run.Scorer.Probability(run.Classifier, run.Predictions[i], truths[row])
				}
			}
		})
	})
}

// count adds a label's answers for a batch to the tallies of its classifiers.
func (e *inputEvaluator) count(b *ingest.Batch, label int) {
	truths := b.Labels[e.predictor.Labels[label]]
	for _, truth := range truths[:b.X.Rows] {
		e.unseen[label] += int64(oneIf(truth == dataset.UnseenClass))
		e.labelled[label] += int64(oneIf(truth != dataset.NoClass))
	}
	from := 0
	for _, end := range e.order.ends {
		if rows := e.order.rows[from:end]; len(rows) > 0 {
			if t := e.tallies[e.predictor.Classifier(b, label, int(rows[0]))]; t != nil {
				t.add(rows, truths, b.Weights, e.predictions[label][from:end])
			}
		}
		from = int(end)
	}
}

// keyOrder is a batch's rows by their keys, so that a group's tally is fetched once for all its rows.
type keyOrder struct {
	rows, indices []int32 // each is the other's inverse
	ends          []int32 // of each key's rows
}

func (o *keyOrder) sort(b *ingest.Batch) {
	o.rows, o.indices = linalg.Resized(o.rows, b.X.Rows), linalg.Resized(o.indices, b.X.Rows)
	if b.Key == nil {
		for row := range o.rows {
			o.rows[row], o.indices[row] = int32(row), int32(row)
		}
		o.ends = append(o.ends[:0], int32(b.X.Rows))
		return
	}
	least := slices.Min(b.Key)
	o.ends = linalg.Zeroed(o.ends, int(slices.Max(b.Key)-least)+1)
	for _, key := range b.Key {
		o.ends[key-least]++
	}
	var start int32
	for key, count := range o.ends {
		o.ends[key], start = start, start+count
	}
	for row, key := range b.Key {
		at := o.ends[key-least]
		o.rows[at], o.indices[row], o.ends[key-least] = int32(row), at, at+1
	}
}

func resultOf(job *predict.Job, summary *predict.Summary, tallies map[*classify.Classifier]*tally) (*Result, error) {
	result, indices := &Result{Summary: summary}, job.Models.ClassIndices()
	totals := NewTotals(job.Models.Footer, model.OnInput)
	pools := make([]scorePool, len(totals))
	for _, c := range job.Classifiers {
		t := tallies[c]
		if t == nil {
			continue
		}
		e, err := t.evaluation(dataset.Heap{}, model.OnInput, c.Records.Majority(indices[c.Label]))
		if err != nil {
			return nil, err
		}
		totals[c.Label].Add(c.Records, e)
		if e.Rows > 0 {
			result.Classifiers = append(result.Classifiers, Evaluated{c, e})
		}
		t.ranking.calibrate(c, 0)
		pools[c.Label].rankings = append(pools[c.Label].rankings, t.ranking)
	}
	for label, total := range totals {
		if err := pools[label].complete(dataset.Heap{}, total); err != nil {
			return nil, err
		}
	}
	if len(result.Classifiers) == 0 {
		return nil, errors.New("no row has both a label and a prediction, so there is nothing to evaluate")
	}
	result.Evaluation = MetricsOf(totals)
	result.Accuracy, result.Baseline = Means(result.Evaluation)
	return result, nil
}
