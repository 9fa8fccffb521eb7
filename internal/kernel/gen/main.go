// Command gen writes the kernels' assembly for x86: each routine for AVX2 and AVX-512, float32 and float64.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/pass"
)

func main() {
	// The routines reach the fields of kernel.state by the offsets that the compiler writes there.
	pass.Compile = pass.Concat(pass.Compile, pass.Func(func(f *ir.File) error {
		f.Includes = append(f.Includes, "go_asm.h")
		return nil
	}))
	for _, element := range []int{4, 8} {
		signs := signBits(element)
		for _, vector := range []int{32, 64} {
			t := &target{vector: vector, element: element, signs: signs}
			t.sequential()
			t.interleaved()
			t.tiled()
			t.accumulate()
			t.writeMargins()
		}
		// Sparse rows wait on memory, so AVX-512 would gain nothing.
		t := &target{vector: 32, element: element}
		t.scoreSparse()
		t.addSparse("updateSparse", "w", "steps", element)
		t.addSparse("accumulateSparse", "sum", "factors", 8)
	}
	build.Generate()
}

// begin starts a routine. Its Go declaration is in backend_amd64.go.
func (t *target) begin(name, signature string) {
	isa := map[int]string{32: "AVX2", 64: "AVX512"}[t.vector]
	build.TEXT(fmt.Sprintf("%s%sF%d", name, isa, 8*t.element), build.NOSPLIT, signature)
}

// finish returns to Go, whose scalar code is slow while the vector registers' upper halves are dirty.
func finish() {
	build.VZEROUPPER()
	build.RET()
}
