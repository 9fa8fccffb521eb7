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

func assemblyFor(name Name, elementSize int) *routines {
	switch {
	case name == AVX512 && elementSize == 4:
		return &routines{64, aloneAVX512F32, steadyAVX512F32, mixedAVX512F32, togetherAVX512F32, applyAVX512F32, accumulateAVX512F32}
	case name == AVX512 && elementSize == 8:
		return &routines{64, aloneAVX512F64, steadyAVX512F64, mixedAVX512F64, togetherAVX512F64, applyAVX512F64, accumulateAVX512F64}
	case name == AVX2 && elementSize == 4:
		return &routines{32, aloneAVX2F32, steadyAVX2F32, mixedAVX2F32, togetherAVX2F32, applyAVX2F32, accumulateAVX2F32}
	case name == AVX2 && elementSize == 8:
		return &routines{32, aloneAVX2F64, steadyAVX2F64, mixedAVX2F64, togetherAVX2F64, applyAVX2F64, accumulateAVX2F64}
	}
	return nil
}

func rulerFor(elementSize int) *rulerRoutines {
	switch {
	case !hasAVX2:
		return nil
	case elementSize == 4:
		return &rulerF32
	}
	return &rulerF64
}

var (
	rulerF32 = rulerRoutines{longestAVX2F32, surveyAVX2F32}
	rulerF64 = rulerRoutines{longestAVX2F64, surveyAVX2F64}
)

var panelAssembly = panelRoutines{multiplyRows, rehearse, logScript}

func multiplyRows(s *stage, cells *float32, windows int)
func rehearse(s *stage, cells *float32, windows int, into *scene)
func logScript(s *state, script *uint32, from, stop int)

func longestAVX2F32(s *state)
func longestAVX2F64(s *state)
func surveyAVX2F32(s *state, squares, margins unsafe.Pointer)
func surveyAVX2F64(s *state, squares, margins unsafe.Pointer)

func aloneAVX512F32(s *state)
func steadyAVX512F32(s *state)
func mixedAVX512F32(lanes []*state) int
func togetherAVX512F32(lanes []*state, from int) int
func applyAVX512F32(s *state, from int)
func accumulateAVX512F32(s *state, sum *float64, examples *dataset.Example, factors []float64)

func aloneAVX512F64(s *state)
func steadyAVX512F64(s *state)
func mixedAVX512F64(lanes []*state) int
func togetherAVX512F64(lanes []*state, from int) int
func applyAVX512F64(s *state, from int)
func accumulateAVX512F64(s *state, sum *float64, examples *dataset.Example, factors []float64)

func aloneAVX2F32(s *state)
func steadyAVX2F32(s *state)
func mixedAVX2F32(lanes []*state) int
func togetherAVX2F32(lanes []*state, from int) int
func applyAVX2F32(s *state, from int)
func accumulateAVX2F32(s *state, sum *float64, examples *dataset.Example, factors []float64)

func aloneAVX2F64(s *state)
func steadyAVX2F64(s *state)
func mixedAVX2F64(lanes []*state) int
func togetherAVX2F64(lanes []*state, from int) int
func applyAVX2F64(s *state, from int)
func accumulateAVX2F64(s *state, sum *float64, examples *dataset.Example, factors []float64)
