package onnx

import (
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// scoresOfColumns is scoresOfFeatures for a graph with an input for each column. It builds the dense
// features, but looks up the weights of sparse ones, so its work follows the entries and not the vocabulary.
func (g *graph) scoresOfColumns(footer *model.Footer, r *classify.Rule, sources []source) string {
	for _, s := range sources {
		for _, in := range s.inputs {
			g.input(in.Name, in.kind, in.sizes...)
		}
	}
	var dense, sparse []string
	features := map[string]string{}
	for _, s := range sources {
		if s.Sparse {
			sparse = append(sparse, g.sparseScores(s, r.Models, footer.Width()))
			continue
		}
		features[s.Name] = g.denseFeatures(s, features[s.Of])
		dense = append(dense, features[s.Name])
	}
	if dense == nil { // the biases still need to know how many rows there are
		dense = sparse[:1]
	}
	scores := g.denseScores(footer, r, g.join(dense...))
	for _, part := range sparse {
		scores = g.op("Add", scores, part)
	}
	return scores
}

// denseFeatures returns a column's features. Those of a missing flag come from the flagged column's.
func (g *graph) denseFeatures(s source, flagged string) string {
	switch traits := s.Traits(); {
	case traits.Derived:
		missing := g.op("ReduceSum", g.cast(g.op("Not", g.isFinite(flagged)), typeDouble), g.integers(1))
		return g.op("Min", missing, g.scalar(1))
	case !traits.KeepsZeros:
		return g.matrixOf(s.inputs[0])
	}
	known := dataset.Indices[int](s.Width())
	indices, values := g.entries(s, known)
	if values == "" {
		values = g.op("Expand", g.scalar(1), g.op("Shape", indices))
	}
	// The two spare columns take what is unseen, and a null that has no feature.
	all := g.opWith(alongRow, "ScatterElements", g.repeated(g.scalar(0), indices, len(known)+2), indices, values)
	features := g.columns(all, 0, len(known))
	if s.nullIsMissing {
		return g.op("Where", g.op("Equal", indices, g.integers(len(known)+1)), g.scalar(math.NaN()), features)
	}
	return features
}

// sparseScores returns the part of the scores that a sparse column gives. The run has so many dense features.
func (g *graph) sparseScores(s source, models []*model.Model, dense int) string {
	sparse := models[0].Sparse
	from, _ := slices.BinarySearch(sparse, uint32(s.From-dense))
	to, _ := slices.BinarySearch(sparse, uint32(s.To-dense))
	known := make([]int, to-from)
	for i, feature := range sparse[from:to] {
		known[i] = dense + int(feature) - s.From
	}
	indices, values := g.entries(s, known)
	terms := len(models[0].W) - len(sparse)
	table := append(weightTable(models, terms+from, terms+to), make([]float64, 2*len(models))...)
	products := g.op("Gather", g.constant(doubles(table, len(known)+2, len(models))), indices)
	if values != "" {
		products = g.op("Mul", products, g.op("Unsqueeze", values, g.integers(2)))
	}
	return g.sum(products, 1)
}

// matrixOf returns an input with a second axis, if it lacks one.
func (g *graph) matrixOf(in input) string {
	if in.sizes != nil {
		return in.Name
	}
	return g.op("Unsqueeze", in.Name, g.integers(1))
}

// entries returns the index of each of a column's entries among some of its features, and their values,
// or "" if all are 1. An entry that sets none of those has the next index, or if it is null the one after.
func (g *graph) entries(s source, known []int) (indices, values string) {
	unseen, targets := len(known), dataset.Indices[int64](len(known))
	if null := s.levels.null(); !slices.Contains(known, null) {
		known, targets = append(slices.Clip(known), null), append(targets, int64(unseen+1))
	}
	g.usesML = true
	lookUp := slices.Concat(inDomain(mlDomain), s.levels.keys(known),
		integers("values_int64s", targets), integer("default_int64", int64(unseen)))
	indices = g.opWith(lookUp, "LabelEncoder", g.matrixOf(s.inputs[0]))
	if s.inputs[0].Holds == holdsCategory {
		return indices, ""
	}
	// Of equal keys only the last counts. Sorting makes them neighbours, and a spare key gives the last a next.
	sorted, order := g.sort(g.join(indices, g.repeated(g.integers(unseen+1), indices, 1)))
	indices = g.columns(sorted, 0, -1)
	indices = g.op("Where", g.op("Equal", indices, g.columns(sorted, 1, math.MaxInt32)), g.integers(unseen), indices)
	if len(s.inputs) > 1 {
		values = g.opWith(alongRow, "GatherElements", s.inputs[1].Name, g.columns(order, 0, -1))
		values = g.op("Where", g.isFinite(values), values, g.scalar(0))
	}
	return indices, values
}
