package onnx

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file encodes the few messages of onnx.proto that a classifier needs. The numbers are its
// field numbers and enumerations.

// message is an encoded protocol buffer. Its methods append a field.
type message []byte

func (m message) int(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// elementType is TensorProto.DataType.
type elementType int64

const (
	typeFloat   elementType = 1
	typeUint8   elementType = 2
	typeInt8    elementType = 3
	typeUint16  elementType = 4
	typeInt16   elementType = 5
	typeInt32   elementType = 6
	typeInt64   elementType = 7
	typeString  elementType = 8
	typeBool    elementType = 9
	typeFloat16 elementType = 10
	typeDouble  elementType = 11
	typeUint32  elementType = 12
	typeUint64  elementType = 13
)

// tensor is a constant: strings, or little-endian values of any other type.
type tensor struct {
	kind    elementType
	shape   []int
	raw     []byte
	strings []string
}

func doubles(values []float64, shape ...int) tensor {
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // it fails only for types without a fixed size
	return tensor{kind: typeDouble, shape: shape, raw: raw}
}

func indices(values []int, shape ...int) tensor {
	raw := make([]byte, 0, 8*len(values))
	for _, value := range values {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(value))
	}
	return tensor{kind: typeInt64, shape: shape, raw: raw}
}

// encode returns a TensorProto.
func (t tensor) encode(name string) (m message) {
	const dims, dataType, stringData, nameField, rawData = 1, 2, 6, 8, 9
	for _, size := range t.shape {
		m = m.int(dims, int64(size))
	}
	m = m.int(dataType, int64(t.kind)).text(nameField, name)
	if t.kind != typeString {
		return m.bytes(rawData, t.raw)
	}
	for _, text := range t.strings {
		m = m.text(stringData, text)
	}
	return m
}

// encodeNode returns a NodeProto, to which attributes and a domain can be appended.
func encodeNode(op string, inputs, results []string) (m message) {
	const input, output, opType = 1, 2, 4
	for _, operand := range inputs {
		m = m.text(input, operand)
	}
	for _, result := range results {
		m = m.text(output, result)
	}
	return m.text(opType, op)
}

func inDomain(domain string) message {
	const domainField = 7
	return message{}.text(domainField, domain)
}

// attribute returns the field of a node for an AttributeProto, given its type and the fields of its value.
func attribute(name string, kind int64, value message) message {
	const attributeField, nameField, typeField = 5, 1, 20
	return message{}.bytes(attributeField, value.text(nameField, name).int(typeField, kind))
}

func integer(name string, value int64) message {
	const field, kind = 3, 2
	return attribute(name, kind, message{}.int(field, value))
}

func integers(name string, values []int64) (m message) {
	const field, kind = 8, 7
	for _, value := range values {
		m = m.int(field, value)
	}
	return attribute(name, kind, m)
}

func texts(name string, values []string) (m message) {
	const field, kind = 9, 8
	for _, value := range values {
		m = m.text(field, value)
	}
	return attribute(name, kind, m)
}

// anySize is the size of an axis that the caller chooses.
const anySize = -1

// encodePort returns the ValueInfoProto of a tensor that has any number of rows, then the given sizes.
func encodePort(portName string, kind elementType, sizes ...int) message {
	const name, typeField, tensorType, elemType, shapeField, dim, dimValue, dimParam = 1, 2, 1, 1, 2, 1, 1, 2
	shape := message{}.bytes(dim, message{}.text(dimParam, "rows"))
	for _, size := range sizes {
		var stated message
		if size != anySize {
			stated = stated.int(dimValue, int64(size))
		}
		shape = shape.bytes(dim, stated)
	}
	described := message{}.int(elemType, int64(kind)).bytes(shapeField, shape)
	return message{}.text(name, portName).bytes(typeField, message{}.bytes(tensorType, described))
}

// The fields of GraphProto.
const graphNode, graphName, graphInitializer, graphInput, graphOutput = 1, 2, 5, 11, 12

// These opsets and IR version 7 are those of ONNX 1.8, old enough for any runtime in use.
const (
	irVersion, opsetVersion  = 7, 13
	mlDomain, mlOpsetVersion = "ai.onnx.ml", 2
)

// header returns the first fields of the ModelProto that is exported under a file name. They identify an exported file,
// and do not match a renamed copy.
func header(fileName string) message {
	const irField, producerName, docString = 1, 2, 6
	return message{}.int(irField, irVersion).text(producerName, "plabatch").text(docString, "exported as "+fileName)
}

// encodeModel returns a ModelProto.
func encodeModel(fileName string, g *graph, properties [][2]string) message {
	const graphField, opsetImport, metadataProps, domain, version, key, value = 7, 8, 14, 1, 2, 1, 2
	m := header(fileName).bytes(graphField, g.encoded).bytes(opsetImport, message{}.text(domain, "").int(version, opsetVersion))
	if g.usesML {
		m = m.bytes(opsetImport, message{}.text(domain, mlDomain).int(version, mlOpsetVersion))
	}
	for _, property := range properties {
		m = m.bytes(metadataProps, message{}.text(key, property[0]).text(value, property[1]))
	}
	return m
}
