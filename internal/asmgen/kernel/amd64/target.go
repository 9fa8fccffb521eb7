package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// window is how many rows are scored at once.
const window = 4

// cacheLine is the size in bytes to which inner loops are aligned.
const cacheLine = 64

// target is an element type and an instruction set.
type target struct {
	avx.Float
	vector int         // the size of a register in bytes
	signs  operand.Mem // a window of sign bits
	labels int
}

// The general registers that keep one role.
var (
	learner  = reg.RDI // the current *state
	examples = reg.RBX
	at       = reg.RAX // an index into examples
	weights  = reg.RSI
	column   = reg.RCX // a byte offset that counts up to 0, which is a row's last vector
	updated  = reg.RDX // the row of the pending update
	rows     = [window]reg.GPPhysical{reg.R8, reg.R9, reg.R10, reg.R11}
)

func signBits(element int) operand.Mem {
	signs := build.GLOBL(fmt.Sprintf("signs%d", 8*element), build.RODATA|build.NOPTR)
	for i := range window {
		if element == 4 {
			build.DATA(4*i, operand.U32(1<<31))
		} else {
			build.DATA(8*i, operand.U64(1<<63))
		}
	}
	return signs
}

// field is a field of the current learner's state.
func field(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: "state_" + name}, Base: learner}
}

// prefetching is a field of the current learner's prefetch.
func prefetching(name string) operand.Mem { return field("prefetch+prefetch_" + name) }

// exampleAt is examples[at+k].
func exampleAt(k int) operand.Mem {
	return operand.Mem{Base: examples, Index: at, Scale: 4, Disp: 4 * k}
}

// cells is the vector at the current column of a row or of weights.
func cells(base reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: column, Scale: 1}
}

// full is register n at the target's width.
func (t *target) full(n int) reg.Register { return avx.Vector(n, t.vector) }

// quad is register n at the width of a window of scores.
func (t *target) quad(n int) reg.Register { return avx.Vector(n, window*t.Element) }

func (t *target) newLabel(purpose string) operand.LabelRef {
	t.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", purpose, t.labels))
}

func setLabel(label operand.LabelRef) { build.Label(string(label)) }

// eachVector emits body for every vector of a row. The last one may run past the row's end.
func (t *target) eachVector(body func(last bool)) {
	loop, tail := t.newLabel("vector"), t.newLabel("tail")
	build.MOVQ(field("first"), column)
	build.TESTQ(column, column)
	build.JZ(tail)
	setLabel(loop)
	body(false)
	build.ADDQ(operand.Imm(uint64(t.vector)), column)
	build.JNZ(loop)
	setLabel(tail)
	body(true)
}

// locate turns an example into the address of its row's last vector.
func locate(example operand.Op, row reg.GPPhysical) {
	build.MOVL(example, row.As32())
	build.ANDL(operand.U32(1<<31-1), row.As32())
	build.IMULQ(field("stride"), row)
	build.ADDQ(field("x"), row)
}
