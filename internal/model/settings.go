package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/feature"
	"plabatch/internal/perceptron"
)

// The settings that are a choice among names.
type (
	// Multiclass says how more than two classes become models.
	Multiclass string
	// Missing says how null, NaN and infinite features are handled.
	Missing string
	// ClassWeight says how updates are scaled by class.
	ClassWeight string
	// Init says which weights training starts from.
	Init string
	// Scale says how features are scaled for training.
	Scale string
	// Prove says how much effort the solver spends on a verdict.
	Prove string
)

// Their values.
const (
	AutoMulticlass Multiclass = "auto"
	OneVsRest      Multiclass = "ovr"
	OneVsOne       Multiclass = "ovo"

	MissingError Missing = "error"
	MissingDrop  Missing = "drop"
	MissingMean  Missing = "mean"
	MissingFlag  Missing = "flag"

	Unweighted ClassWeight = "none"
	Balanced   ClassWeight = "balanced"

	InitZero   Init = "zero"
	InitRandom Init = "random"

	ScaleStandard Scale = "standard"
	ScaleNone     Scale = "none"

	ProveAuto Prove = "auto"
	ProveFull Prove = "full"
	ProveOff  Prove = "off"
)

// Fills reports whether missing values are imputed with means.
func (m Missing) Fills() bool { return m == MissingMean || m == MissingFlag }

// Settings are the flags of train that can change a model.
type Settings struct {
	perceptron.Options
	PerFile     bool          `json:"per_file,omitempty"`
	Positive    *string       `json:"positive,omitempty"`
	Multiclass  Multiclass    `json:"multiclass"`
	Missing     Missing       `json:"missing"`
	ClassWeight ClassWeight   `json:"class_weight"`
	Init        Init          `json:"init"`
	WarmStart   bool          `json:"warm_start,omitempty"`
	Seeds       []int64       `json:"seeds"`
	Etas        []float64     `json:"etas"`
	Margins     []float64     `json:"margins"`
	Scale       Scale         `json:"scale"`
	Basis       feature.Basis `json:"basis"`
	Units       int           `json:"units,omitempty"`
	Holdout     float64       `json:"holdout,omitempty"`
	Prove       Prove         `json:"prove"`
	MaxMargin   bool          `json:"max_margin,omitempty"`
	Folds       int           `json:"folds,omitempty"`
	Threshold   Threshold     `json:"threshold,omitempty"`
	Fallback    int           `json:"fallback,omitempty"`
	// Predictor lets predict use averaged weights where a separator would overfit.
	Predictor bool `json:"predictor,omitempty"`
}

// DefaultSettings returns the defaults of a --rule. Classic and pocket follow the textbook, so only averaged is tuned
// for accuracy.
func DefaultSettings(rule perceptron.Rule) Settings {
	s := Settings{
		Options:    perceptron.Options{Rule: rule, Order: perceptron.Shuffle, Epochs: 50},
		Multiclass: OneVsRest, Missing: MissingMean, ClassWeight: Unweighted, Init: InitZero,
		Seeds: []int64{0}, Etas: []float64{1}, Margins: []float64{0},
		Scale: ScaleStandard, Basis: feature.Linear, Prove: ProveAuto,
	}
	if rule == perceptron.Averaged {
		// More epochs overfit label noise, and a wider margin costs accuracy on large data.
		s.Epochs, s.Margins = 25, []float64{1}
		s.Multiclass, s.EarlyStop, s.Predictor = AutoMulticlass, true, true
	}
	return s
}

// FavoursRareClasses reports whether the flags give up accuracy for a rare class's sake.
func (s *Settings) FavoursRareClasses() bool {
	return s.ClassWeight == Balanced && s.Threshold == "" || s.Threshold != "" && s.Threshold != ForAccuracy
}

// Swept reports whether each task has several models.
func (s *Settings) Swept() bool { return len(s.Seeds)*len(s.Etas)*len(s.Margins) > 1 }

// Sweeps returns every combination of seed, eta and margin, in the order given.
func (s *Settings) Sweeps() []Sweep {
	var sweeps []Sweep
	for _, seed := range s.Seeds {
		for _, eta := range s.Etas {
			for _, margin := range s.Margins {
				sweeps = append(sweeps, Sweep{seed, eta, margin})
			}
		}
	}
	return sweeps
}

// Limits of the settings. Within them a step is a normal float32.
const (
	maxSweeps = 10_000
	maxFolds  = 100
	maxUnits  = 32_768
	minEta    = 1e-20
	maxEta    = 1e20
)

// Validate returns an error that names the first flag whose value is not allowed.
func (s *Settings) Validate() error {
	if float64(len(s.Seeds))*float64(len(s.Etas))*float64(len(s.Margins)) > maxSweeps {
		return fmt.Errorf("--seed, --eta and --margin make more than %d combinations", maxSweeps)
	}
	return cmp.Or(
		oneOf("rule", s.Rule, perceptron.Averaged, perceptron.Pocket, perceptron.Classic),
		oneOf("order", s.Order, perceptron.Shuffle, perceptron.Cyclic, perceptron.Random),
		oneOf("multiclass", s.Multiclass, AutoMulticlass, OneVsRest, OneVsOne),
		oneOf("missing", s.Missing, MissingError, MissingDrop, MissingMean, MissingFlag),
		oneOf("class-weight", s.ClassWeight, Balanced, Unweighted),
		oneOf("init", s.Init, InitZero, InitRandom),
		oneOf("scale", s.Scale, ScaleStandard, ScaleNone),
		oneOf("basis", s.Basis, feature.Linear, feature.Spline, feature.Poly2, feature.Poly3, feature.ReLU),
		require(s.Basis == feature.ReLU || s.Units == 0, "--units needs --basis relu"),
		require(s.Basis != feature.ReLU || s.Units >= 1 && s.Units <= maxUnits, fmt.Sprintf("--units must be from 1 to %d", maxUnits)),
		oneOf("prove", s.Prove, ProveAuto, ProveFull, ProveOff),
		require(s.Threshold.isValid(), "--threshold must be accuracy, balanced, f1, precision=P or recall=R, with P or R above 0 and at most 1"),
		require(s.Epochs >= 1, "--epochs must be at least 1"),
		require(s.Patience >= 0, "--patience cannot be negative"),
		require(s.Holdout >= 0 && s.Holdout < 1, "--holdout must be at least 0 and less than 1"),
		require(s.Folds == 0 || s.Folds >= 2 && s.Folds <= maxFolds, fmt.Sprintf("--folds must be from 2 to %d", maxFolds)),
		require(s.Fallback >= 0, "--fallback cannot be negative"),
		distinctWithin("seed", s.Seeds, math.MinInt64, math.MaxInt64),
		distinctWithin("eta", s.Etas, minEta, maxEta),
		distinctWithin("margin", s.Margins, 0, maxEta),
	)
}

func require(ok bool, message string) error {
	if ok {
		return nil
	}
	return errors.New(message)
}

func oneOf[T ~string](flag string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("--%s is %q, but must be one of %s", flag, value, allowed)
}

func distinctWithin[T int64 | float64](flag string, values []T, lo, hi T) error {
	seen := map[T]bool{}
	for _, value := range values {
		if inRange := value >= lo && value <= hi; !inRange {
			return fmt.Errorf("--%s is %v, but must be from %v to %v", flag, value, lo, hi)
		}
		if seen[value] {
			return fmt.Errorf("--%s has %v twice", flag, value)
		}
		seen[value] = true
	}
	return require(len(values) > 0, "--"+flag+" needs a value")
}
