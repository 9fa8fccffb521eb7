// Package perceptron holds the learning rules. It does no I/O.
package perceptron

// Rule says which weights to keep if training does not converge.
type Rule string

// The rules.
const (
	Averaged Rule = "averaged" // the mean of the weights after every row but the first few
	Pocket   Rule = "pocket"   // the weights at the end of an epoch with the minimum weighted error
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
	Stalled   Stop = "stalled"   // Patience ran out
	Plateaued Stop = "plateaued" // see EarlyStop
)

// Options are the settings that every model of a run shares.
type Options struct {
	Rule     Rule  `json:"rule"`
	Order    Order `json:"order"`
	Epochs   int   `json:"epochs"`
	Patience int   `json:"patience,omitempty"` // 0 is off
	// EarlyStop gives large data only the epochs that help. Epochs is still the limit.
	EarlyStop bool `json:"early_stop,omitempty"`
}
