package onnx

import (
	"math"
	"strconv"
)

// alongRow makes an operator work within each row.
var alongRow = integer("axis", 1)

// graph builds a GraphProto. Its methods return the name of the value that they add.
type graph struct {
	encoded message
	values  int
	inputs  map[string]bool // named after users' columns, so fresh must avoid them
	// usesML says that a node is from mlDomain.
	usesML bool
}

func newGraph(name string) *graph {
	return &graph{encoded: message{}.text(graphName, name), inputs: map[string]bool{}}
}

// input declares an input. All must come before the first node.
func (g *graph) input(name string, kind elementType, sizes ...int) {
	g.inputs[name], g.encoded = true, g.encoded.bytes(graphInput, encodePort(name, kind, sizes...))
}

func (g *graph) output(name string, kind elementType, value string, sizes ...int) {
	g.encoded = g.encoded.bytes(graphNode, encodeNode("Identity", []string{value}, []string{name})).
		bytes(graphOutput, encodePort(name, kind, sizes...))
}

func (g *graph) fresh(stem string) string {
	for {
		g.values++
		if name := stem + "_" + strconv.Itoa(g.values); !g.inputs[name] {
			return name
		}
	}
}

func (g *graph) constant(t tensor) string {
	name := g.fresh("constant")
	g.encoded = g.encoded.bytes(graphInitializer, t.encode(name))
	return name
}

func (g *graph) scalar(value float64) string { return g.constant(doubles([]float64{value})) }

func (g *graph) vector(values []float64) string { return g.constant(doubles(values, len(values))) }

func (g *graph) integers(values ...int) string { return g.constant(indices(values, len(values))) }

func (g *graph) op(op string, inputs ...string) string { return g.opWith(nil, op, inputs...) }

// opWith is op with further fields of the node, such as attributes.
func (g *graph) opWith(fields message, op string, inputs ...string) string {
	result := g.fresh(op)
	g.encoded = g.encoded.bytes(graphNode, append(encodeNode(op, inputs, []string{result}), fields...))
	return result
}

func (g *graph) cast(value string, to elementType) string {
	return g.opWith(integer("to", int64(to)), "Cast", value)
}

func (g *graph) notNegative(value string) string { return g.op("GreaterOrEqual", value, g.scalar(0)) }

func (g *graph) isFinite(value string) string {
	return g.op("Less", g.op("Abs", value), g.scalar(math.Inf(1)))
}

// clip keeps values within ±limit.
func (g *graph) clip(value string, limit float64) string {
	return g.op("Min", g.op("Max", value, g.scalar(-limit)), g.scalar(limit))
}

// join puts matrices side by side.
func (g *graph) join(parts ...string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return g.opWith(alongRow, "Concat", parts...)
}

// columns returns a matrix's columns from..to. A negative index counts from the end.
func (g *graph) columns(matrix string, from, to int) string {
	return g.op("Slice", matrix, g.integers(from), g.integers(to), g.integers(1))
}

// sum adds up along an axis, which it removes.
func (g *graph) sum(value string, axis int) string {
	return g.opWith(integer("keepdims", 0), "ReduceSum", value, g.integers(axis))
}

// size returns the length of an axis, as a vector of one.
func (g *graph) size(value string, axis int) string {
	return g.op("Gather", g.op("Shape", value), g.integers(axis))
}

// repeated returns a matrix of one value, with as many rows as another.
func (g *graph) repeated(value, rowsOf string, columns int) string {
	return g.op("Expand", value, g.opWith(integer("axis", 0), "Concat", g.size(rowsOf, 0), g.integers(columns)))
}

// top returns the argmax and the maximum of each row.
func (g *graph) top(values string) (index, value string) {
	index = g.opWith(alongRow, "ArgMax", values)
	return index, g.opWith(alongRow, "GatherElements", values, index)
}

// sort sorts each row stably, and also returns the permutation.
func (g *graph) sort(matrix string) (sorted, order string) {
	// Pad with one row, since ONNX Runtime's TopK divides by zero on an empty batch.
	inputs := []string{g.op("Pad", matrix, g.integers(0, 0, 1, 0)), g.size(matrix, 1)}
	sorted, order = g.fresh("TopK"), g.fresh("TopK")
	g.encoded = g.encoded.bytes(graphNode, append(encodeNode("TopK", inputs, []string{sorted, order}), integer("largest", 0)...))
	rows := func(padded string) string { return g.op("Slice", padded, g.integers(0), g.integers(-1), g.integers(0)) }
	return rows(sorted), rows(order)
}
