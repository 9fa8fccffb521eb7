// Command arm64 writes the kernels' assembly for NEON, in float32 and float64. The routines do what those of
// the same names do on x86, which ../amd64 describes.
package main

import (
	"fmt"

	"plabatch/internal/asmgen/neon"
)

const (
	// window is how many rows are scored at once.
	window = 4
	// vectorBytes is how much of a row is taken at a time, in a pair of registers.
	vectorBytes = 32
)

func main() {
	neon.Generate([]string{"textflag.h", "go_asm.h"}, func(assembler *neon.Assembler) {
		t := &target{Assembler: assembler}
		t.sequential()
		t.tiled()
		t.accumulate()
		t.writeMargins()
		t.scoreSparse()
		t.addSparse("updateSparse", "w", "steps", t.Element)
		t.addSparse("accumulateSparse", "sum", "factors", 8)
	})
}

// target is an element type, and where its assembly goes.
type target struct {
	*neon.Assembler
	labels int
}

// withElement returns a target that emits instructions for another element type.
func (t *target) withElement(element int) *target { return &target{Assembler: t.WithElement(element)} }

func (t *target) newLabel(purpose string) string {
	t.labels++
	return fmt.Sprintf("%s%d", purpose, t.labels)
}

// widen converts the low or the high half of a vector of float32 to float64.
func (t *target) widen(from, half, into int) {
	t.Emit("WORD $%#08x // VFCVTL%s V%d.S%d, V%d.D2", 0x0e617800|half<<30|from<<5|into, "2"[:half], from, 2<<half, into)
}

func (t *target) bitwise(name string, a, b, into int) {
	t.Emit("%s V%d.B16, V%d.B16, V%d.B16", name, b, a, into)
}

// load fills a pair of registers from an address.
func (t *target) load(address string, pair int) {
	t.Emit("FLDPQ %s, (F%d, F%d)", address, pair, pair+1)
}

func (t *target) store(pair int, address string) {
	t.Emit("FSTPQ (F%d, F%d), %s", pair, pair+1, address)
}

// loadNext fills a pair of registers from a pointer, and moves that on. On Neoverse V2 and N2 this is
// quicker than FLDPQ.P.
func (t *target) loadNext(pointer string, pair int) {
	t.Emit("VLD1.P %d(%s), [%s, %s]", vectorBytes, pointer, t.V(pair), t.V(pair+1))
}

func (t *target) storeNext(pair int, pointer string) {
	t.Emit("VST1.P [%s, %s], %d(%s)", t.V(pair), t.V(pair+1), vectorBytes, pointer)
}
