package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// vectorLanes is kernel.vectorLanes: how many learners, with weights side by side, these routines take.
const vectorLanes = 8

// The registers of the routines for sparse rows.
var (
	sparseRow = reg.RDI
	spacing   = reg.RDX
	perLane   = reg.RBX // points to an element for each learner
)

func rowField(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: "sparseRow_" + name}, Base: sparseRow}
}

// vectors returns how many registers hold an element for each lane.
func (t *target) vectors() int { return vectorLanes * t.Element / t.vector }

func (t *target) beginSparse(name, weightsName, perLaneName string) {
	t.begin(name, "func(row, "+weightsName+" *byte, spacing int, "+perLaneName+" *byte)", sparseRow, weights, spacing, perLane)
}

// eachEntry emits body for each value of the row, with the address of that feature's lanes. The value
// fills scratchA, in elements of the type of sums, unless it is one.
func (t *target) eachEntry(sums *target, body func(lanes operand.Mem, isOne bool)) {
	values, columns, count := reg.R8, reg.R9, reg.R10
	value, done, ones := avx.XMM(scratchA), t.newLabel("done"), t.newLabel("ones")
	loop := func(length string, step func()) {
		next, end := t.newLabel("entry"), t.newLabel("end")
		build.MOVQ(rowField(length), count)
		build.XORL(at.As32(), at.As32())
		build.TESTQ(count, count)
		build.JZ(end)
		setLabel(next)
		step()
		build.INCQ(at)
		build.CMPQ(at, count)
		build.JLT(next)
		setLabel(end)
	}
	spread := func() {
		if sums.Element > t.Element {
			build.VCVTSS2SD(value, value, value)
		}
		sums.Broadcast(value, t.full(scratchA))
	}
	sparseLanes := func() operand.Mem {
		build.MOVL(operand.Mem{Base: columns, Index: at, Scale: 4}, column.As32())
		build.IMULQ(spacing, column)
		return cells(weights)
	}

	build.MOVQ(rowField("dense"), values)
	loop("width", func() {
		t.MoveOne(operand.Mem{Base: values, Index: at, Scale: uint8(t.Element)}, value)
		spread()
		body(operand.Mem{Base: weights}, false)
		build.ADDQ(spacing, weights)
	})
	build.MOVQ(rowField("columns"), columns)
	build.MOVQ(rowField("values"), values)
	build.TESTQ(values, values)
	build.JZ(ones)
	loop("count", func() {
		build.VMOVSD(operand.Mem{Base: values, Index: at, Scale: 8}, value)
		if t.Element == 4 {
			build.VCVTSD2SS(value, value, value)
		}
		spread()
		body(sparseLanes(), false)
	})
	build.JMP(done)
	setLabel(ones)
	loop("count", func() { body(sparseLanes(), true) })
	setLabel(done)
}

// scoreSparse emits the routine that scores a sparse row for each lane, without the bias.
func (t *target) scoreSparse() {
	t.beginSparse("scoreSparse", "w", "scores")
	// Each vector has two sums, which swap after every entry. That halves the wait for the additions.
	n := t.vectors()
	avx.Zero(2 * n)
	t.eachEntry(t, func(lanes operand.Mem, isOne bool) {
		for v := range n {
			sum, other, next := t.full(v), t.full(n+v), t.full(scratchB)
			if isOne {
				t.Add(lanes.Offset(v*t.vector), sum, next)
			} else {
				build.VMOVAPS(sum, next)
				t.MulAdd(lanes.Offset(v*t.vector), t.full(scratchA), next)
			}
			build.VMOVAPS(other, sum)
			build.VMOVAPS(next, other)
		}
	})
	for v := range n {
		t.Add(t.full(n+v), t.full(v), t.full(v))
		build.VMOVUPS(t.full(v), operand.Mem{Base: perLane, Disp: v * t.vector})
	}
	avx.Finish()
}

// addSparse emits a routine that adds each lane's factor times a sparse row to that lane's sums, unfused.
// The sums and the factors have elements of the given size.
func (t *target) addSparse(name, sumsName, factorsName string, element int) {
	t.beginSparse(name, sumsName, factorsName)
	sums := &target{vector: t.vector, Float: avx.Float{Element: element}}
	for v := range sums.vectors() {
		build.VMOVUPS(operand.Mem{Base: perLane, Disp: v * t.vector}, t.full(v))
	}
	t.eachEntry(sums, func(lanes operand.Mem, isOne bool) {
		for v := range sums.vectors() {
			term, total := t.full(v), t.full(scratchB)
			if !isOne {
				sums.Mul(t.full(scratchA), term, total)
				term = total
			}
			sums.Add(lanes.Offset(v*t.vector), term, total)
			build.VMOVUPS(total, lanes.Offset(v*t.vector))
		}
	})
	avx.Finish()
}
