package finding

import (
	"cmp"
	"errors"
	"fmt"
)

// Code names a kind of error or finding. Messages may be reworded, but codes do not change.
// A Code is an error, so that errors.Is can test for it.
type Code string

func (c Code) Error() string { return string(c) }

// The codes of errors.
const (
	InvalidOptions Code = "invalid-options" // the flags are wrong, or do not suit the models or the input
	BadColumn      Code = "bad-column"      // a column is absent or ambiguous, or its type does not suit its role
	BadValue       Code = "bad-value"       // a value cannot be used in its column's role
	MissingValue   Code = "missing-value"   // a feature is null, NaN or infinite where that is not allowed
	BadLabel       Code = "bad-label"       // a label's classes look like a mistake, or are not those expected
	NoRows         Code = "no-rows"         // no row is left to work on
	BadFile        Code = "bad-file"        // a file or table is damaged, or uses a feature that is not supported
	BadModels      Code = "bad-models"      // a models file is damaged, incomplete or not one at all
	NewerFormat    Code = "newer-format"    // a models file is from a later release
	Mismatch       Code = "mismatch"        // models files or models and data do not belong together
	PastLimit      Code = "past-limit"      // the input is past a documented limit
	FailedModel    Code = "failed-model"    // a model has no weights
	Rejected       Code = "rejected"        // a gate or an audit failed
)

// The codes of findings.
const (
	Leak       Code = "leak"
	AtBaseline Code = "baseline"
	LostClass  Code = "lost-class"
	ThinMargin Code = "thin-margin"
	Stale      Code = "stale"

	NotSeparable    Code = "not-separable"
	MinAccuracy     Code = "min-accuracy"
	MaxRegression   Code = "max-regression"
	FeaturesChanged Code = "features-changed"
	LabelChanged    Code = "label-changed"
	DataChanged     Code = "data-changed"
	FalseClaim      Code = "false-claim"
)

// Error is an error with a code.
type Error struct {
	Code Code
	Err  error
}

// Errorf is fmt.Errorf with a code. A wrapped error that has a code keeps it, since that is the more specific.
func (c Code) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{cmp.Or(CodeOf(err), c), err}
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns the code and the cause.
func (e *Error) Unwrap() []error { return []error{e.Code, e.Err} }

// CodeOf returns the code of an error, or "" if it has none, as one from the operating system does not.
func CodeOf(err error) Code {
	code, _ := errors.AsType[Code](err)
	return code
}
