package linalg

// Prefetch starts to bring some rows of a table into the cache. Each is as wide as a tile.
//
//go:noescape
func Prefetch(table []float64, rows []uint32)
