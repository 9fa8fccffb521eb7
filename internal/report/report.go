// Package report turns a models file, and perhaps its data, into one self-contained HTML page.
//
// The Go code chooses and bounds what the page holds, as JSON. The scripts in page/ word and draw it.
package report

import (
	"encoding/json"
	"slices"

	"plabatch/internal/model"
)

// Limits on the size of a page.
const (
	maxListed      = 20_000  // models in the table
	maxDetailBytes = 8 << 20 // of weights, histories and witness rows
)

// Report is a page that has yet to be written.
type Report struct {
	footer *model.Footer
	// queue holds the entries of content.Models in the order in which they are given room.
	queue   []*entry
	content content
}

// content is the data of the page. Its counts are of every model, listed or not.
type content struct {
	Total        int      `json:"total"`
	Attention    int      `json:"attention"`
	Verdicts     []tally  `json:"verdicts"`
	Concerns     []tally  `json:"concerns"`
	InputFiles   int      `json:"inputFiles"`
	InputRows    int64    `json:"inputRows"`
	Features     int      `json:"features"` // before φ
	Terms        []string `json:"terms"`
	DataGiven    bool     `json:"dataGiven"`
	PlotsLeftOut bool     `json:"plotsLeftOut"`
	Models       []*entry `json:"models"` // the gravest concern first, then in the file's order
}

// New returns the report of a models file, without plots of the data.
func New(file *model.File) (*Report, error) {
	r := &Report{footer: file.Footer, content: summarise(file)}
	candidates := byPriority(file.Models)
	for _, c := range candidates {
		if c.gravest < len(concerns) {
			r.content.Attention++
		}
	}

	room := maxDetailBytes
	for _, c := range candidates[:min(len(candidates), maxListed)] {
		e := newEntry(c)
		if room > 0 {
			var err error
			if e.Detail, err = json.Marshal(newDetail(c.Model)); err != nil {
				return nil, err
			}
			room -= len(e.Detail)
		}
		r.queue = append(r.queue, e)
	}
	r.content.Models = append([]*entry{}, r.queue...)
	slices.SortStableFunc(r.content.Models, func(a, b *entry) int { return a.source.gravest - b.source.gravest })
	return r, nil
}

// Attention returns how many models need attention.
func (r *Report) Attention() int { return r.content.Attention }

func summarise(file *model.File) content {
	c := content{Total: len(file.Models), InputFiles: len(file.Inputs), Features: len(file.Columns.FeatureNames())}
	for _, verdict := range model.Verdicts {
		c.Verdicts = append(c.Verdicts, verdictConcern(verdict).tally(file.Models))
	}
	for _, each := range concerns {
		c.Concerns = append(c.Concerns, each.tally(file.Models))
	}
	for _, input := range file.Inputs {
		c.InputRows += input.Rows
	}
	for _, term := range file.DenseTerms() {
		c.Terms = append(c.Terms, clip(term))
	}
	return c
}
