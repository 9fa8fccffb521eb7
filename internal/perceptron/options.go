// Package perceptron holds the learning rules. It does no I/O.
package perceptron

// Rule says what a run that did not converge publishes.
type Rule string

// The rules.
const (
	Averaged Rule = "averaged" // the mean of the weights after every row
	Pocket   Rule = "pocket"   // the weights with the fewest errors at the end of an epoch
	Classic  Rule = "classic"  // the last weights
)

// Order is the order in which an epoch takes the rows.
type Order string

// The orders.
const (
	Shuffle Order = "shuffle" // blocks of rows, in a new order each epoch
	Cyclic  Order = "cyclic"  // as given
	Random  Order = "random"  // drawn with replacement
)

// Stop says why training ended.
type Stop string

// The reasons to stop.
const (
	Converged Stop = "converged"
	Capped    Stop = "capped"
	Stalled   Stop = "stalled"
)

// Options are the settings that every model of a run shares.
type Options struct {
	Rule     Rule  `json:"rule"`
	Order    Order `json:"order"`
	Epochs   int   `json:"epochs"`
	Patience int   `json:"patience,omitempty"` // 0 is off
}
