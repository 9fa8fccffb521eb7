// Package plabatch trains perceptrons on Arrow records, audits them, and predicts with them.
//
// It runs the code of the plabatch command, so the two read each other's models files and give the same
// predictions. Error messages name the command's flags, each of which is a field of [Options].
package plabatch

import (
	"bytes"
	"context"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Models is the content of a models file: a classifier for each label of each group. It is safe for concurrent use.
type Models struct {
	predictor *predict.Predictor
	pool      *work.Pool
}

// Load reads a models file of any release.
func Load(r io.ReaderAt, size int64) (*Models, error) {
	content, err := io.ReadAll(io.NewSectionReader(r, 0, size))
	if err != nil {
		return nil, err
	}
	return parse(context.Background(), content)
}

func parse(ctx context.Context, content []byte) (*Models, error) {
	file, err := modelfile.Read(ctx, store.InMemory("models", content))
	if err != nil {
		return nil, err
	}
	return newModels(file, nil)
}

func newModels(file *model.File, patterns []string) (*Models, error) {
	predictor, err := predict.New(file, predict.Options{Patterns: patterns, Want: classify.Want{Scores: true, Probabilities: true}})
	if err != nil {
		return nil, err
	}
	return &Models{predictor, work.NewPool(runtime.GOMAXPROCS(0))}, nil
}

// Select returns the models that some patterns pick, as --model does: a model's name, a part of one such as
// store=7, or a pattern with * and ?. The models of a --per-file run need one file to be picked.
func (m *Models) Select(patterns ...string) (*Models, error) {
	return newModels(m.predictor.File, patterns)
}

// WriteTo writes the whole models file, in Parquet.
func (m *Models) WriteTo(w io.Writer) (int64, error) {
	var content bytes.Buffer
	if err := modelfile.WriteFile(&content, m.predictor.File); err != nil {
		return 0, err
	}
	return content.WriteTo(w)
}

// PredictOptions adds columns to the predictions.
type PredictOptions struct {
	// Keep names the columns to copy from the input. Globs are allowed.
	Keep []string
	// AllClasses adds <label>_probabilities, a map from each class to its probability. It needs Options.Folds.
	AllClasses bool
	// Explain adds <label>_reasons, with so many of the columns that move the score the most.
	Explain int
}

// Predict returns a row for each of rows, with <label>_prediction and <label>_score for each label, and
// <label>_probability if the models were trained with folds. They are null in a row whose group has no classifier.
// Columns are found by name. The result is in Go memory, and does not refer to rows.
func (m *Models) Predict(ctx context.Context, rows arrow.RecordBatch, o PredictOptions) (arrow.RecordBatch, error) {
	var out collector
	to := predict.Output{Keep: o.Keep, AllClasses: o.AllClasses, Explain: o.Explain, Open: func(schema *arrow.Schema) predict.Sink {
		out.schema = schema
		return &out
	}}
	if _, err := m.predictor.Run(ctx, m.pool, []store.File{store.FromRecords(inputName, rows.Schema(), rows)}, to); err != nil {
		return nil, err
	}
	return out.joined()
}

// Metrics is the quality of one label's predictions, over all its groups. Its JSON is that of the evaluate command.
type Metrics = metrics.Metrics

// Evaluate returns the metrics of each label on some labelled rows.
func (m *Models) Evaluate(ctx context.Context, rows array.RecordReader) ([]Metrics, error) {
	input, release, err := readAll(rows)
	defer release()
	if err != nil {
		return nil, err
	}
	result, err := metrics.Input(ctx, m.pool, m.predictor, input)
	if err != nil {
		return nil, err
	}
	return result.Evaluation, nil
}
