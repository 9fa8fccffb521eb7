package metrics

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Result holds the metrics of stored classifiers on new labelled rows.
type Result struct {
	*predict.Summary
	// Accuracy and Baseline are means over the labels, or nil.
	Accuracy   *float64  `json:"accuracy"`
	Baseline   *float64  `json:"baseline"`
	Evaluation []Metrics `json:"evaluation"`
	// Classifiers are those that predicted a labelled row, in the file's order, each with its evaluation on the input.
	Classifiers []*model.Classifier `json:"-"`
}

// Input evaluates a predictor on some files. It streams the rows, and keeps only the score, the class and the weight
// of each for a label with two classes.
func Input(ctx context.Context, pool *work.Pool, p *predict.Predictor, files []store.File) (*Result, error) {
	labels := make([]labelEvaluator, len(p.Labels))
	tallies := make(map[*classify.Rule]*Tally, len(p.Rules))
	for _, r := range p.Rules {
		if r.Usable() {
			tallies[r] = new(Tally)
			if err := tallies[r].Reset(dataset.Heap{}, r, len(p.Classes(r.Classifier)), 0, false); err != nil {
				return nil, err
			}
		}
	}
	var order keyOrder
	summary, err := p.Stream(ctx, pool, files, ingest.StreamOptions{Labels: true, Weights: true}, func(b predict.Batch) error {
		order.sort(b.Batch)
		for i := range labels {
			labels[i].start(&order, Truth{b.Labels[p.Labels[i]], b.Weights})
		}
		err := pool.Spans(ctx, b.X.Rows, b.SpanRows(), func(_, from, to int) error {
			return b.Predict(from, to, func(label int, predictions *classify.Predictions) { labels[label].store(&order, predictions) })
		})
		if err != nil {
			return err
		}
		return pool.Each(ctx, len(labels), func(_ context.Context, i int) error {
			labels[i].count(&order, b, i, tallies)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	for i := range labels {
		if column := p.Columns.Labels[p.Labels[i]]; labels[i].unseen > 0 && labels[i].unseen == labels[i].labelled {
			return nil, finding.BadLabel.Errorf("no row's %q is one of the classes that the models know, %s: write the labels as in training",
				column.Name, finding.Quoted(column.Values))
		} else if labels[i].unseen > 0 {
			summary.Unseen[summary.Labels[i].Label] = labels[i].unseen
		}
	}
	return resultOf(p, summary, tallies)
}

// labelEvaluator buffers one label's predictions for a batch, so that they are summed in a fixed order.
type labelEvaluator struct {
	labelled, unseen int64 // rows of any class, and of classes that training never saw
	// These are for the current batch. The slices are in its keyOrder.
	truth               Truth
	classes             []uint16
	scores, likelihoods []float64
}

func (l *labelEvaluator) start(order *keyOrder, truth Truth) {
	rows := len(order.rows)
	l.truth, l.classes = truth, linalg.Resized(l.classes, rows)
	l.scores, l.likelihoods = linalg.Resized(l.scores, rows), linalg.Resized(l.likelihoods, rows)
	for _, class := range truth.Classes[:rows] {
		l.labelled += int64(oneIf(class != dataset.NoClass))
		l.unseen += int64(oneIf(class == dataset.UnseenClass))
	}
}

func (l *labelEvaluator) store(order *keyOrder, p *classify.Predictions) {
	for i, row := range p.Rows {
		at := order.indices[row]
		l.classes[at], l.scores[at], l.likelihoods[at] = p.Classes[i], p.Scores[i], p.Probability(i, l.truth.Classes[row])
	}
}

// count adds the stored predictions to the tallies of their rules.
func (l *labelEvaluator) count(order *keyOrder, b predict.Batch, label int, tallies map[*classify.Rule]*Tally) {
	from := int32(0)
	for _, to := range order.ends {
		p := classify.Predictions{Rows: order.rows[from:to], Classes: l.classes[from:to], Scores: l.scores[from:to]}
		likelihoods := l.likelihoods[from:to]
		if from = to; len(p.Rows) == 0 {
			continue
		}
		p.Rule = b.Rule(label, p.Rows[0])
		if t := tallies[p.Rule]; t != nil {
			t.add(&p, likelihoods, l.truth)
		}
	}
}

// keyOrder is a counting sort of a batch's rows by group, so that each group's tally is fetched once.
type keyOrder struct {
	rows, indices []int32 // inverse permutations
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
	firstKey := slices.Min(b.Key)
	o.ends = linalg.Zeroed(o.ends, int(slices.Max(b.Key)-firstKey)+1)
	for _, key := range b.Key {
		o.ends[key-firstKey]++
	}
	var start int32
	for key, count := range o.ends {
		o.ends[key], start = start, start+count
	}
	for row, key := range b.Key {
		at := o.ends[key-firstKey]
		o.rows[at], o.indices[row], o.ends[key-firstKey] = int32(row), at, at+1
	}
}

func resultOf(p *predict.Predictor, summary *predict.Summary, tallies map[*classify.Rule]*Tally) (*Result, error) {
	result, totals := &Result{Summary: summary}, NewTotals(p.Footer, model.OnInput)
	pools := make([]ScorePool, len(totals))
	for _, r := range p.Rules {
		t, c := tallies[r], *r.Classifier
		if t == nil {
			continue
		}
		var err error
		if c.Evaluation, err = t.Evaluation(dataset.Heap{}, model.OnInput, p.Majority(r.Classifier)); err != nil {
			return nil, err
		}
		totals[c.Label].Add(&c)
		if c.Evaluation.Rows > 0 {
			result.Classifiers = append(result.Classifiers, &c)
		}
		t.ranking.calibrate(r, 0)
		pools[c.Label].rankings = append(pools[c.Label].rankings, t.ranking)
	}
	for label, total := range totals {
		if err := pools[label].Complete(dataset.Heap{}, total); err != nil {
			return nil, err
		}
	}
	if len(result.Classifiers) == 0 {
		return nil, finding.NoRows.Errorf("no row has both a label and a prediction, so there is nothing to evaluate")
	}
	result.Evaluation = OfTotals(totals)
	result.Accuracy, result.Baseline = Means(result.Evaluation)
	return result, nil
}

// tableRow is a row of evaluate's Parquet file.
type tableRow struct {
	*model.Classifier
	metrics Metrics
}

func tableFields(by []feature.Column) []tablefile.Field[tableRow] {
	text, number, numbers := tablefile.Text[string](), tablefile.Optional(tablefile.Float64), tablefile.NumbersOf(tablefile.Float64)
	fields := []tablefile.Field[tableRow]{
		tablefile.FieldOf("classifier", text, func(r *tableRow) *string { return &r.Name }),
		tablefile.FieldOf("file", tablefile.Value, func(r *tableRow) *dataset.Value { return &r.File }),
		tablefile.FieldOf("label", text, func(r *tableRow) *string { return &r.metrics.Label }),
		tablefile.FieldOf("on", tablefile.Text[model.On](), func(r *tableRow) *model.On { return &r.metrics.On }),
		tablefile.FieldOf("rows", tablefile.Int64, func(r *tableRow) *int64 { return &r.metrics.Rows }),
		tablefile.FieldOf("accuracy", number, func(r *tableRow) **float64 { return &r.metrics.Accuracy }),
		tablefile.FieldOf("balanced_accuracy", number, func(r *tableRow) **float64 { return &r.metrics.BalancedAccuracy }),
		tablefile.FieldOf("baseline", number, func(r *tableRow) **float64 { return &r.metrics.Baseline }),
		tablefile.FieldOf("auc", number, func(r *tableRow) **float64 { return &r.metrics.AUC }),
		tablefile.FieldOf("average_precision", number, func(r *tableRow) **float64 { return &r.metrics.AveragePrecision }),
		tablefile.FieldOf("log_loss", number, func(r *tableRow) **float64 { return &r.metrics.LogLoss }),
		tablefile.FieldOf("classes", tablefile.ListOf(text), func(r *tableRow) *[]string { return &r.metrics.Classes }),
		tablefile.FieldOf("positive", tablefile.Optional(text), func(r *tableRow) **string { return &r.metrics.Positive }),
		tablefile.FieldOf("precision", numbers, func(r *tableRow) *[]float64 { return &r.metrics.Precision }),
		tablefile.FieldOf("recall", numbers, func(r *tableRow) *[]float64 { return &r.metrics.Recall }),
		{Name: "confusion", Codec: tablefile.Codec[tableRow]{Type: arrow.ListOf(numbers.Type), Put: func(to *tablefile.Column, r *tableRow) {
			to.AddSparseMatrix(r.metrics.Confusion.Size, r.metrics.Confusion.nonzero)
		}}},
	}
	if len(by) > 0 {
		fields = slices.Insert(fields, 2, tablefile.FieldOf("key", tablefile.Key(by), func(r *tableRow) *[]dataset.Value { return &r.Key }))
	}
	return fields
}

// WriteTable writes a row for each classifier.
func (r *Result) WriteTable(to tablefile.Destination, footer *model.Footer) error {
	fields := tableFields(footer.Columns.By)
	if to.AsCSV { // a confusion matrix does not suit a cell
		fields = fields[:len(fields)-1]
	}
	return tablefile.Write(to, store.EvaluationKey, fields, func(yield func(tableRow) bool) {
		for _, c := range r.Classifiers {
			if !yield(tableRow{c, Of(footer, c)}) {
				return
			}
		}
	})
}
