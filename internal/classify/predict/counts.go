package predict

import (
	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// Counts counts the rows by what became of them, for one label. But for ByFallback, the counts add up to all rows.
type Counts struct {
	Label string `json:"label"`
	// Positive is the class that scores and probabilities are for. It is nil if they are for each predicted class.
	Positive  *string `json:"positive,omitempty"`
	Predicted int64   `json:"predicted"`
	Rest      int64   `json:"rest"` // scored, but not of the one class that the model knows
	// These have neither a class nor a score.
	NoModel  int64 `json:"no_model"`
	Failed   int64 `json:"failed_model"`
	Missing  int64 `json:"missing"`
	Overflow int64 `json:"overflow"`

	ByFallback int64 `json:"by_fallback,omitempty"`
}

func (t *Counts) add(other Counts) {
	t.Predicted += other.Predicted
	t.Rest += other.Rest
	t.NoModel += other.NoModel
	t.Failed += other.Failed
	t.Missing += other.Missing
	t.Overflow += other.Overflow
	t.ByFallback += other.ByFallback
}

// Summary describes the rows that have been predicted.
type Summary struct {
	Rows   int64    `json:"rows"`
	Labels []Counts `json:"labels"`
	// By column, the values that training never saw, the missing values that were imputed, and the numbers that are far
	// outside training's range.
	Unseen     map[string]int64 `json:"unseen"`
	Filled     map[string]int64 `json:"filled"`
	OutOfRange map[string]int64 `json:"out_of_range"`
}

// count adds a rule's predictions, and takes away those of rows with a missing value, unless that is imputed.
func (t *Counts) count(b *Batch, p *classify.Predictions) {
	switch {
	case p.Rule == nil:
		t.NoModel += int64(len(p.Rows))
		return
	case p.Rule.Failed != nil:
		t.Failed += int64(len(p.Rows))
		return
	}
	dropsMissing := len(b.Incomplete) > 0 && !b.Settings.Missing.Fills()
	for i, row := range p.Rows {
		switch {
		case dropsMissing && b.isIncomplete(row):
			p.Clear(i)
			t.Missing++
			continue
		case p.Classes[i] != dataset.NoClass:
			t.Predicted++
		case p.Has(i):
			t.Rest++
		default:
			t.Overflow++
		}
		if b.Settings.Fallback > 0 && p.Rule.Classifier.Fallback {
			t.ByFallback++
		}
	}
}
