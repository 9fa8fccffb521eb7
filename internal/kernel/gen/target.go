package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// window is how many rows are scored at once.
const window = 4

// target is an instruction set and an element type, both as sizes in bytes.
type target struct {
	vector, element int
	signs           operand.Mem // a window of sign bits
	labels          int
}

// The general registers that keep one role. Registers are chosen by hand: avo's allocator would
// quietly use those that only AVX-512 has.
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

// exampleAt is the example that comes k places after examples[at].
func exampleAt(k int) operand.Mem {
	return operand.Mem{Base: examples, Index: at, Scale: 4, Disp: 4 * k}
}

// cells is the vector at the current column of a row or of weights.
func cells(base reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: column, Scale: 1}
}

func vectorRegister(n, size int) reg.Register {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[size]
	return reg.Vector.Lookup(reg.Index(n), spec)
}

// full is register n at the target's width.
func (t *target) full(n int) reg.Register { return vectorRegister(n, t.vector) }

// quad is register n at the width of a window of scores.
func (t *target) quad(n int) reg.Register { return vectorRegister(n, window*t.element) }

func xmm(n int) reg.Register { return vectorRegister(n, 16) }
func ymm(n int) reg.Register { return vectorRegister(n, 32) }

func (t *target) newLabel(purpose string) operand.LabelRef {
	t.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", purpose, t.labels))
}

func place(label operand.LabelRef) { build.Label(string(label)) }

type instruction = func(...operand.Op) (*ir.Instruction, error)

// typed emits the float32 or the float64 form of an instruction.
func (t *target) typed(single, double instruction, operands ...operand.Op) {
	form := single
	if t.element == 8 {
		form = double
	}
	built, err := form(operands...)
	if err != nil {
		panic(fmt.Sprint(err, operands))
	}
	build.Instruction(built)
}

func (t *target) add(o ...operand.Op)       { t.typed(x86.VADDPS, x86.VADDPD, o...) }
func (t *target) mul(o ...operand.Op)       { t.typed(x86.VMULPS, x86.VMULPD, o...) }
func (t *target) mulAdd(o ...operand.Op)    { t.typed(x86.VFMADD231PS, x86.VFMADD231PD, o...) }
func (t *target) compare(o ...operand.Op)   { t.typed(x86.VCMPPS, x86.VCMPPD, o...) }
func (t *target) broadcast(o ...operand.Op) { t.typed(x86.VBROADCASTSS, x86.VBROADCASTSD, o...) }
func (t *target) moveOne(o ...operand.Op)   { t.typed(x86.VMOVSS, x86.VMOVSD, o...) }
func (t *target) addOne(o ...operand.Op)    { t.typed(x86.VADDSS, x86.VADDSD, o...) }

// zero clears the first registers.
func zero(registers int) {
	for n := range registers {
		build.VXORPS(xmm(n), xmm(n), xmm(n))
	}
}

// eachVector emits body for every vector of a row. The last one may run past the row's end.
func (t *target) eachVector(body func(last bool)) {
	loop, tail := t.newLabel("vector"), t.newLabel("tail")
	build.MOVQ(field("first"), column)
	build.TESTQ(column, column)
	build.JZ(tail)
	place(loop)
	body(false)
	build.ADDQ(operand.Imm(uint64(t.vector)), column)
	build.JNZ(loop)
	place(tail)
	body(true)
}

// locate turns an example into the address of its row's last vector.
func locate(example operand.Op, row reg.GPPhysical) {
	build.MOVL(example, row.As32())
	build.ANDL(operand.U32(1<<31-1), row.As32())
	build.IMULQ(field("stride"), row)
	build.ADDQ(field("x"), row)
}

// alignLoop starts the next instruction on a cache line.
func alignLoop() *ir.Instruction {
	return &ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(64)}}
}
