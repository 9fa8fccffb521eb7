package onnx

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields is a decoded protocol buffer.
type fields struct {
	numbers map[protowire.Number][]int
	blobs   map[protowire.Number][][]byte
}

func parse(t *testing.T, encoded []byte) fields {
	f := fields{map[protowire.Number][]int{}, map[protowire.Number][][]byte{}}
	for len(encoded) > 0 {
		field, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			t.Fatal(protowire.ParseError(size))
		}
		value := encoded[protowire.SizeTag(field):size]
		if kind == protowire.VarintType {
			number, _ := protowire.ConsumeVarint(value)
			f.numbers[field] = append(f.numbers[field], int(number))
		} else {
			blob, _ := protowire.ConsumeBytes(value)
			f.blobs[field] = append(f.blobs[field], blob)
		}
		encoded = encoded[size:]
	}
	return f
}

// value is a tensor of any numeric type, flattened. Only its last size is kept.
type value struct {
	cells []float64
	last  int
}

func parseTensor(f fields) (v value) {
	if dims := f.numbers[1]; len(dims) > 0 {
		v.last = dims[len(dims)-1]
	}
	switch raw, kind := f.blobs[9][0], f.numbers[2][0]; kind {
	case 7, 11:
		for word := range slices.Chunk(raw, 8) {
			if bits := binary.LittleEndian.Uint64(word); kind == 11 {
				v.cells = append(v.cells, math.Float64frombits(bits))
			} else {
				v.cells = append(v.cells, float64(int64(bits)))
			}
		}
	default:
		for _, cell := range raw {
			v.cells = append(v.cells, float64(cell))
		}
	}
	return v
}

// evaluate runs a model on one row, by ONNX's definitions of its operators, and returns its outputs.
// scripts/integration.sh checks the same against ONNX Runtime.
func evaluate(t *testing.T, encoded []byte, row []float64) (outputs []float64) {
	graph := parse(t, parse(t, encoded).blobs[7][0])
	values := map[string]value{string(parse(t, graph.blobs[11][0]).blobs[1][0]): {row, len(row)}}
	for _, initializer := range graph.blobs[5] {
		f := parse(t, initializer)
		values[string(f.blobs[8][0])] = parseTensor(f)
	}
	for _, encodedNode := range graph.blobs[1] {
		node := parse(t, encodedNode)
		var in []value
		for _, name := range node.blobs[1] {
			in = append(in, values[string(name)])
		}
		values[string(node.blobs[2][0])] = apply(t, string(node.blobs[4][0]), in)
	}
	for _, output := range graph.blobs[12] {
		outputs = append(outputs, values[string(parse(t, output).blobs[1][0])].cells...)
	}
	return outputs
}

func choose(condition bool, yes, no float64) float64 {
	if condition {
		return yes
	}
	return no
}

var elementWise = map[string]func(x []float64) float64{
	"Abs":            func(x []float64) float64 { return math.Abs(x[0]) },
	"Add":            func(x []float64) float64 { return x[0] + x[1] },
	"Mul":            func(x []float64) float64 { return x[0] * x[1] },
	"Less":           func(x []float64) float64 { return choose(x[0] < x[1], 1, 0) },
	"GreaterOrEqual": func(x []float64) float64 { return choose(x[0] >= x[1], 1, 0) },
	"Where":          func(x []float64) float64 { return choose(x[0] != 0, x[1], x[2]) },
}

func apply(t *testing.T, op string, in []value) (out value) {
	switch op {
	case "Cast", "Squeeze":
		return in[0]
	case "Concat":
		for _, part := range in {
			out.cells = append(out.cells, part.cells...)
		}
	case "Gather", "GatherElements":
		for _, at := range in[1].cells {
			out.cells = append(out.cells, in[0].cells[int(at)])
		}
		out.last = in[1].last
	case "ArgMax":
		out.cells = []float64{float64(slices.Index(in[0].cells, slices.Max(in[0].cells)))}
	case "MatMul":
		out.cells = make([]float64, in[1].last)
		for at, weight := range in[1].cells {
			out.cells[at%in[1].last] += weight * in[0].cells[at/in[1].last]
		}
	case "ReduceSum":
		out.cells = make([]float64, len(in[0].cells)/in[0].last)
		for at, cell := range in[0].cells {
			out.cells[at/in[0].last] += cell
		}
	default:
		if elementWise[op] == nil {
			t.Fatalf("unknown operator %s", op)
		}
		for at := range in[0].cells {
			var operands []float64
			for _, operand := range in {
				operands = append(operands, operand.cells[at%len(operand.cells)])
			}
			out.cells = append(out.cells, elementWise[op](operands))
		}
		out.last = in[0].last
	}
	return out
}
