//go:build !amd64

package linalg

import (
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

func dots[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	dotsGo(products, cells, w, rows)
}

func centredDot[T exact.Float](x []T, mean, w []float64) float64 { return centredDotGo(x, mean, w) }

func rotate(a, b []float64, cos, sin float64) { rotateGo(a, b, cos, sin) }

func alternateLeading[T exact.Float]([][2]float64, []T, []float64) (rows, columns int) { return 0, 0 }

// Prefetch does nothing on this architecture.
func Prefetch([]float64, []uint32) {}

// HasTallTiles says that MulAdd takes two tiles at once, in about the time of one.
const HasTallTiles = false

func tallTile[T exact.Float](_, _, _ []T, _, _, _, _, _ int) {}
