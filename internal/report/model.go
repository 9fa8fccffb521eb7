package report

import (
	"math"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// maxWitnessRows limits a model's list of them. Its plot has them all.
const maxWitnessRows = 1000

// modelEntry is one of a classifier's models. Its counts are of training rows.
type modelEntry struct {
	source *model.Model

	Suffix      string        `json:"suffix"` // what its name adds to the classifier's
	Positive    string        `json:"positive"`
	Negative    *string       `json:"negative,omitempty"`
	Verdict     model.Verdict `json:"verdict"`
	Message     string        `json:"message,omitempty"`
	Outdone     bool          `json:"outdone,omitempty"` // by another model of its sweep
	Predictor   bool          `json:"predictor,omitempty"`
	FewRows     bool          `json:"fewRows,omitempty"`
	Separating  string        `json:"separating,omitempty"` // a feature that does so alone
	Rows        int64         `json:"rows"`
	Positives   int64         `json:"positives"`
	Dropped     int64         `json:"dropped,omitempty"`
	Errors      number        `json:"errors"`
	MarginBound *number       `json:"marginBound,omitempty"`

	Detail *detail `json:"detail,omitempty"`
	Plot   *plot   `json:"plot,omitempty"`
	Absent bool    `json:"absent,omitempty"` // its rows were sought in the data, and not found
}

func newModelEntry(m *model.Model, classifierName string, classes []string) *modelEntry {
	e := &modelEntry{
		source: m, Suffix: clipName(strings.TrimPrefix(m.Name, classifierName)), Positive: clip(classes[m.Positive]),
		Verdict: m.Verdict, Message: clip(m.Message), Predictor: m.Predictor != nil, FewRows: m.Underdetermined(),
		Rows: m.Rows, Positives: m.Positives, Dropped: m.Dropped, Errors: number(math.NaN()), Separating: clip(m.SeparatingFeature),
	}
	if m.Negative != dataset.Rest {
		e.Negative = new(clip(classes[m.Negative]))
	}
	if m.Verdict != model.Failed {
		e.Errors, e.Outdone = number(m.Errors), !m.Best
	}
	if m.Verdict == model.LikelyNonSeparable && finite(m.MarginBound) {
		e.MarginBound = new(number(m.MarginBound))
	}
	return e
}

// detail is how a model with a boundary was trained, and what came of it.
type detail struct {
	Epochs        int64           `json:"epochs"`
	Updates       int64           `json:"updates"`
	Stop          perceptron.Stop `json:"stop"`
	Margin        bool            `json:"margin,omitempty"` // it was trained with one
	Source        model.Source    `json:"source"`
	Mistakes      []int64         `json:"mistakes,omitempty"`
	MistakeEpochs []int64         `json:"mistakeEpochs,omitempty"` // unless they are 1, 2, 3...
	Terms         int             `json:"terms"`                   // that it has weights for
	Weights       *weights        `json:"weights"`
	Bias          number          `json:"bias"`
	MinMargin     number          `json:"minMargin"`
	Witness       []origin        `json:"witness,omitempty"`
	WitnessRows   int             `json:"witnessRows,omitempty"`
}

func (r *Report) newDetail(m *model.Model) *detail {
	d := &detail{
		Epochs: m.Epochs, Updates: m.Updates, Stop: m.Stop, Margin: m.Margin > 0, Source: m.Source,
		Terms: len(m.W), Weights: r.newWeights(m, nil), Bias: rounded(m.Bias, shownDigits), MinMargin: rounded(m.MinMargin, shownDigits),
		Witness: originsOf(m.Witness[:min(len(m.Witness), maxWitnessRows)]), WitnessRows: len(m.Witness),
	}
	epochs := perceptron.HistoryEpochs(m.Epochs)
	d.Mistakes = m.Mistakes[:min(len(m.Mistakes), len(epochs))]
	if int64(len(epochs)) < m.Epochs {
		d.MistakeEpochs = epochs
	}
	return d
}

// origin is where a row is in the input.
type origin struct {
	File string `json:"file,omitempty"` // unless it is that of the row before
	Row  int64  `json:"row"`
	ID   string `json:"id,omitempty"`
}

func originsOf(rows []model.WitnessRow) []origin {
	origins := make([]origin, len(rows))
	for i, row := range rows {
		origins[i] = origin{Row: row.Row, ID: clip(row.ID)}
		if i == 0 || row.File != rows[i-1].File {
			origins[i].File = clip(row.File)
		}
	}
	return origins
}
