// Package model holds classifiers and their models, and the settings and columns of the run that made them.
package model

import (
	"cmp"
	"math"

	"plabatch/internal/dataset"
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

// These are the messages of a model that is likely non-separable only by its training.
const (
	SolverSkipped = "the solver was not run, since it would exceed its budget"
	SolverTooWide = "the solver was not run, since there are too many features for it"
)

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

// Task is a binary classification problem. Its classes are indices into the label's values.
type Task struct {
	Positive int
	Negative int // dataset.Rest for one-vs-rest
}

// Compare orders the tasks of one label as a models file does.
func (t Task) Compare(other Task) int {
	return cmp.Or(t.Positive-other.Positive, t.Negative-other.Negative)
}

// Model is one plane of a Classifier, with the record of its training and its audit. A NaN or an empty optional string
// is null in the models file.
type Model struct {
	Name string
	Task
	Sweep
	Best bool

	// Plane has a weight for each of the footer's DenseTerms and of Sparse, in the input's units, or none if the
	// model failed.
	dataset.Plane
	// Sparse lists, in ascending order, the sparse features of the trailing weights. Index 0 is the run's first sparse
	// feature. It is nil if the run has none.
	Sparse []uint32
	// Predictor, if set, is what predict uses in place of Plane.
	Predictor *dataset.Plane
	// BiasShift is what was added to the bias that predict uses after training, for a rare class or for --threshold.
	BiasShift float64
	// Effects has, for each feature column from Footer.FirstEffect on, its effect on the scores that predict uses.
	Effects     []Effect
	Calibration *Calibration // nil without --folds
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
	// WitnessIndices has the witness rows' indices within their group. Unlike row numbers in the input, they stay valid
	// when other groups change.
	WitnessIndices []int64
	// SeparatingFeature names a feature that separates the classes alone, if there is one.
	SeparatingFeature string

	// Altered marks a row that was edited or damaged after it was written.
	Altered bool
}

const (
	// MaxModels limits the models of one run.
	MaxModels = 20_000_000
	// RecordBytes is the approximate size of a model in memory, without its slices.
	RecordBytes = 1024
)

// Predicting returns the plane that predict uses.
func (m *Model) Predicting() dataset.Plane {
	if m.Predictor != nil {
		return *m.Predictor
	}
	return m.Plane
}

// ShiftBias moves the boundary that predict uses, and leaves the audited one.
func (m *Model) ShiftBias(by float64) {
	plane := m.Predicting()
	if plane.Bias += by; !dataset.NotFinite(plane.Bias) {
		m.Predictor, m.BiasShift = &plane, m.BiasShift+by
	}
}

// Reusable reports whether a later run may keep the model if its fingerprint matches.
func (m *Model) Reusable() bool { return m.Verdict != Failed && !m.Altered }

// HasBoundary reports whether the model was trained to tell two classes apart.
func (m *Model) HasBoundary() bool { return m.Verdict != Failed && m.Verdict != SingleClass }

// Underdetermined reports a separable model with no more rows than parameters. Almost any labelling of so few rows is
// separable.
func (m *Model) Underdetermined() bool {
	return m.Verdict == Separable && m.Rows <= int64(max(m.Nonzero(), m.Predicting().Nonzero()))+1
}

// Fail marks the model as failed, and drops its weights.
func (m *Model) Fail(message string) {
	m.Verdict, m.Message = Failed, message
	m.Plane, m.Predictor, m.Sparse = dataset.Plane{Bias: math.NaN()}, nil, nil
	m.Loss, m.MinMargin, m.MarginBound = math.NaN(), math.NaN(), math.NaN()
}

// Calibration turns a model's score into a logit.
type Calibration struct{ Slope, Intercept float64 }

// Logit returns the logit of a score.
func (c Calibration) Logit(score float64) float64 { return float64(c.Slope*score) + c.Intercept }
