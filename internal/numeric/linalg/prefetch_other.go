//go:build !amd64

package linalg

// Prefetch does nothing on this architecture.
func Prefetch([]float64, []uint32) {}
