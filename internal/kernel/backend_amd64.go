package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/dataset"
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

func assemblyKernels() []Name {
	if !hasAVX2 {
		return nil
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		return []Name{AVX512, AVX2}
	}
	return []Name{AVX2}
}

func backendFor(name Name, elementSize int) backend {
	switch {
	case name == AVX512 && elementSize == 4:
		return backend{64, sequentialAVX512F32, interleavedAVX512F32, tiledAVX512F32, accumulateAVX512F32, marginsAVX512F32, &sparseF32}
	case name == AVX512 && elementSize == 8:
		return backend{64, sequentialAVX512F64, interleavedAVX512F64, tiledAVX512F64, accumulateAVX512F64, marginsAVX512F64, &sparseF64}
	case name == AVX2 && elementSize == 4:
		return backend{32, sequentialAVX2F32, interleavedAVX2F32, tiledAVX2F32, accumulateAVX2F32, marginsAVX2F32, &sparseF32}
	case name == AVX2 && elementSize == 8:
		return backend{32, sequentialAVX2F64, interleavedAVX2F64, tiledAVX2F64, accumulateAVX2F64, marginsAVX2F64, &sparseF64}
	}
	return backend{}
}

var (
	sparseF32 = sparseRoutines{scoreSparseAVX2F32, updateSparseAVX2F32, accumulateSparseAVX2F32}
	sparseF64 = sparseRoutines{scoreSparseAVX2F64, updateSparseAVX2F64, accumulateSparseAVX2F64}
)

func scoreSparseAVX2F32(row *sparseRow, w unsafe.Pointer, spacing int, scores unsafe.Pointer)
func updateSparseAVX2F32(row *sparseRow, w unsafe.Pointer, spacing int, steps unsafe.Pointer)
func accumulateSparseAVX2F32(row *sparseRow, sum unsafe.Pointer, spacing int, factors unsafe.Pointer)

func scoreSparseAVX2F64(row *sparseRow, w unsafe.Pointer, spacing int, scores unsafe.Pointer)
func updateSparseAVX2F64(row *sparseRow, w unsafe.Pointer, spacing int, steps unsafe.Pointer)
func accumulateSparseAVX2F64(row *sparseRow, sum unsafe.Pointer, spacing int, factors unsafe.Pointer)

func sequentialAVX512F32(s *state)
func interleavedAVX512F32(learners []*state) int
func tiledAVX512F32(learners []*state, from int) int
func accumulateAVX512F32(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsAVX512F32(s *state, into unsafe.Pointer)

func sequentialAVX512F64(s *state)
func interleavedAVX512F64(learners []*state) int
func tiledAVX512F64(learners []*state, from int) int
func accumulateAVX512F64(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsAVX512F64(s *state, into unsafe.Pointer)

func sequentialAVX2F32(s *state)
func interleavedAVX2F32(learners []*state) int
func tiledAVX2F32(learners []*state, from int) int
func accumulateAVX2F32(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsAVX2F32(s *state, into unsafe.Pointer)

func sequentialAVX2F64(s *state)
func interleavedAVX2F64(learners []*state) int
func tiledAVX2F64(learners []*state, from int) int
func accumulateAVX2F64(s *state, sum *float64, examples *dataset.Example, factors []float64)
func marginsAVX2F64(s *state, into unsafe.Pointer)
