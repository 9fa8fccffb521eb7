package audittest

import "context"

// Polled is a context that calls OnPoll whenever its Err is read. With it a test measures the work
// between two checks for cancellation, which is the most that can follow a cancellation.
type Polled struct {
	context.Context
	OnPoll func()
}

// Err implements context.Context.
func (p Polled) Err() error {
	p.OnPoll()
	return p.Context.Err()
}
