// Command amd64 writes the AVX2 and AVX-512 forms of linalg's routines, whose plain Go forms define their rounding.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// vectorBytes is the size of a register. A row of a tile or of a sparse table fills two.
const vectorBytes = 32

// target is an element type.
type target struct{ avx.Float }

var single, double = target{avx.Float{Element: 4}}, target{avx.Float{Element: 8}}

func main() {
	for _, t := range []target{single, double} {
		t.tile()
		t.tallTile()
		t.combine()
		t.dots()
		t.centredDot()
		t.alternate()
	}
	rotate()
	sparseSum()
	prefetch()
	build.Generate()
}

// addProduct adds a·b to sum. Only float32 may fuse the two.
func (t target) addProduct(a, b, sum operand.Op) {
	if t == single {
		t.MulAdd(a, b, sum)
		return
	}
	t.Mul(a, b, reg.Y15)
	t.Add(reg.Y15, sum, sum)
}

// repeat emits a loop that runs count times, and at least once.
func repeat(label string, count reg.Register, body func()) {
	build.Label(label)
	body()
	build.DECQ(count)
	build.JNZ(operand.LabelRef(label))
}

// whileBelow emits a loop whose body moves position on.
func whileBelow(label string, position, end reg.Register, body func()) {
	build.JMP(operand.LabelRef(label + "Left"))
	build.Label(label)
	body()
	build.Label(label + "Left")
	build.CMPQ(position, end)
	build.JB(operand.LabelRef(label))
}
