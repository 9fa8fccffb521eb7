package report

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// Limits on what the page holds of one model.
const (
	maxWeights     = 10
	maxWitnessRows = 1000 // in its list; a plot has them all
	maxText        = 400  // characters of a name or message
	shownDigits    = 4
)

// entry is a row of the page's table.
type entry struct {
	source candidate

	Name              string          `json:"name"`
	Label             string          `json:"label"`
	Positive          string          `json:"positive"`
	Negative          *string         `json:"negative,omitempty"`
	Verdict           model.Verdict   `json:"verdict"`
	Concerns          []string        `json:"concerns,omitempty"`
	Message           string          `json:"message,omitempty"`
	SeparatingFeature string          `json:"separatingFeature,omitempty"`
	Outdone           bool            `json:"outdone,omitempty"` // by another model of its sweep
	Rows              int64           `json:"rows"`
	Positives         int64           `json:"positives"`
	Dropped           int64           `json:"dropped,omitempty"`
	HoldoutRows       int64           `json:"holdoutRows,omitempty"`
	HoldoutErrors     int64           `json:"holdoutErrors,omitempty"`
	Errors            number          `json:"errors"`
	Accuracy          number          `json:"accuracy"`
	Baseline          number          `json:"baseline"`
	MinMargin         number          `json:"minMargin"`
	MarginBound       number          `json:"marginBound"`
	Epochs            int64           `json:"epochs"`
	Updates           int64           `json:"updates"`
	Stop              perceptron.Stop `json:"stop"`
	Source            model.Source    `json:"source"`

	Detail json.RawMessage `json:"detail,omitempty"`
	Plot   *plot           `json:"plot,omitempty"`
	Absent bool            `json:"absent,omitempty"` // its rows were sought in the data, and not found
}

func newEntry(c candidate) *entry {
	none := number(math.NaN())
	e := &entry{
		source: c, Name: clip(c.Name), Label: clip(c.Label), Positive: clip(c.Positive),
		Verdict: c.Verdict, Message: clip(c.Message), SeparatingFeature: clip(c.SeparatingFeature),
		Rows: c.Rows, Positives: c.Positives, Dropped: c.Dropped, HoldoutRows: c.HoldoutRows, HoldoutErrors: c.HoldoutErrors,
		Errors: none, Accuracy: none, Baseline: none,
		MinMargin: rounded(c.MinMargin, shownDigits), MarginBound: number(c.MarginBound),
		Epochs: c.Epochs, Updates: c.Updates, Stop: c.Stop, Source: c.Source,
	}
	if !c.Negative.Null {
		e.Negative = new(clip(c.Negative.Text))
	}
	if c.Verdict != model.Failed {
		e.Errors, e.Outdone = number(c.Errors), !c.Best
	}
	if c.Evaluation != nil {
		e.Accuracy, e.Baseline = number(c.Evaluation.Accuracy()), number(c.Evaluation.Baseline())
	}
	for _, each := range concerns {
		if each.applies(c.Model) {
			e.Concerns = append(e.Concerns, each.name)
		}
	}
	return e
}

// detail holds the parts of a model that are lists.
type detail struct {
	Mistakes    []int64      `json:"mistakes,omitempty"`
	Epochs      []int64      `json:"epochs,omitempty"` // of Mistakes, unless they are 1, 2, 3...
	Weights     *weights     `json:"weights,omitempty"`
	Bias        number       `json:"bias"`
	Witness     []witnessRow `json:"witness,omitempty"`
	WitnessRows int          `json:"witnessRows,omitempty"`
}

type witnessRow struct {
	File string `json:"file,omitempty"` // unless it is that of the row before
	Row  int64  `json:"row"`
	ID   string `json:"id,omitempty"`
}

func newDetail(m *model.Model) detail {
	if !m.HasBoundary() {
		return detail{}
	}
	d := detail{Weights: largest(m.W, m.W), Bias: rounded(m.Bias, shownDigits), WitnessRows: len(m.Witness)}
	epochs := perceptron.HistoryEpochs(m.Epochs)
	d.Mistakes = m.Mistakes[:min(len(m.Mistakes), len(epochs))]
	if int64(len(epochs)) < m.Epochs {
		d.Epochs = epochs
	}
	for i, row := range m.Witness[:min(len(m.Witness), maxWitnessRows)] {
		d.Witness = append(d.Witness, witnessRow{Row: row.Row, ID: clip(row.ID)})
		if i == 0 || row.File != m.Witness[i-1].File {
			d.Witness[i].File = clip(row.File)
		}
	}
	return d
}

// weights are a model's largest.
type weights struct {
	Terms   []int    `json:"terms"`
	Values  []number `json:"values"`
	Effects []number `json:"effects,omitempty"` // each value times its term's standard deviation
}

// largest returns the weights whose sizes are furthest from zero.
func largest(w, sizes []float64) *weights {
	top := new(weights)
	for term, size := range sizes {
		// A tie goes to the earlier term.
		at, _ := slices.BinarySearchFunc(top.Terms, math.Abs(size), func(other int, size float64) int {
			return cmp.Or(cmp.Compare(size, math.Abs(sizes[other])), -1)
		})
		top.Terms = slices.Insert(top.Terms, at, term)[:min(term+1, maxWeights)]
	}
	for _, term := range top.Terms {
		top.Values = append(top.Values, rounded(w[term], shownDigits))
	}
	return top
}

// number is a float64 that is null in JSON unless it is finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !finite(float64(n)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 64), nil
}

func finite(x float64) bool { return !dataset.NotFinite(x) }

// rounded keeps the given number of significant digits, which shortens the JSON.
func rounded(x float64, digits int) number {
	short, err := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	if err != nil { // it rounded up to infinity
		return number(x)
	}
	return number(short)
}

// clip takes the middle out of long text: names differ most at their ends.
func clip(text string) string {
	runes := []rune(text)
	if len(runes) <= maxText {
		return text
	}
	return string(runes[:maxText/2]) + "…" + string(runes[len(runes)-maxText/2:])
}
