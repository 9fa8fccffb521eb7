// Package avx names x86 registers and instructions for the generators that use avo. It emits no loop, so
// that the audit's routines cannot share a fault with the trainer's.
//
// The generators choose registers by hand: avo's allocator would quietly use those that only AVX-512 has.
package avx

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// Begin starts a routine, and loads its first arguments into the registers that are not nil.
func Begin(name, signature string, arguments ...reg.Register) {
	build.TEXT(name, build.NOSPLIT, signature)
	for i, register := range arguments {
		if register != nil {
			build.Load(build.ParamIndex(i), register)
		}
	}
}

// Finish returns to Go, whose scalar code is slow while the vector registers' upper halves are dirty.
func Finish() {
	build.VZEROUPPER()
	build.RET()
}

// Align starts the next instruction on a multiple of the given bytes.
func Align(bytes uint8) {
	build.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(bytes)}})
}

// At is the memory at a pointer.
func At(pointer reg.Register) operand.Mem { return operand.Mem{Base: pointer} }

// Indexed is an element of an array whose elements have the given size.
func Indexed(array, index reg.Register, bytes int) operand.Mem {
	return operand.Mem{Base: array, Index: index, Scale: uint8(bytes)}
}

// Vector is register n at a width in bytes.
func Vector(n, bytes int) reg.Register {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[bytes]
	return reg.Vector.Lookup(reg.Index(n), spec)
}

// XMM is register n at 16 bytes.
func XMM(n int) reg.Register { return Vector(n, 16) }

// YMM is register n at 32 bytes.
func YMM(n int) reg.Register { return Vector(n, 32) }

// Clear sets register n to zero.
func Clear(n int) { build.VXORPS(XMM(n), XMM(n), XMM(n)) }

// Zero clears the first registers.
func Zero(registers int) {
	for n := range registers {
		Clear(n)
	}
}

// Float emits the instructions of an element type.
type Float struct {
	Element int // its size in bytes
}

// Floats are float32 and float64.
var Floats = []Float{{4}, {8}}

// Name adds the type's suffix to a routine's name.
func (f Float) Name(routine string) string { return fmt.Sprint(routine, "F", 8*f.Element) }

type instruction = func(...operand.Op) (*ir.Instruction, error)

// typed emits the float32 or the float64 form of an instruction.
func (f Float) typed(single, double instruction, operands ...operand.Op) {
	form := single
	if f.Element == 8 {
		form = double
	}
	built, err := form(operands...)
	if err != nil {
		panic(fmt.Sprint(err, operands))
	}
	build.Instruction(built)
}

// Add adds vectors.
func (f Float) Add(o ...operand.Op) { f.typed(x86.VADDPS, x86.VADDPD, o...) }

// Mul multiplies vectors.
func (f Float) Mul(o ...operand.Op) { f.typed(x86.VMULPS, x86.VMULPD, o...) }

// MulAdd adds a product of vectors to the last operand, and rounds once.
func (f Float) MulAdd(o ...operand.Op) { f.typed(x86.VFMADD231PS, x86.VFMADD231PD, o...) }

// Compare compares vectors.
func (f Float) Compare(o ...operand.Op) { f.typed(x86.VCMPPS, x86.VCMPPD, o...) }

// Broadcast fills a vector with one element.
func (f Float) Broadcast(o ...operand.Op) { f.typed(x86.VBROADCASTSS, x86.VBROADCASTSD, o...) }

// MoveOne moves one element.
func (f Float) MoveOne(o ...operand.Op) { f.typed(x86.VMOVSS, x86.VMOVSD, o...) }

// AddOne adds one element.
func (f Float) AddOne(o ...operand.Op) { f.typed(x86.VADDSS, x86.VADDSD, o...) }

// Widen loads a vector's worth of elements as float64.
func (f Float) Widen(o ...operand.Op) { f.typed(x86.VCVTPS2PD, x86.VMOVUPD, o...) }
