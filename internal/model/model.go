// Package model holds the record of a model, and the settings and columns of the run that made it.
package model

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/perceptron"
)

// Verdict is what the audit found.
type Verdict string

// The verdicts.
const (
	Separable          Verdict = "separable"
	NonSeparable       Verdict = "non-separable"
	LikelyNonSeparable Verdict = "likely-non-separable"
	SingleClass        Verdict = "single-class"
	Failed             Verdict = "failed"
)

// Verdicts lists every verdict.
var Verdicts = []Verdict{Separable, NonSeparable, LikelyNonSeparable, SingleClass, Failed}

// Source says where the published weights came from.
type Source string

// The sources.
const (
	FromLast    Source = "last"
	FromAverage Source = "averaged"
	FromPocket  Source = "pocket"
	FromSolver  Source = "solver"
)

// Sweep is one combination of the settings that may be given as lists.
type Sweep struct {
	Seed        int64
	Eta, Margin float64
}

// WitnessRow is one of the rows that together cannot be separated.
type WitnessRow struct {
	File string
	Row  int64
	ID   string // empty without --id
}

// Model is a row of the models file. A NaN or an empty optional string is null there.
type Model struct {
	Name string
	File dataset.Value // null unless --per-file
	Key  []dataset.Value
	// Fallback marks a model of all the groups together. Its Key is all null.
	Fallback bool
	Label    string
	Positive string
	Negative dataset.Value // null for one-vs-rest
	Sweep
	Best bool

	// Plane has a weight for each of the footer's DenseTerms and of Sparse, in the input's units, or none if the
	// model failed.
	dataset.Plane
	// Sparse lists, ascending, the sparse features that the last weights are for. They count from the
	// run's first sparse feature. It is nil if the run has none.
	Sparse []uint32
	// Predictor, if set, is what predict uses in place of Plane.
	Predictor   *dataset.Plane
	Calibration *Calibration      // nil without --folds
	Fill        []float64         // for each dense feature before φ; nil unless gaps are filled
	Standard    *feature.Standard // of the features that the units read; nil without --basis relu
	Fingerprint string

	Mistakes                 []int64 // for the epochs of perceptron.HistoryEpochs
	Rows, Positives, Dropped int64
	Epochs, Updates          int64
	Stop                     perceptron.Stop
	Source                   Source

	Verdict                      Verdict
	Errors                       int64
	Message                      string
	Loss, MinMargin, MarginBound float64
	Witness                      []WitnessRow
	HoldoutRows, HoldoutErrors   int64
	// WitnessIndices counts the witness rows from the start of their group, so that a rerun can find
	// them again when other groups' rows have moved them.
	WitnessIndices []int64
	// SeparatingFeature names a feature that separates the classes alone, if there is one.
	SeparatingFeature string

	// These are of the whole classifier, and only its Lead has them.
	Evaluation *Evaluation
	Profile    *Profile

	// Altered marks a row that was edited or damaged after it was written.
	Altered bool
}

// File is a models file in memory.
type File struct {
	*Footer
	Models []*Model
}

const (
	// MaxModels limits the models of one run.
	MaxModels = 20_000_000
	// RecordBytes is about what a model takes in memory besides its lists.
	RecordBytes = 1024
)

// Bytes returns about how much memory the model takes.
func (m *Model) Bytes() int64 {
	weights := len(m.W)
	if m.Predictor != nil {
		weights *= 2
	}
	if m.Standard != nil {
		weights += 2 * len(m.Standard.Mean)
	}
	return int64(RecordBytes + 8*(weights+len(m.Sparse)/2+len(m.Fill)+len(m.Mistakes)+8*len(m.Witness)))
}

// Predicting returns the plane that predict uses.
func (m *Model) Predicting() dataset.Plane {
	if m.Predictor != nil {
		return *m.Predictor
	}
	return m.Plane
}

// Reusable reports whether a later run may take the model over, given the same fingerprint.
func (m *Model) Reusable() bool { return m.Verdict != Failed && !m.Altered }

// HasBoundary reports whether the model was trained to tell two classes apart.
func (m *Model) HasBoundary() bool { return m.Verdict != Failed && m.Verdict != SingleClass }

// Underdetermined reports a separable verdict that means little: rows this few can almost always
// be separated, whatever their labels.
func (m *Model) Underdetermined() bool {
	return m.Verdict == Separable && m.Rows <= int64(max(m.Nonzero(), m.Predicting().Nonzero()))+1
}

// Fail gives the model the failed verdict, and takes away its weights.
func (m *Model) Fail(message string) {
	m.Verdict, m.Message = Failed, message
	m.Plane, m.Predictor, m.Sparse = dataset.Plane{Bias: math.NaN()}, nil, nil
	m.Loss, m.MinMargin, m.MarginBound = math.NaN(), math.NaN(), math.NaN()
}
