package onnx

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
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

// value is a tensor. It has texts, or else cells, which hold integers and booleans too.
type value struct {
	shape []int
	cells []float64
	texts []string
}

func (v value) ints() (ints []int) {
	for _, cell := range v.cells {
		ints = append(ints, int(cell))
	}
	return ints
}

// at returns a cell, and broadcasts: it ignores leading axes that v lacks, and those of size 1.
func (v value) at(index []int) float64 { return v.cells[v.offset(index)] }

func (v value) offset(index []int) (offset int) {
	for axis, size := range v.shape {
		if place := index[len(index)-len(v.shape)+axis]; size > 1 {
			offset = offset*size + place
		}
	}
	return offset
}

// along returns the cells that differ from an index only on an axis.
func (v value) along(axis int, index []int) (cells []float64) {
	for i := range v.shape[axis] {
		cells = append(cells, v.at(with(index, axis, i)))
	}
	return cells
}

func with(values []int, at, value int) []int {
	return slices.Replace(slices.Clone(values), at, at+1, value)
}

// build returns the tensor whose cells a function gives.
func build(shape []int, cell func(index []int) float64) value {
	v := value{shape: shape}
	var walk func(index []int)
	walk = func(index []int) {
		if len(index) == len(shape) {
			v.cells = append(v.cells, cell(index))
			return
		}
		for i := range shape[len(index)] {
			walk(append(index, i))
		}
	}
	walk(nil)
	return v
}

func broadcast(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, size := range b {
		if at := len(a) - len(b) + i; shape[at] == 1 {
			shape[at] = size
		} else if size != 1 && size != shape[at] {
			panic(fmt.Sprint("cannot broadcast ", a, b))
		}
	}
	return shape
}

func parseTensor(f fields) value {
	v := value{shape: f.numbers[1]}
	switch raw, kind := f.blobs[9][0], f.numbers[2][0]; kind {
	case 7, 11:
		for word := range slices.Chunk(raw, 8) {
			bits := binary.LittleEndian.Uint64(word)
			v.cells = append(v.cells, choose(kind == 11, math.Float64frombits(bits), float64(int64(bits))))
		}
	default:
		for _, cell := range raw {
			v.cells = append(v.cells, float64(int8(cell)))
		}
	}
	return v
}

// evaluate runs a model by ONNX's definitions of its operators, and returns its outputs end to end.
// scripts/integration.sh checks the same against ONNX Runtime.
func evaluate(t *testing.T, encoded []byte, inputs map[string]value) (outputs []float64) {
	graph, values := parse(t, parse(t, encoded).blobs[7][0]), map[string]value{}
	set := func(name []byte, v value) {
		if _, twice := values[string(name)]; twice {
			t.Fatalf("two values are named %q", name)
		}
		values[string(name)] = v
	}
	for _, input := range graph.blobs[11] {
		name := parse(t, input).blobs[1][0]
		set(name, inputs[string(name)])
	}
	for _, initializer := range graph.blobs[5] {
		f := parse(t, initializer)
		set(f.blobs[8][0], parseTensor(f))
	}
	for _, encodedNode := range graph.blobs[1] {
		node, attributes := parse(t, encodedNode), map[string]fields{}
		var in []value
		for _, name := range node.blobs[1] {
			in = append(in, values[string(name)])
		}
		for _, encoded := range node.blobs[5] {
			attribute := parse(t, encoded)
			attributes[string(attribute.blobs[1][0])] = attribute
		}
		for i, result := range apply(t, string(node.blobs[4][0]), in, attributes) {
			set(node.blobs[2][i], result)
		}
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
	"Identity":       func(x []float64) float64 { return x[0] },
	"Cast":           func(x []float64) float64 { return x[0] },
	"Abs":            func(x []float64) float64 { return math.Abs(x[0]) },
	"Neg":            func(x []float64) float64 { return -x[0] },
	"Not":            func(x []float64) float64 { return 1 - x[0] },
	"Exp":            func(x []float64) float64 { return math.Exp(x[0]) },
	"Round":          func(x []float64) float64 { return math.RoundToEven(x[0]) },
	"Add":            func(x []float64) float64 { return x[0] + x[1] },
	"Sub":            func(x []float64) float64 { return x[0] - x[1] },
	"Mul":            func(x []float64) float64 { return x[0] * x[1] },
	"Div":            func(x []float64) float64 { return x[0] / x[1] },
	"Min":            slices.Min[[]float64],
	"Max":            slices.Max[[]float64],
	"Less":           func(x []float64) float64 { return choose(x[0] < x[1], 1, 0) },
	"Equal":          func(x []float64) float64 { return choose(x[0] == x[1], 1, 0) },
	"GreaterOrEqual": func(x []float64) float64 { return choose(x[0] >= x[1], 1, 0) },
	"Where":          func(x []float64) float64 { return choose(x[0] != 0, x[1], x[2]) },
}

func apply(t *testing.T, op string, in []value, attributes map[string]fields) []value {
	number := func(name string, otherwise int) int { return append(attributes[name].numbers[3], otherwise)[0] }
	x, axis := in[0], number("axis", 0)
	var out value
	switch op {
	case "Squeeze":
		out = value{shape: slices.Delete(slices.Clone(x.shape), in[1].ints()[0], in[1].ints()[0]+1), cells: x.cells}
	case "Unsqueeze":
		out = value{slices.Insert(slices.Clone(x.shape), in[1].ints()[0], 1), x.cells, x.texts}
	case "Shape":
		out = build([]int{len(x.shape)}, func(i []int) float64 { return float64(x.shape[i[0]]) })
	case "Expand":
		out = build(broadcast(x.shape, in[1].ints()), x.at)
	case "Slice":
		axis = in[3].ints()[0]
		from, to := in[1].ints()[0], min(in[2].ints()[0], x.shape[axis])
		if to < 0 {
			to += x.shape[axis]
		}
		out = build(with(x.shape, axis, to-from), func(i []int) float64 { return x.at(with(i, axis, from+i[axis])) })
	case "Pad": // after the last row only
		out = value{shape: with(x.shape, 0, x.shape[0]+in[1].ints()[2])}
		out.cells = append(slices.Clone(x.cells), make([]float64, in[1].ints()[2]*x.shape[1])...)
	case "Concat":
		size := 0
		for _, part := range in {
			size += part.shape[axis]
		}
		out = build(with(x.shape, axis, size), func(i []int) float64 {
			var cells []float64
			for _, part := range in {
				cells = append(cells, part.along(axis, i)...)
			}
			return cells[i[axis]]
		})
	case "Gather":
		end := axis + len(in[1].shape)
		out = build(slices.Concat(x.shape[:axis], in[1].shape, x.shape[axis+1:]), func(i []int) float64 {
			return x.at(slices.Concat(i[:axis], []int{int(in[1].at(i[:end]))}, i[end:]))
		})
	case "GatherElements":
		out = build(in[1].shape, func(i []int) float64 { return x.along(axis, i)[int(in[1].at(i))] })
	case "ScatterElements":
		out = build(x.shape, func(i []int) float64 {
			if from := slices.Index(in[1].along(axis, i), float64(i[axis])); from >= 0 {
				return in[2].along(axis, i)[from]
			}
			return x.at(i)
		})
	case "ArgMax":
		out = build(with(x.shape, axis, 1), func(i []int) float64 {
			return float64(slices.Index(x.along(axis, i), slices.Max(x.along(axis, i))))
		})
	case "ReduceSum":
		axis = in[1].ints()[0]
		if out = build(with(x.shape, axis, 1), func(i []int) float64 { return floats.Sum(x.along(axis, i)) }); number("keepdims", 1) == 0 {
			out.shape = slices.Delete(out.shape, axis, axis+1)
		}
	case "MatMul":
		out = build([]int{x.shape[0], in[1].shape[1]}, func(i []int) float64 { return floats.Dot(x.along(1, i), in[1].along(0, i)) })
	case "TopK":
		if x.shape[0] == 0 {
			t.Fatal("TopK of no rows crashes ONNX Runtime")
		}
		order := build(with(x.shape, 1, in[1].ints()[0]), func(i []int) float64 {
			row := x.along(1, i)
			indices := build([]int{len(row)}, func(j []int) float64 { return float64(j[0]) }).ints()
			slices.SortStableFunc(indices, func(a, b int) int { return cmp.Compare(row[a], row[b]) * (1 - 2*number("largest", 1)) })
			return float64(indices[i[1]])
		})
		return []value{build(order.shape, func(i []int) float64 { return x.along(1, i)[int(order.at(i))] }), order}
	case "LabelEncoder":
		out = build(x.shape, func(i []int) float64 {
			at := slices.IndexFunc(attributes["keys_int64s"].numbers[8], func(key int) bool { return float64(key) == x.at(i) })
			if x.texts != nil {
				at = slices.IndexFunc(attributes["keys_strings"].blobs[9], func(key []byte) bool { return string(key) == x.texts[x.offset(i)] })
			}
			if at < 0 {
				return float64(number("default_int64", -1))
			}
			return float64(attributes["values_int64s"].numbers[8][at])
		})
	default:
		if elementWise[op] == nil {
			t.Fatalf("unknown operator %s", op)
		}
		var shape []int
		for _, operand := range in {
			shape = broadcast(shape, operand.shape)
		}
		out = build(shape, func(i []int) float64 {
			var operands []float64
			for _, operand := range in {
				operands = append(operands, operand.at(i))
			}
			return elementWise[op](operands)
		})
	}
	return []value{out}
}
