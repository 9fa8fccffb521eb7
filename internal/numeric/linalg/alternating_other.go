//go:build !amd64

package linalg

import "plabatch/internal/numeric/exact"

func alternate[T exact.Float](*[2]float64, []T, []float64) int { return 0 }
