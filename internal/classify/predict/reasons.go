package predict

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

var reasonType = arrow.StructOf(arrow.Field{Name: "column", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "contribution", Type: arrow.PrimitiveTypes.Float64})

// reasons holds, for each row, the count columns that move its score the most.
type reasons struct {
	explainers    []*model.Explainer // by generation; nil unless they are wanted
	names         []string           // the columns of each in turn
	firsts        []int32
	count         int
	columns       []int32
	contributions []float64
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
		e := model.NewExplainer(g)
		r.explainers, r.firsts = append(r.explainers, e), append(r.firsts, int32(len(r.names)))
		r.names, r.count = append(r.names, e.Columns...), min(r.count, len(e.Columns))
	}
	return r, nil
}

// set stores the reasons for some predictions of some rows, at their rows plus shift.
func (r *reasons) set(shift int, in classify.Input, p *classify.Predictions) {
	if p.Rule == nil {
		return
	}
	e, x := r.explainers[p.Rule.Generation], in.For(p.Rule).X
	byColumn, order := make([]float64, len(e.Columns)), make([]int32, len(e.Columns))
	for i, row := range p.Rows {
		if !p.Has(i) {
			continue
		}
		for column := range order {
			byColumn[column], order[column] = 0, int32(column)
		}
		for k, sign := range p.Rule.Scoring(p.Rule.IndexOf(p.Classes[i])) {
			e.Add(byColumn, p.Rule.Classifier, p.Rule.Models[k], sign, x, int(row))
		}
		slices.SortFunc(order, func(a, b int32) int {
			return cmp.Or(cmp.Compare(math.Abs(byColumn[b]), math.Abs(byColumn[a])), int(a-b))
		})
		for rank, column := range order[:r.count] {
			at := (int(row)+shift)*r.count + rank
			r.columns[at], r.contributions[at] = r.firsts[p.Rule.Generation]+column, byColumn[column]
		}
	}
}

// array returns a list for each row that has a score.
func (r *reasons) array(scores []float64) arrow.Array {
	lists := array.NewListBuilder(memory.DefaultAllocator, reasonType)
	items := lists.ValueBuilder().(*array.StructBuilder)
	for row, score := range scores {
		lists.Append(!math.IsNaN(score))
		for at := row * r.count; at < (row+1)*r.count && !math.IsNaN(score); at++ {
			items.Append(true)
			items.FieldBuilder(0).(*array.StringBuilder).Append(r.names[r.columns[at]])
			items.FieldBuilder(1).(*array.Float64Builder).Append(r.contributions[at])
		}
	}
	return lists.NewArray()
}
