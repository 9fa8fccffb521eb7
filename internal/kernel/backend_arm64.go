package kernel

import (
	"unsafe"

	"plabatch/internal/dataset"
)

// Every arm64 processor that Go supports has NEON.
func assemblyKernels() []Name { return []Name{NEON} }

func backendFor(name Name, elementSize int) backend {
	switch {
	case name == NEON && elementSize == 4:
		return backend{32, sequentialNEONF32, nil, tiledNEONF32, accumulateNEONF32, marginsNEONF32, &sparseF32}
	case name == NEON && elementSize == 8:
		return backend{32, sequentialNEONF64, nil, tiledNEONF64, accumulateNEONF64, marginsNEONF64, &sparseF64}
	}
	return backend{}
}

var (
	sparseF32 = sparseRoutines{scoreSparseNEONF32, updateSparseNEONF32, accumulateSparseNEONF32}
	sparseF64 = sparseRoutines{scoreSparseNEONF64, updateSparseNEONF64, accumulateSparseNEONF64}
)

func sequentialNEONF32(s *state)
func tiledNEONF32(learners []*state, from int) int
func accumulateNEONF32(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsNEONF32(s *state, into unsafe.Pointer)
func scoreSparseNEONF32(row *sparseRow, w unsafe.Pointer, spacing int, scores unsafe.Pointer)
func updateSparseNEONF32(row *sparseRow, w unsafe.Pointer, spacing int, steps unsafe.Pointer)
func accumulateSparseNEONF32(row *sparseRow, sum unsafe.Pointer, spacing int, factors unsafe.Pointer)

func sequentialNEONF64(s *state)
func tiledNEONF64(learners []*state, from int) int
func accumulateNEONF64(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsNEONF64(s *state, into unsafe.Pointer)
func scoreSparseNEONF64(row *sparseRow, w unsafe.Pointer, spacing int, scores unsafe.Pointer)
func updateSparseNEONF64(row *sparseRow, w unsafe.Pointer, spacing int, steps unsafe.Pointer)
func accumulateSparseNEONF64(row *sparseRow, sum unsafe.Pointer, spacing int, factors unsafe.Pointer)
