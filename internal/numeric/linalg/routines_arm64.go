package linalg

import (
	"unsafe"

	"plabatch/internal/numeric/exact"
)

// Every arm64 processor that Go supports has NEON.
const useAssembly = true

func dot[T exact.Float](a, b []T) float64 {
	if sizeOf[T]() == 4 {
		return dotF32(address(a), address(b), 4*len(a))
	}
	return dotF64(address(a), address(b), 8*len(a))
}

//go:noescape
func dotF32(a, b unsafe.Pointer, width int) float64

//go:noescape
func dotF64(a, b unsafe.Pointer, width int) float64
