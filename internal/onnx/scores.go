package onnx

import (
	"plabatch/internal/classify"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// featuresPort is the input of the graph that takes features ready made.
const featuresPort = "features"

// scoresOfFeatures returns a column of scores for each model, from one matrix of all their features.
func (g *graph) scoresOfFeatures(footer *model.Footer, r *classify.Rule) string {
	dense, sparse := footer.Width(), len(r.Transform.Sparse)
	g.input(featuresPort, typeDouble, dense+sparse)
	if sparse == 0 {
		return g.denseScores(footer, r, featuresPort)
	}
	table := weightTable(r.Models, dense, dense+sparse)
	products := g.op("MatMul", g.columns(featuresPort, dense, dense+sparse), g.constant(doubles(table, sparse, len(r.Models))))
	return g.op("Add", g.denseScores(footer, r, g.columns(featuresPort, 0, dense)), products)
}

// denseScores returns the part of the scores that the bias and the dense features x give.
func (g *graph) denseScores(footer *model.Footer, r *classify.Rule, x string) string {
	biases, terms := make([]float64, len(r.Models)), footer.DenseWidth()
	for k, m := range r.Models {
		biases[k] = m.Predicting().Bias
	}
	if terms == 0 {
		return g.repeated(g.vector(biases), x, len(biases))
	}
	weights := g.constant(doubles(weightTable(r.Models, 0, terms), terms, len(biases)))
	return g.op("Add", g.op("MatMul", g.transform(&r.Transform, x, footer.Width()), weights), g.vector(biases))
}

// weightTable returns the weights from..to that predict uses, with a row for each and a column for each model.
func weightTable(models []*model.Model, from, to int) []float64 {
	table := make([]float64, (to-from)*len(models))
	for k, m := range models {
		for j, weight := range m.Predicting().W[from:to] {
			table[j*len(models)+k] = weight
		}
	}
	return table
}

// transform is Transform.Apply for so many dense features x.
func (g *graph) transform(t *feature.Transform, x string, width int) string {
	if len(t.Fill) > 0 {
		x = g.op("Where", g.isFinite(x), x, g.vector(t.Fill))
	}
	if t.Units != nil {
		return g.join(x, g.units(t.Units, t.Standard, x))
	}
	return g.withProducts(x, width, t.Products)
}

// withProducts adds the products a degree at a time, since each degree needs the one before.
func (g *graph) withProducts(terms string, width int, products []feature.Product) string {
	for len(products) > 0 {
		var first, second []int
		for ; len(products) > 0 && products[0].Term < width; products = products[1:] {
			first, second = append(first, products[0].Term), append(second, products[0].Feature)
		}
		factor := func(indices []int) string { return g.opWith(alongRow, "Gather", terms, g.integers(indices...)) }
		terms, width = g.join(terms, g.op("Mul", factor(first), factor(second))), width+len(first)
	}
	return terms
}

// units returns the values of the units. Their sums are of whole numbers, so any runtime gives our bits.
func (g *graph) units(u *feature.Units, s *feature.Standard, x string) string {
	z := g.clip(g.op("Round", g.op("Mul", g.op("Sub", x, g.vector(s.Mean)), g.vector(s.Scale))), s.Limit)
	weights := g.constant(tensor{kind: typeInt8, shape: []int{u.Features(), len(u.Offsets)}, raw: u.Weights})
	offsets := make([]float64, len(u.Offsets))
	for k, offset := range u.Offsets {
		offsets[k] = float64(offset)
	}
	sums := g.op("Add", g.op("MatMul", z, g.cast(weights, typeDouble)), g.vector(offsets))
	return g.op("Mul", g.op("Max", sums, g.scalar(0)), g.scalar(feature.UnitStep))
}
