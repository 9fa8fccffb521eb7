package predict

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

var reasonType = arrow.StructOf(arrow.Field{Name: "column", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "contribution", Type: arrow.PrimitiveTypes.Float64})

// reasons holds, for each row, the count columns or words that move its score the most.
type reasons struct {
	explainers []*model.Explainer // by generation; nil unless they are wanted
	count      int
	byRow      [][]model.Reason
}

// newReasons returns empty reasons, or an error if a rule cannot give them.
func (p *Predictor) newReasons(count int) (reasons, error) {
	if count <= 0 {
		return reasons{}, nil
	}
	for _, r := range p.Rules {
		switch c := r.Classifier; {
		case !r.Usable():
		case !p.Explainable(c):
			return reasons{}, finding.InvalidOptions.Errorf("--explain needs the mean training row, which %q lacks, as it is from an earlier "+
				"release or from shards that split its classes: train it again", c.Name)
		case r.Decision == classify.BySign && p.Of(c).ByTopScore(c.Label):
			return reasons{}, finding.InvalidOptions.Errorf("--explain needs all the models of %q, but --model picks one", c.Name)
		}
	}
	r := reasons{count: count}
	for _, g := range p.Generations() {
		r.explainers = append(r.explainers, model.NewExplainer(g))
	}
	return r, nil
}

// set stores the reasons for some predictions of some rows, at their rows plus shift.
func (r *reasons) set(shift int, in classify.Input, p *classify.Predictions) {
	if p.Rule == nil {
		return
	}
	e, x := r.explainers[p.Rule.Generation], in.For(p.Rule).X
	sums := e.NewReasons()
	var all []model.Reason
	for i, row := range p.Rows {
		if !p.Has(i) {
			continue
		}
		for k, sign := range p.Rule.Scoring(p.Rule.IndexOf(p.Classes[i])) {
			e.Add(sums, p.Rule.Classifier, p.Rule.Models[k], sign, x, int(row))
		}
		all = e.Take(all[:0], sums)
		kept := &r.byRow[int(row)+shift]
		*kept = append((*kept)[:0], all[:min(r.count, len(all))]...)
	}
}

// array returns a list for each row that has a score.
func (r *reasons) array(scores []float64) arrow.Array {
	lists := array.NewListBuilder(memory.DefaultAllocator, reasonType)
	items := lists.ValueBuilder().(*array.StructBuilder)
	for row, score := range scores {
		lists.Append(!math.IsNaN(score))
		for i := 0; !math.IsNaN(score) && i < len(r.byRow[row]); i++ {
			items.Append(true)
			items.FieldBuilder(0).(*array.StringBuilder).Append(r.byRow[row][i].Name)
			items.FieldBuilder(1).(*array.Float64Builder).Append(r.byRow[row][i].Contribution)
		}
	}
	return lists.NewArray()
}
