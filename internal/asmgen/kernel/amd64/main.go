// Command amd64 writes the kernels' assembly for x86: each routine for AVX2 and AVX-512, float32 and float64.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

func main() {
	// The routines reach the fields of kernel.state by the offsets that the compiler writes there.
	pass.Compile = pass.Concat(pass.Compile, pass.Func(func(f *ir.File) error {
		f.Includes = append(f.Includes, "go_asm.h")
		return nil
	}))
	for _, float := range avx.Floats {
		signs := signBits(float.Element)
		for _, vector := range []int{32, 64} {
			t := &target{vector: vector, Float: float, signs: signs}
			t.sequential()
			t.interleaved()
			t.tiled()
			t.accumulate()
			t.writeMargins()
		}
		// Sparse rows wait on memory, so AVX-512 would gain nothing.
		t := &target{vector: 32, Float: float}
		t.scoreSparse()
		t.addSparse("updateSparse", "w", "steps", float.Element)
		t.addSparse("accumulateSparse", "sum", "factors", 8)
	}
	build.Generate()
}

// begin starts a routine, as avx.Begin does. Its Go declaration is in backend_amd64.go.
func (t *target) begin(name, signature string, arguments ...reg.Register) {
	isa := map[int]string{32: "AVX2", 64: "AVX512"}[t.vector]
	avx.Begin(t.Name(name+isa), signature, arguments...)
}
