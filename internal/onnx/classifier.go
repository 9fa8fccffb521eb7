// Package onnx writes the classifiers of a models file for other runtimes.
package onnx

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
)

// Entry describes an exported classifier, in the index and in the file's own metadata.
type Entry struct {
	// Path is the graph that takes features, and ColumnsPath the one that takes raw columns, if those differ. Both are
	// relative to the folder.
	Path        string             `json:"path"`
	ColumnsPath string             `json:"columns_path,omitempty"`
	Classifier  string             `json:"classifier"`
	File        *string            `json:"file"`
	Key         map[string]*string `json:"key,omitempty"`
	// Fallback marks the classifier for the groups that have none of their own. It has no Key.
	Fallback bool              `json:"fallback,omitempty"`
	Label    string            `json:"label"`
	Decision classify.Decision `json:"decision"`
	// Classes are those that it can predict. With AgainstRest there is one, and the label is a
	// boolean, true for that class: ONNX has no null to give for the rest.
	Classes     []string `json:"classes"`
	AgainstRest bool     `json:"against_rest,omitempty"`
	// A stale classifier may have Features and Inputs of its own, in place of the index's.
	Stale    bool     `json:"stale,omitempty"`
	Features []string `json:"features,omitempty"`
	Inputs   []input  `json:"inputs,omitempty"`
}

func (e *Entry) paths() []string {
	if e.ColumnsPath == "" {
		return []string{e.Path}
	}
	return []string{e.Path, e.ColumnsPath}
}

func (e *encoder) describe(c *classify.Rule) Entry {
	e = e.generations[c.Generation]
	label := e.footer.Columns.Labels[c.Classifier.Label]
	entry := Entry{
		Path: fileName(c.Classifier.Name), Classifier: c.Classifier.Name, File: c.Classifier.File.OrNil(), Key: map[string]*string{}, Fallback: c.Classifier.Fallback,
		Label: label.Name, Decision: c.Decision, Stale: c.Classifier.Stale != nil,
	}
	if c.Generation > 0 {
		if entry.Inputs = e.inputs; e.sharesFeatures() {
			entry.Features = e.features
		}
	}
	if e.sources != nil {
		entry.ColumnsPath = strings.TrimSuffix(entry.Path, extension) + ".columns" + extension
	}
	if !c.Classifier.Fallback {
		for i, value := range c.Classifier.Key {
			entry.Key[e.footer.Columns.By[i].Name] = value.OrNil()
		}
	}
	for _, class := range predicted(e.footer, c) {
		if class == dataset.NoClass {
			entry.AgainstRest = true
		} else {
			entry.Classes = append(entry.Classes, label.Values[class])
		}
	}
	entry.Classes = slices.Compact(entry.Classes)
	return entry
}

// predicted returns the classes that a rule can predict. A label with one class has no rest, so its output keeps the
// label's type.
func predicted(footer *model.Footer, c *classify.Rule) []int {
	if len(footer.Columns.Labels[c.Classifier.Label].Values) == 1 && c.Models[0].Verdict == model.SingleClass && c.Models[0].Bias > 0 {
		return slices.Repeat([]int{0}, len(c.Classes))
	}
	return c.Classes
}

// Up to maxSharedSparse sparse features, every graph of a run takes them all. With more, each takes only those that it
// has weights for.
const maxSharedSparse = 4096

// encoder encodes the classifiers of one run.
type encoder struct {
	footer      *model.Footer
	labels      []arrow.Array // the classes of each label
	features    []string
	sources     []source   // nil if there is no graph for raw columns
	inputs      []input    // of all the sources
	generations []*encoder // itself, and one for each of the footer's Earlier
}

func newEncoder(footer *model.Footer) (*encoder, error) {
	e := &encoder{footer: footer, features: footer.Columns.FeatureNames(), sources: sourcesOf(&footer.Columns)}
	for _, s := range e.sources {
		e.inputs = append(e.inputs, s.inputs...)
	}
	for _, label := range footer.Columns.Labels {
		values, err := ingest.Values(label)
		if err != nil {
			return nil, err
		}
		e.labels = append(e.labels, values)
	}
	e.generations = []*encoder{e}
	for _, earlier := range footer.Earlier {
		other, err := newEncoder(earlier)
		if err != nil {
			return nil, err
		}
		e.generations = append(e.generations, other)
	}
	return e, nil
}

// sharesFeatures reports whether every graph takes all the run's features.
func (e *encoder) sharesFeatures() bool { return len(e.features)-e.footer.Width() <= maxSharedSparse }

// encode returns the content of each of an entry's paths.
func (e *encoder) encode(rule *classify.Rule, entry Entry) (files [][]byte, err error) {
	// Reindex a copy of the rule to the sparse features that its graphs take.
	c, dense := new(*rule), e.footer.Width()
	if c.Transform.Sparse = model.UsedSparse(c.Models); e.sharesFeatures() {
		c.Transform.Sparse = dataset.Indices[uint32](len(e.features) - dense)
	}
	c.Models = model.WithSparse(c.Models, c.Transform.Sparse)
	names := append([]string{}, e.features[:dense]...)
	for _, feature := range c.Transform.Sparse {
		names = append(names, e.features[dense+int(feature)])
	}
	classes := tensor{kind: typeBool, shape: []int{2}, raw: []byte{0, 1}}
	if !entry.AgainstRest {
		classes = classTensor(e.footer.Columns.Labels[c.Classifier.Label], e.labels[c.Classifier.Label], predicted(e.footer, c))
	}
	described, err := json.Marshal(entry)
	if err != nil {
		return nil, err
	}
	for _, path := range entry.paths() {
		g, key, listed := newGraph(c.Classifier.Name), "features", []byte(nil)
		if path == entry.Path {
			g.decide(c, classes, g.scoresOfFeatures(e.footer, c))
			listed, err = json.Marshal(names)
		} else {
			g.decide(c, classes, g.scoresOfColumns(e.footer, c, e.sources))
			key = "inputs"
			listed, err = json.Marshal(e.inputs)
		}
		if err != nil {
			return nil, err
		}
		encoded := encodeModel(path, g, [][2]string{{key, string(listed)}, {"classifier", string(described)}})
		if len(encoded) > math.MaxInt32 {
			return nil, finding.PastLimit.Errorf("%q is past ONNX's limit of 2 GiB: pick others with --model", c.Classifier.Name)
		}
		files = append(files, encoded)
	}
	return files, nil
}

var numberTypes = map[arrow.Type]elementType{
	arrow.INT8: typeInt8, arrow.INT16: typeInt16, arrow.INT32: typeInt32, arrow.INT64: typeInt64,
	arrow.UINT8: typeUint8, arrow.UINT16: typeUint16, arrow.UINT32: typeUint32, arrow.UINT64: typeUint64,
	arrow.FLOAT16: typeFloat16, arrow.FLOAT32: typeFloat, arrow.FLOAT64: typeDouble,
}

// classTensor returns some classes of a label in its own type, or as text if ONNX lacks that type.
func classTensor(label feature.Column, values arrow.Array, classes []int) tensor {
	t := tensor{shape: []int{len(classes)}}
	number, isNumber := numberTypes[values.DataType().ID()]
	booleans, isBoolean := values.(*array.Boolean)
	for _, class := range classes {
		switch {
		case isNumber:
			size := values.DataType().(arrow.FixedWidthDataType).Bytes()
			t.kind = number
			t.raw = append(t.raw, values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+class)*size:][:size]...)
		case isBoolean:
			t.kind, t.raw = typeBool, append(t.raw, byte(dataset.OneIf(booleans.Value(class))))
		default:
			t.kind, t.strings = typeString, append(t.strings, label.Values[class])
		}
	}
	return t
}
