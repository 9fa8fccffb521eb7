package onnx

import (
	"math"

	"plabatch/internal/classify"
)

// The names of a graph's outputs.
const (
	labelPort         = "label"
	scorePort         = "score"
	probabilityPort   = "probability"
	probabilitiesPort = "probabilities"
)

// decide gives the graph its outputs, from a column of scores for each of the classifier's models.
// classes has a value for each of its Classes.
func (g *graph) decide(c *classify.Rule, classes tensor, scores string) {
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
	flat := func(column string) string { return g.op("Squeeze", column, g.integers(1)) }
	g.output(labelPort, classes.kind, g.op("Gather", g.constant(classes), flat(winner)))
	g.output(scorePort, typeDouble, flat(score))
	if c.Calibrations == nil {
		return
	}
	all, width := g.probabilities(c, scores), len(c.Classes)
	var shown string
	if c.Decision == classify.BySign {
		shown = g.columns(all, 1, 2)
	} else {
		shown = g.opWith(alongRow, "GatherElements", all, winner)
	}
	if c.AgainstRest() { // the rest is not a class
		all, width = shown, 1
	}
	g.output(probabilityPort, typeDouble, flat(shown))
	g.output(probabilitiesPort, typeDouble, all, width)
}

// byClass turns a value for each pair into, for each class, those of its pairs, signed in its favour.
func (g *graph) byClass(byPair string, classes int) string {
	var pairs []int
	var signs []float64
	for class := range classes {
		for other := range classes {
			if other != class {
				pair, sign := classify.Pair(class, other)
				pairs, signs = append(pairs, pair), append(signs, sign)
			}
		}
	}
	gathered := g.opWith(alongRow, "Gather", byPair, g.constant(indices(pairs, classes, classes-1)))
	return g.op("Mul", gathered, g.constant(doubles(signs, classes, classes-1)))
}

// sumsOfMostVoted returns each class's summed score if no class has more votes, and otherwise -Inf.
func (g *graph) sumsOfMostVoted(scores string, classes int) string {
	// A class starts with the votes of the pairs in which it is negative, and loses those that go positive.
	asNegative := make([]float64, classes)
	for class := range classes {
		asNegative[class] = float64(classes - 1 - class)
	}
	votes := g.op("Add", g.sum(g.byClass(g.cast(g.notNegative(scores), typeDouble), classes), 2), g.vector(asNegative))
	_, most := g.top(votes)
	return g.op("Where", g.op("GreaterOrEqual", votes, most), g.sum(g.byClass(scores, classes), 2), g.scalar(math.Inf(-1)))
}

// probabilities returns a column for each of the classifier's Classes, as predict computes them.
func (g *graph) probabilities(c *classify.Rule, scores string) string {
	var slopes, intercepts []float64
	for _, calibration := range c.Calibrations {
		slopes = append(slopes, calibration.Slope)
		intercepts = append(intercepts, calibration.Intercept)
	}
	logits := g.clip(g.op("Add", g.op("Mul", scores, g.vector(slopes)), g.vector(intercepts)), classify.MaxLogit)
	var shares string
	switch c.Decision {
	case classify.BySign:
		shares = g.op("Exp", g.op("Mul", logits, g.vector([]float64{0, 1})))
	case classify.ByTopScore:
		shares = g.op("Exp", logits)
	case classify.ByVote:
		against := g.sum(g.op("Exp", g.op("Neg", g.byClass(logits, len(c.Classes)))), 2)
		shares = g.op("Div", g.scalar(1), g.op("Add", against, g.scalar(1)))
	}
	return g.op("Div", shares, g.op("ReduceSum", shares, g.integers(1)))
}
