// Package onnx writes the classifiers of a models file for other runtimes.
package onnx

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
)

// Entry describes an exported classifier, in the index and in the file's own metadata.
type Entry struct {
	Path       string             `json:"path"` // within the folder
	Classifier string             `json:"classifier"`
	File       *string            `json:"file"`
	Key        map[string]*string `json:"key,omitempty"`
	Label      string             `json:"label"`
	Decision   classify.Decision  `json:"decision"`
	// Classes are those that it can predict. With AgainstRest there is one, and the label is a
	// boolean, true for that class: ONNX has no null to give for the rest.
	Classes     []string `json:"classes"`
	AgainstRest bool     `json:"against_rest,omitempty"`
}

func describe(footer *model.Footer, c *classify.Classifier) Entry {
	label := footer.Columns.Labels[c.Label]
	e := Entry{
		Path: fileName(c.Name), Classifier: c.Name, File: c.File.OrNil(), Key: map[string]*string{},
		Label: label.Name, Decision: c.Decision,
	}
	for i, value := range c.Key {
		e.Key[footer.Columns.By[i].Name] = value.OrNil()
	}
	for _, class := range predicted(footer, c) {
		if class == dataset.NoClass {
			e.AgainstRest = true
		} else {
			e.Classes = append(e.Classes, label.Values[class])
		}
	}
	e.Classes = slices.Compact(e.Classes)
	return e
}

// predicted returns the classifier's Classes. The model of a label with one class has no rest to
// predict, so its label keeps its type.
func predicted(footer *model.Footer, c *classify.Classifier) []int {
	if len(footer.Columns.Labels[c.Label].Values) == 1 && c.Models[0].Verdict == model.SingleClass && c.Models[0].Bias > 0 {
		return slices.Repeat([]int{0}, len(c.Classes))
	}
	return c.Classes
}

// encoder encodes the classifiers of one run.
type encoder struct {
	footer   *model.Footer
	labels   []arrow.Array // the classes of each label
	features []byte        // their names, in JSON
}

func newEncoder(footer *model.Footer) (*encoder, error) {
	e := &encoder{footer: footer}
	for _, label := range footer.Columns.Labels {
		values, err := ingest.Values(label)
		if err != nil {
			return nil, err
		}
		e.labels = append(e.labels, values)
	}
	var err error
	e.features, err = json.Marshal(footer.Columns.FeatureNames())
	return e, err
}

func (e *encoder) encode(c *classify.Classifier, entry Entry) ([]byte, error) {
	described, err := json.Marshal(entry)
	if err != nil {
		return nil, err
	}
	classes := tensor{kind: typeBool, shape: []int{2}, raw: []byte{0, 1}}
	if !entry.AgainstRest {
		classes = classTensor(e.footer.Columns.Labels[c.Label], e.labels[c.Label], predicted(e.footer, c))
	}
	properties := [][2]string{{"features", string(e.features)}, {"classifier", string(described)}}
	encoded := encodeModel(entry.Path, encodeGraph(e.footer, c, classes), properties)
	if len(encoded) > math.MaxInt32 {
		return nil, fmt.Errorf("%q is past ONNX's limit of 2 GiB: pick others with --model", c.Name)
	}
	return encoded, nil
}

var numberTypes = map[arrow.Type]elementType{
	arrow.INT8: typeInt8, arrow.INT16: typeInt16, arrow.INT32: typeInt32, arrow.INT64: typeInt64,
	arrow.UINT8: typeUint8, arrow.UINT16: typeUint16, arrow.UINT32: typeUint32, arrow.UINT64: typeUint64,
	arrow.FLOAT16: typeFloat16, arrow.FLOAT32: typeFloat, arrow.FLOAT64: typeDouble,
}

// classTensor returns some classes of a label in its own type, or as text if ONNX lacks that type.
func classTensor(label dataset.Column, values arrow.Array, classes []int) tensor {
	t := tensor{shape: []int{len(classes)}}
	number, isNumber := numberTypes[values.DataType().ID()]
	booleans, isBoolean := values.(*array.Boolean)
	for _, class := range classes {
		switch {
		case isNumber:
			size := values.DataType().(arrow.FixedWidthDataType).Bytes()
			t.kind, t.raw = number, append(t.raw, values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+class)*size:][:size]...)
		case isBoolean && booleans.Value(class):
			t.kind, t.raw = typeBool, append(t.raw, 1)
		case isBoolean:
			t.kind, t.raw = typeBool, append(t.raw, 0)
		default:
			t.kind, t.strings = typeString, append(t.strings, label.Values[class])
		}
	}
	return t
}
