#include "textflag.h"

// Go's assembler lacks these vector instructions: d = n op m, on the registers of those numbers. DOUBLE is
// 1 for float64 and 0 for float32.
#define ENCODE(opcode, m, n, d) WORD $(opcode | DOUBLE<<22 | m<<16 | n<<5 | d)
#define FADD(m, n, d) ENCODE(0x4e20d400, m, n, d)
#define FADDP(m, n, d) ENCODE(0x6e20d400, m, n, d)
#define FMUL(m, n, d) ENCODE(0x6e20dc00, m, n, d)
#define FMLA(m, n, d) ENCODE(0x4e20cc00, m, n, d)

// ADD_FOUR adds V24 to V27, each times the register m, to four sums.
#define ADD_FOUR(m, a, b, c, d) MULADD(m, 24, a); MULADD(m, 25, b); MULADD(m, 26, c); MULADD(m, 27, d)

#define LOAD_FOUR(pointer, step, a, b, c, d) VLD1.P (pointer)(step), [a.B16, b.B16, c.B16, d.B16]
#define STORE_FOUR(pointer, step, a, b, c, d) VST1.P [a.B16, b.B16, c.B16, d.B16], (pointer)(step)

#define EACH_ROW(MOVE) \
	MOVD R0, R8; \
	MOVE(R8, R3, V0, V1, V2, V3); \
	MOVE(R8, R3, V4, V5, V6, V7); \
	MOVE(R8, R3, V8, V9, V10, V11); \
	MOVE(R8, R3, V12, V13, V14, V15); \
	MOVE(R8, R3, V16, V17, V18, V19); \
	MOVE(R8, R3, V20, V21, V22, V23)

#define ZERO_FOUR VMOVI $0, V0.B16; VMOVI $0, V1.B16; VMOVI $0, V2.B16; VMOVI $0, V3.B16

#define TILE ·tileF32
#define COMBINE ·combineF32
#define DOT ·dotF32
#define DOUBLE 0
#define MULADD(m, n, d) FMLA(m, n, d)
#define BROADCAST(pointer, step) VLD1R.P (pointer)(step), [V28.S4]
#define SUM_ACROSS FADDP(0, 0, 0); FADDP(0, 0, 0)
#define ADD_ONE FMOVS.P 4(R0), F1; FMOVS.P 4(R1), F2; FMULS F1, F2; FADDS F2, F0
#define WIDEN FCVTSD F0, F0
#include "typed_arm64.h"

// A sum's 16 lanes are in V0 to V3.
TEXT ·sparseSumF32(SB), NOSPLIT, $0-48
	MOVD sum+0(FP), R0
	MOVD table+8(FP), R1
	MOVD columns+16(FP), R2
	MOVD values+24(FP), R3
	MOVD count+32(FP), R4
	MOVD valueStride+40(FP), R5
	ZERO_FOUR

entry:
	MOVWU.P 4(R2), R6
	ADD     R6<<6, R1, R6
	VLD1    (R6), [V24.S4, V25.S4, V26.S4, V27.S4]
	FMOVD   (R3), F28
	ADD     R5, R3
	FCVTDS  F28, F28
	VDUP    V28.S[0], V28.S4
	ADD_FOUR(28, 0, 1, 2, 3)
	SUB     $1, R4
	CBNZ    R4, entry

	VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R0)
	RET

#undef TILE
#undef COMBINE
#undef DOT
#undef DOUBLE
#undef MULADD
#undef BROADCAST
#undef SUM_ACROSS
#undef ADD_ONE
#undef WIDEN

#define TILE ·tileF64
#define COMBINE ·combineF64
#define DOT ·dotF64
#define DOUBLE 1
#define MULADD(m, n, d) FMUL(m, n, 29); FADD(29, d, d)
#define BROADCAST(pointer, step) VLD1R.P (pointer)(step), [V28.D2]
#define SUM_ACROSS FADDP(0, 0, 0)
#define ADD_ONE FMOVD.P 8(R0), F1; FMOVD.P 8(R1), F2; FMULD F1, F2; FADDD F2, F0
#define WIDEN
#include "typed_arm64.h"
