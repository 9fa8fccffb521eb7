// Package short cuts long tests under -short, which CI uses with the race detector and under emulation.
// Only tests import it.
package short

import "testing"

// Rounds returns a number of rounds, or a tenth of it under -short.
func Rounds(full int) int { return Cut(full, (full+9)/10) }

// Cut returns full, or cut under -short.
func Cut[T any](full, cut T) T {
	if testing.Short() {
		return cut
	}
	return full
}
