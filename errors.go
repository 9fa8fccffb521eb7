package plabatch

import "plabatch/internal/diagnose/finding"

// Error is an error that has a [Code]; errors.As finds it. Errors of the context, of readers and of writers are returned as they are.
type Error = finding.Error

// Code is a kind of [Error]. Test for one with errors.Is, since messages may be reworded.
type Code = finding.Code

// The codes.
const (
	ErrInvalidOptions = finding.InvalidOptions // the options are wrong, or do not suit the models or the rows
	ErrBadColumn      = finding.BadColumn      // a column is absent or ambiguous, or its type does not suit its role
	ErrBadValue       = finding.BadValue       // a value cannot be used in its column's role
	ErrMissingValue   = finding.MissingValue   // a feature is null, NaN or infinite where that is not allowed
	ErrBadLabel       = finding.BadLabel       // a label's classes look like a mistake, or are not those expected
	ErrNoRows         = finding.NoRows         // no row is left to work on
	ErrBadModels      = finding.BadModels      // the models file is damaged, incomplete or not one at all
	ErrNewerFormat    = finding.NewerFormat    // the models file is from a later release
	ErrPastLimit      = finding.PastLimit      // the input is past a documented limit
	ErrFailedModel    = finding.FailedModel    // a model overflowed; the Summary names it
)
