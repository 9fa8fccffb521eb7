package onnx

import (
	"math"
	"slices"
	"strconv"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// The names of a graph's input and outputs.
const (
	featuresPort = "features"
	labelPort    = "label"
	scorePort    = "score"
)

// alongRow makes an operator work within each row.
var alongRow = attribute{"axis", 1}

// graph builds a GraphProto. Its methods return the name of the value that they add.
type graph struct {
	encoded message
	values  int
	// factors holds, for each degree of φ past the first, the two factors of each of its terms.
	factors [][2]string
}

// encodeGraph returns the graph of a classifier. classes has a value for each of its Classes.
func encodeGraph(footer *model.Footer, c *classify.Classifier, classes tensor) message {
	g := &graph{encoded: message{}.text(graphName, c.Name)}
	width := footer.Width()
	g.addFactors(footer.Settings.Basis.Products(width), width)
	scores := g.scores(c.Models)

	// Each is a column, with a value for every row.
	var winner, score string
	switch c.Decision {
	case classify.BySign:
		winner, score = g.cast(g.notNegative(scores), typeInt64), scores
	case classify.ByTopScore:
		winner, score = g.top(scores)
	case classify.ByVote:
		winner, score = g.top(g.sumsOfMostVoted(scores, len(c.Classes)))
	}
	column := g.constant(indices([]int{1}, 1))
	g.node(labelPort, "Gather", []string{g.constant(classes), g.op("Squeeze", winner, column)})
	g.node(scorePort, "Squeeze", []string{score, column})
	return g.encoded.
		bytes(graphInput, encodePort(featuresPort, typeDouble, width)).
		bytes(graphOutput, encodePort(labelPort, classes.kind)).
		bytes(graphOutput, encodePort(scorePort, typeDouble))
}

func (g *graph) fresh(stem string) string {
	g.values++
	return stem + "_" + strconv.Itoa(g.values)
}

func (g *graph) constant(t tensor) string {
	name := g.fresh("constant")
	g.encoded = g.encoded.bytes(graphInitializer, t.encode(name))
	return name
}

func (g *graph) scalar(value float64) string { return g.constant(doubles([]float64{value})) }

func (g *graph) node(result, op string, inputs []string, attributes ...attribute) string {
	g.encoded = g.encoded.bytes(graphNode, encodeNode(op, inputs, result, attributes))
	return result
}

func (g *graph) op(op string, inputs ...string) string { return g.node(g.fresh(op), op, inputs) }

func (g *graph) opWith(a attribute, op string, inputs ...string) string {
	return g.node(g.fresh(op), op, inputs, a)
}

func (g *graph) cast(value string, to elementType) string {
	return g.opWith(attribute{"to", int64(to)}, "Cast", value)
}

func (g *graph) notNegative(value string) string { return g.op("GreaterOrEqual", value, g.scalar(0)) }

// addFactors splits the products by degree, since each degree needs the one before.
func (g *graph) addFactors(products []dataset.Product, width int) {
	for known := width; len(products) > 0; {
		var terms, features []int
		for ; len(products) > 0 && products[0].Term < known; products = products[1:] {
			terms, features = append(terms, products[0].Term), append(features, products[0].Feature)
		}
		known += len(terms)
		g.factors = append(g.factors, [2]string{g.constant(indices(terms, len(terms))), g.constant(indices(features, len(terms)))})
	}
}

// phi returns φ of the input, with fill in place of values that are not finite.
func (g *graph) phi(fill []float64) string {
	terms := featuresPort
	if len(fill) > 0 {
		finite := g.op("Less", g.op("Abs", terms), g.scalar(math.Inf(1)))
		terms = g.op("Where", finite, terms, g.constant(doubles(fill, len(fill))))
	}
	for _, factor := range g.factors {
		products := g.op("Mul", g.opWith(alongRow, "Gather", terms, factor[0]), g.opWith(alongRow, "Gather", terms, factor[1]))
		terms = g.opWith(alongRow, "Concat", terms, products)
	}
	return terms
}

// scores returns a column for each model. Neighbours with the same fill share a product of matrices.
func (g *graph) scores(models []*model.Model) string {
	var blocks []string
	for len(models) > 0 {
		size := 1
		for size < len(models) && slices.Equal(models[size].Fill, models[0].Fill) {
			size++
		}
		terms := len(models[0].W)
		weights, biases := make([]float64, terms*size), make([]float64, size)
		for k, m := range models[:size] {
			biases[k] = m.Predicting().Bias
			for j, weight := range m.Predicting().W {
				weights[j*size+k] = weight
			}
		}
		product := g.op("MatMul", g.phi(models[0].Fill), g.constant(doubles(weights, terms, size)))
		blocks, models = append(blocks, g.op("Add", product, g.constant(doubles(biases, size)))), models[size:]
	}
	if len(blocks) == 1 {
		return blocks[0]
	}
	return g.opWith(alongRow, "Concat", blocks...)
}

// top returns the place of each row's first greatest value, and that value.
func (g *graph) top(values string) (place, value string) {
	place = g.opWith(alongRow, "ArgMax", values)
	return place, g.opWith(alongRow, "GatherElements", values, place)
}

// sumsOfMostVoted returns each class's summed score if no class has more votes, and otherwise -Inf.
func (g *graph) sumsOfMostVoted(scores string, classes int) string {
	var pairs []int
	var signs []float64
	asNegative := make([]float64, classes)
	for class := range classes {
		asNegative[class] = float64(classes - 1 - class)
		for other := range classes {
			if other != class {
				pair, sign := classify.Pair(class, other)
				pairs, signs = append(pairs, pair), append(signs, sign)
			}
		}
	}
	pairsOf, signOf := g.constant(indices(pairs, classes, classes-1)), g.constant(doubles(signs, classes, classes-1))
	lastAxis := g.constant(indices([]int{2}, 1))
	signedSum := func(byPair string) string {
		return g.opWith(attribute{"keepdims", 0}, "ReduceSum", g.op("Mul", g.opWith(alongRow, "Gather", byPair, pairsOf), signOf), lastAxis)
	}
	// A class starts with the votes of the pairs in which it is negative, and loses those that go positive.
	votes := g.op("Add", signedSum(g.cast(g.notNegative(scores), typeDouble)), g.constant(doubles(asNegative, classes)))
	_, most := g.top(votes)
	return g.op("Where", g.op("GreaterOrEqual", votes, most), signedSum(scores), g.scalar(math.Inf(-1)))
}
