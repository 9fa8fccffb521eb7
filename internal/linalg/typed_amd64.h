// The routines that exist for both float32 and float64. routines_amd64.s includes this file once
// for each, with the macros that it uses.

// The tile is six rows of two vectors, in Y0 to Y11.
TEXT TILE(SB), NOSPLIT, $0-64
	MOVQ c+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), BX
	MOVQ cStride+24(FP), R8
	MOVQ aRowStride+32(FP), R9
	MOVQ aColumnStride+40(FP), R10
	MOVQ bStride+48(FP), R11
	MOVQ depth+56(FP), CX
	LEAQ (SI)(R9*2), DX
	ADDQ R9, DX // the fourth row of a
	MOVQ DI, AX
	EACH_ROW(LOAD_ROW)
	PCALIGN $32

term:
	VMOVUPS (BX), Y12
	VMOVUPS 32(BX), Y13
	ADD_TO_ROW((SI), Y0, Y1)
	ADD_TO_ROW((SI)(R9*1), Y2, Y3)
	ADD_TO_ROW((SI)(R9*2), Y4, Y5)
	ADD_TO_ROW((DX), Y6, Y7)
	ADD_TO_ROW((DX)(R9*1), Y8, Y9)
	ADD_TO_ROW((DX)(R9*2), Y10, Y11)
	ADDQ R10, SI
	ADDQ R10, DX
	ADDQ R11, BX
	DECQ CX
	JNZ  term

	MOVQ DI, AX
	EACH_ROW(STORE_ROW)
	VZEROUPPER
	RET

// It takes two vectors of c at a time through all the terms.
TEXT COMBINE(SB), NOSPLIT, $0-56
	MOVQ c+0(FP), AX
	MOVQ b+16(FP), DI
	MOVQ width+24(FP), DX
	MOVQ aStride+32(FP), R10
	MOVQ bStride+40(FP), R11
	MOVQ $64, R8
	ADDQ AX, DX
	JMP  more

columns:
	MOVQ    a+8(FP), SI
	MOVQ    depth+48(FP), CX
	MOVQ    DI, BX
	VMOVUPS (AX), Y0
	VMOVUPS 32(AX), Y1

term:
	BROADCAST (SI), Y14
	MULADD((BX), Y14, Y0)
	MULADD(32(BX), Y14, Y1)
	ADDQ R10, SI
	ADDQ R11, BX
	DECQ CX
	JNZ  term

	STORE_ROW(Y0, Y1)
	ADDQ R8, DI

more:
	CMPQ AX, DX
	JB   columns
	VZEROUPPER
	RET

TEXT CENTRED_DOT(SB), NOSPLIT, $0-40
	MOVQ   x+0(FP), SI
	MOVQ   mean+8(FP), BX
	MOVQ   w+16(FP), DI
	MOVQ   n+24(FP), CX
	XORL   AX, AX
	VXORPS X0, X0, X0
	VXORPS X1, X1, X1
	MOVQ   CX, DX
	ANDQ   $-8, DX
	JZ     reduce

eight:
	PREFETCHT0 2048(SI)(AX*SIZE)
	WIDEN      (SI)(AX*SIZE), Y2
	WIDEN      (4*SIZE)(SI)(AX*SIZE), Y3
	VSUBPD     (BX)(AX*8), Y2, Y2
	VSUBPD     32(BX)(AX*8), Y3, Y3
	UNFUSED((DI)(AX*8), Y2, Y0)
	UNFUSED(32(DI)(AX*8), Y3, Y1)
	ADDQ       $8, AX
	CMPQ       AX, DX
	JB         eight

reduce:
	SUM_EIGHT
	JMP more

one:
	WIDEN_ONE((SI)(AX*SIZE), X2)
	VSUBSD (BX)(AX*8), X2, X2
	VMULSD (DI)(AX*8), X2, X2
	VADDSD X2, X0, X0
	INCQ   AX

more:
	CMPQ   AX, CX
	JB     one
	VMOVSD X0, ret+32(FP)
	VZEROUPPER
	RET

#undef TILE
#undef COMBINE
#undef CENTRED_DOT
#undef SIZE
#undef BROADCAST
#undef MULADD
#undef WIDEN
#undef WIDEN_ONE
