package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// The registers of the routines that run along two vectors.
var (
	x, y   = reg.RSI, reg.RDI
	length = reg.RCX
	index  = reg.RAX
	bound  = reg.RDX
)

// at is an array's element at the current index.
func (t target) at(array reg.Register) operand.Mem { return avx.Indexed(array, index, t.Element) }

// start clears the index and the given number of sums.
func start(sums int) {
	build.XORL(index.As32(), index.As32())
	avx.Zero(sums)
}

// eachBlock emits a loop over the whole blocks of the given length. If there is none, it goes to the label.
func eachBlock(elements int, ifNone operand.LabelRef, before, body func()) {
	build.MOVQ(length, bound)
	build.ANDQ(operand.I8(-elements), bound)
	build.JZ(ifNone)
	if before != nil {
		before()
	}
	build.Label("block")
	body()
	build.ADDQ(operand.U8(elements), index)
	build.CMPQ(index, bound)
	build.JB(operand.LabelRef("block"))
}

// eachRemaining emits a loop over the elements that the blocks have left.
func eachRemaining(body func()) {
	whileBelow("one", index, length, func() {
		body()
		build.INCQ(index)
	})
}

// dot64 sets X0 to the product of y and another vector, in the order of dotGo's eight partial sums.
// loadEight puts that vector's elements in Y2 and Y3, and loadOne in X2.
func dot64(loadEight, loadOne func()) {
	start(2)
	eachBlock(8, "reduce", nil, func() {
		loadEight()
		double.addProduct(double.at(y), reg.Y2, reg.Y0)
		double.addProduct(double.at(y).Offset(vectorBytes), reg.Y3, reg.Y1)
	})
	build.Label("reduce")
	build.VADDPD(reg.Y1, reg.Y0, reg.Y0)
	build.VEXTRACTF128(operand.Imm(1), reg.Y0, reg.X1)
	build.VADDPD(reg.X1, reg.X0, reg.X0)
	build.VUNPCKHPD(reg.X0, reg.X0, reg.X1)
	build.VADDSD(reg.X1, reg.X0, reg.X0)
	eachRemaining(func() {
		loadOne()
		build.VMULSD(double.at(y), reg.X2, reg.X2)
		build.VADDSD(reg.X2, reg.X0, reg.X0)
	})
}

// dot32 sets X0 to the product of x and y, as a float64. It takes four vectors at a time, then one, and
// then single elements.
func dot32() {
	addVector := func(n int) {
		build.VMOVUPS(single.at(x).Offset(n*vectorBytes), reg.Y4)
		single.addProduct(single.at(y).Offset(n*vectorBytes), reg.Y4, avx.YMM(n))
	}
	start(1)
	eachBlock(32, "vectorsLeft", func() {
		for n := 1; n < 4; n++ {
			avx.Clear(n)
		}
	}, func() {
		for n := range 4 {
			addVector(n)
		}
	})
	build.VADDPS(reg.Y1, reg.Y0, reg.Y0)
	build.VADDPS(reg.Y3, reg.Y2, reg.Y2)
	build.VADDPS(reg.Y2, reg.Y0, reg.Y0)
	build.JMP(operand.LabelRef("vectorsLeft"))

	build.Label("vector")
	addVector(0)
	build.MOVQ(bound, index)
	build.Label("vectorsLeft")
	build.LEAQ(avx.At(index).Offset(8), bound)
	build.CMPQ(bound, length)
	build.JBE(operand.LabelRef("vector"))

	build.VEXTRACTF128(operand.Imm(1), reg.Y0, reg.X1)
	build.VADDPS(reg.X1, reg.X0, reg.X0)
	build.VUNPCKHPD(reg.X0, reg.X0, reg.X1)
	build.VADDPS(reg.X1, reg.X0, reg.X0)
	build.VMOVSHDUP(reg.X0, reg.X1)
	build.VADDSS(reg.X1, reg.X0, reg.X0)
	eachRemaining(func() {
		build.VMOVSS(single.at(x), reg.X2)
		build.VFMADD231SS(single.at(y), reg.X2, reg.X0)
	})
	build.VCVTSS2SD(reg.X0, reg.X0, reg.X0)
}

func (t target) dots() {
	products, cells, rows, count := reg.R8, reg.RBX, reg.R9, reg.R10
	avx.Begin(t.Name("dots"), "func(products *float64, cells, w *byte, rows *uint32, count, width int)",
		products, cells, y, rows, count, length)
	repeat("row", count, func() {
		build.MOVL(avx.At(rows), x.As32())
		build.ANDL(operand.U32(1<<31-1), x.As32()) // an example's top bit is its class
		build.IMULQ(length, x)
		build.LEAQ(avx.Indexed(cells, x, t.Element), x)
		if t == single {
			dot32()
		} else {
			dot64(t.widenEight, t.widenOne)
		}
		build.VMOVSD(reg.X0, avx.At(products))
		build.ADDQ(operand.Imm(8), products)
		build.ADDQ(operand.Imm(4), rows)
	})
	avx.Finish()
}

// widenEight loads elements of x into Y2 and Y3, as float64.
func (t target) widenEight() {
	t.Widen(t.at(x), reg.Y2)
	t.Widen(t.at(x).Offset(4*t.Element), reg.Y3)
}

// widenOne loads an element of x into X2, as a float64.
func (t target) widenOne() {
	if t == single {
		build.VCVTSS2SD(t.at(x), reg.X1, reg.X2)
	} else {
		build.VMOVSD(t.at(x), reg.X2)
	}
}

func (t target) centredDot() {
	mean := reg.RBX
	avx.Begin(t.Name("centredDot"), "func(x, mean, w *byte, n int) float64", x, mean, y, length)
	dot64(func() {
		build.PREFETCHT0(t.at(x).Offset(2048))
		t.widenEight()
		build.VSUBPD(double.at(mean), reg.Y2, reg.Y2)
		build.VSUBPD(double.at(mean).Offset(vectorBytes), reg.Y3, reg.Y3)
	}, func() {
		t.widenOne()
		build.VSUBSD(double.at(mean), reg.X2, reg.X2)
	})
	build.VMOVSD(reg.X0, address(build.ReturnIndex(0)))
	avx.Finish()
}

func rotate() {
	avx.Begin(double.Name("rotate"), "func(a, b *byte, n int, cos, sin float64)", x, y, length)
	double.Broadcast(address(build.Param("cos")), reg.Y0)
	double.Broadcast(address(build.Param("sin")), reg.Y1)
	turn := func(register func(int) reg.Register, move, mul, add, sub func(...operand.Op)) {
		cos, sin, a, b, turned, product := register(0), register(1), register(2), register(3), register(4), register(5)
		move(double.at(x), a)
		move(double.at(y), b)
		mul(cos, a, turned)
		mul(sin, b, product)
		add(product, turned, turned)
		mul(cos, b, b)
		mul(sin, a, a)
		sub(a, b, b)
		move(turned, double.at(x))
		move(b, double.at(y))
	}
	start(0)
	eachBlock(4, "oneLeft", nil, func() { turn(avx.YMM, build.VMOVUPD, build.VMULPD, build.VADDPD, build.VSUBPD) })
	eachRemaining(func() { turn(avx.XMM, build.VMOVSD, build.VMULSD, build.VADDSD, build.VSUBSD) })
	avx.Finish()
}

// address is where an argument or a result lies. avo's own moves are SSE, which is slow among AVX.
func address(c gotypes.Component) operand.Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}
