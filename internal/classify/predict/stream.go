package predict

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Batch is some rows on their way through a Predictor.
type Batch struct {
	*ingest.Batch
	*stream
}

// stream is the state of one call of Stream.
type stream struct {
	*model.Footer
	predictor *Predictor
	files     map[string]string // from matchFiles; nil for pooled models
	// panels has the panel of each key met so far in the file at hand. Without keys it has one entry.
	file   string
	panels []*classify.Panel

	mutex   sync.Mutex
	summary Summary
}

// Stream yields the rows of some files in order, in batches that are ready for Predict.
func (p *Predictor) Stream(ctx context.Context, pool *work.Pool, files []store.File, options ingest.StreamOptions, yield func(Batch) error) (_ *Summary, err error) {
	s := &stream{Footer: p.Footer, predictor: p, summary: Summary{Unseen: map[string]int64{}, Filled: map[string]int64{}, OutOfRange: map[string]int64{}}}
	options.Also, options.Fills = p.earlier, p.Settings.Missing.Fills()
	for _, label := range p.Labels {
		s.summary.Labels = append(s.summary.Labels, Counts{Label: p.Columns.Labels[label].Name, Positive: p.positives[label]})
	}
	if p.Settings.PerFile {
		if s.files, err = p.matchFiles(files); err != nil {
			return nil, err
		}
	}
	return &s.summary, p.reader.Stream(ctx, pool, files, options, func(rows *ingest.Batch) error {
		b := Batch{rows, s}
		b.route()
		if err := b.checkComplete(); err != nil {
			return err
		}
		b.countDrift()
		return yield(b)
	})
}

// route finds the panels of the batch's new keys.
func (b Batch) route() {
	p := b.predictor
	if b.panels == nil || b.File.Name != b.file {
		b.file, b.panels = b.File.Name, b.panels[:0]
	}
	count := 1
	if b.Keys != nil {
		count = b.Keys.Count
	}
	name, matched := b.files[b.file]
	file := dataset.Value{Text: name, Null: b.files == nil}
	for i := len(b.panels); i < count; i++ {
		key := p.Rules[0].Classifier.Key
		if b.Keys != nil {
			key = b.Keys.Append(nil, i)
		}
		panel := p.groups[p.GroupName(file, key)]
		if panel == nil || !matched && !file.Null {
			panel = p.fallback
		}
		b.panels = append(b.panels, panel)
	}
}

func (b Batch) panel(row int32) *classify.Panel {
	if b.Key == nil {
		return b.panels[0]
	}
	return b.panels[b.Key[row]]
}

// Rule returns the rule of a row for one of the predictor's Labels, or nil.
func (b Batch) Rule(label int, row int32) *classify.Rule { return b.panel(row).Rules[label] }

func (b Batch) isIncomplete(row int32) bool {
	_, found := slices.BinarySearch(b.Incomplete, row)
	return found
}

// checkComplete applies --missing error to the rows that have a model. Empty rows of CSV pass, as in training.
func (b Batch) checkComplete() error {
	for i := 0; i < len(b.Incomplete) && b.Settings.Missing == model.MissingError; i++ {
		row := b.Incomplete[i]
		_, empty := slices.BinarySearch(b.EmptyRows, int(b.FirstRow)+int(row))
		if !empty && slices.ContainsFunc(b.panel(row).Rules, (*classify.Rule).Usable) {
			return finding.MissingValue.Errorf("%q, row %d: column %q is null, NaN or infinite; to allow that, train with --missing drop, mean or flag",
				b.File.Path, b.FirstRow+int64(row), b.Columns.FirstMissing(&b.X, row))
		}
	}
	return nil
}

func (b Batch) countDrift() {
	b.summary.Rows += int64(b.X.Rows)
	missing := slices.Clone(b.Zeroed)
	if b.Settings.Missing.Fills() {
		b.Columns.CountMissing(missing, &b.X, b.Incomplete)
	}
	for i, column := range b.Columns.Features {
		if missing[i] > 0 {
			b.summary.Filled[column.Name] += missing[i]
		}
		if b.Unseen[i] > 0 {
			b.summary.Unseen[column.Name] += b.Unseen[i]
		}
	}
}

// SpanRows returns how many of the batch's rows are worth handing to a worker.
func (b Batch) SpanRows() int { return classify.SpanRows(&b.X, b.X.Rows/8) }

// Predict passes on every label's predictions for the rows from..to, in no set order. Calls may run at once.
func (b Batch) Predict(from, to int, take func(label int, p *classify.Predictions)) (err error) {
	counts := make([]Counts, len(b.summary.Labels))
	count := func(label int, p *classify.Predictions) {
		counts[label].count(&b, p)
		take(label, p)
	}
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	in := classify.Input{X: &b.X, Earlier: b.Also, Complete: len(b.Incomplete) == 0 || !slices.ContainsFunc(rows, b.isIncomplete)}
	switch first := b.panel(rows[0]); {
	case b.Key == nil || !slices.ContainsFunc(b.Key[from:to], func(key int32) bool { return key != b.Key[from] }):
		err = first.Predict(in, rows, count)
	case len(counts) == 1 && first.Rules[0] != nil && first.Rules[0].Decision == classify.BySign && b.Units == nil:
		rules := make([]*classify.Rule, len(rows))
		for i, row := range rows {
			rules[i] = b.Rule(0, row)
		}
		classify.PredictRowByRow(rules, first.Want, in, rows, func(p *classify.Predictions) { count(0, p) })
	default:
		for rows := range b.byKey(rows) {
			err = cmp.Or(err, b.panel(rows[0]).Predict(in, rows, count))
		}
	}
	outside := b.predictor.limits.count(&b.X, rows)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for j, count := range outside {
		if count > 0 {
			b.summary.OutOfRange[b.predictor.limits.columns[j]] += count
		}
	}
	for label := range counts {
		b.summary.Labels[label].add(counts[label])
	}
	return err
}

// byKey sorts some ascending rows by their keys, and yields those of each key.
func (b Batch) byKey(rows []int32) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		keyed := make([]uint64, len(rows))
		for i, row := range rows {
			keyed[i] = uint64(b.Key[row])<<32 | uint64(row)
		}
		slices.Sort(keyed)
		from := 0
		for i := range keyed {
			rows[i] = int32(keyed[i])
			if i+1 == len(keyed) || keyed[i+1]>>32 != keyed[i]>>32 {
				if !yield(rows[from : i+1]) {
					return
				}
				from = i + 1
			}
		}
	}
}
