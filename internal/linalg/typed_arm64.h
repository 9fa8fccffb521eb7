// The routines that exist for both float32 and float64. routines_arm64.s includes this file once
// for each, with the macros that it uses.

// The tile is six rows of four vectors, in V0 to V23. R1 and R9 to R13 run along the rows of a.
TEXT TILE(SB), NOSPLIT, $0-64
	MOVD c+0(FP), R0
	MOVD a+8(FP), R1
	MOVD b+16(FP), R2
	MOVD cStride+24(FP), R3
	MOVD aRowStride+32(FP), R4
	MOVD aColumnStride+40(FP), R5
	MOVD bStride+48(FP), R6
	MOVD depth+56(FP), R7
	ADD  R4, R1, R9
	ADD  R4, R9, R10
	ADD  R4, R10, R11
	ADD  R4, R11, R12
	ADD  R4, R12, R13
	EACH_ROW(LOAD_FOUR)

term:
	LOAD_FOUR(R2, R6, V24, V25, V26, V27)
	BROADCAST(R1, R5)
	ADD_FOUR(28, 0, 1, 2, 3)
	BROADCAST(R9, R5)
	ADD_FOUR(28, 4, 5, 6, 7)
	BROADCAST(R10, R5)
	ADD_FOUR(28, 8, 9, 10, 11)
	BROADCAST(R11, R5)
	ADD_FOUR(28, 12, 13, 14, 15)
	BROADCAST(R12, R5)
	ADD_FOUR(28, 16, 17, 18, 19)
	BROADCAST(R13, R5)
	ADD_FOUR(28, 20, 21, 22, 23)
	SUB  $1, R7
	CBNZ R7, term

	EACH_ROW(STORE_FOUR)
	RET

// It takes four vectors of c at a time through all the terms.
TEXT COMBINE(SB), NOSPLIT, $0-56
	MOVD c+0(FP), R0
	MOVD b+16(FP), R8
	MOVD width+24(FP), R3
	MOVD aStride+32(FP), R5
	MOVD bStride+40(FP), R6
	MOVD $64, R4
	ADD  R0, R3
	B    more

columns:
	MOVD a+8(FP), R1
	MOVD depth+48(FP), R7
	MOVD R8, R2
	VLD1 (R0), [V0.B16, V1.B16, V2.B16, V3.B16]

term:
	LOAD_FOUR(R2, R6, V24, V25, V26, V27)
	BROADCAST(R1, R5)
	ADD_FOUR(28, 0, 1, 2, 3)
	SUB  $1, R7
	CBNZ R7, term

	STORE_FOUR(R0, R4, V0, V1, V2, V3)
	ADD R4, R8

more:
	CMP R3, R0
	BLO columns
	RET

// In float64, V0 to V3 are dotGo's eight partial sums.
TEXT DOT(SB), NOSPLIT, $0-32
	MOVD a+0(FP), R0
	MOVD b+8(FP), R1
	MOVD width+16(FP), R2
	MOVD $64, R4
	LSR  $6, R2, R3
	ADD  R0, R2
	ZERO_FOUR
	CBZ  R3, reduce

vectors:
	LOAD_FOUR(R0, R4, V4, V5, V6, V7)
	LOAD_FOUR(R1, R4, V24, V25, V26, V27)
	MULADD(4, 24, 0)
	MULADD(5, 25, 1)
	MULADD(6, 26, 2)
	MULADD(7, 27, 3)
	SUB  $1, R3
	CBNZ R3, vectors

reduce:
	FADD(2, 0, 0)
	FADD(3, 1, 1)
	FADD(1, 0, 0)
	SUM_ACROSS
	B more

one:
	ADD_ONE

more:
	CMP   R2, R0
	BLO   one
	WIDEN
	FMOVD F0, ret+24(FP)
	RET
