package onnx

import (
	"slices"

	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// featuresPort is the input of the graph that takes features ready made.
const featuresPort = "features"

// scoresOfFeatures returns a column of scores for each model, from one matrix of all their features.
func (g *graph) scoresOfFeatures(footer *model.Footer, models []*model.Model) string {
	dense, sparse := footer.Width(), len(models[0].Sparse)
	g.input(featuresPort, typeDouble, dense+sparse)
	if sparse == 0 {
		return g.denseScores(footer, models, featuresPort)
	}
	table := weightTable(models, dense, dense+sparse)
	products := g.op("MatMul", g.columns(featuresPort, dense, dense+sparse), g.constant(doubles(table, sparse, len(models))))
	return g.op("Add", g.denseScores(footer, models, g.columns(featuresPort, 0, dense)), products)
}

// denseScores returns the part of the scores that the bias and the dense features x give. Neighbours
// with the same fill share a product of matrices.
func (g *graph) denseScores(footer *model.Footer, models []*model.Model, x string) string {
	var blocks []string
	for terms := footer.DenseWidth(); len(models) > 0; {
		size := 1
		for size < len(models) && slices.Equal(models[size].Fill, models[0].Fill) {
			size++
		}
		biases := make([]float64, size)
		for k, m := range models[:size] {
			biases[k] = m.Predicting().Bias
		}
		var block string
		if terms == 0 {
			block = g.repeated(g.vector(biases), x, size)
		} else {
			weights := g.constant(doubles(weightTable(models[:size], 0, terms), terms, size))
			block = g.op("Add", g.op("MatMul", g.phi(footer, models[0], x), weights), g.vector(biases))
		}
		blocks, models = append(blocks, block), models[size:]
	}
	return g.join(blocks...)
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

// phi returns φ of the dense features x, as a model reads them.
func (g *graph) phi(footer *model.Footer, m *model.Model, x string) string {
	if len(m.Fill) > 0 {
		x = g.op("Where", g.isFinite(x), x, g.vector(m.Fill))
	}
	if footer.Units != nil {
		return g.join(x, g.units(footer.Units, m.Standard, x))
	}
	return g.withProducts(x, footer.Width(), footer.Settings.Basis.Products(footer.Width()))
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
