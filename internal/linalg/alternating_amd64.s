#include "textflag.h"

// TWO_ROWS adds four terms of each of two rows to their sums, which are the halves of one vector.
#define TWO_ROWS(widen, first, second, sums) \
	widen      first, Y3;         \
	widen      second, Y4;        \
	VMULPD     Y2, Y3, Y3;        \
	VMULPD     Y2, Y4, Y4;        \
	VPERM2F128 $0x20, Y4, Y3, Y5; \
	VPERM2F128 $0x31, Y4, Y3, Y6; \
	VADDPD     Y5, sums, sums;    \
	VADDPD     Y6, sums, sums

// FOUR_ROWS also fetches later rows, which AX runs through four times as fast as SI.
#define FOUR_ROWS(widen, size) \
	LEAQ       (R8)(R8*2), R9;                     \
	LEAQ       1024(SI)(R8*4), AX;                 \
	VXORPS     X0, X0, X0;                         \
	VXORPS     X1, X1, X1;                         \
four:                                                  \
	PREFETCHT0 (AX);                               \
	PREFETCHT0 (8*size)(AX);                       \
	VMOVUPD    (BX), Y2;                           \
	TWO_ROWS(widen, (SI), (SI)(R8*1), Y0);         \
	TWO_ROWS(widen, (SI)(R8*2), (SI)(R9*1), Y1);   \
	ADDQ       $(4*size), SI;                      \
	ADDQ       $(16*size), AX;                     \
	ADDQ       $32, BX;                            \
	SUBQ       $4, CX;                             \
	JNZ        four;                               \
	VMOVUPD    Y0, (DI);                           \
	VMOVUPD    Y1, 32(DI);                         \
	VZEROUPPER

TEXT ·alternateF32(SB), NOSPLIT, $0-40
	MOVQ sums+0(FP), DI
	MOVQ cells+8(FP), SI
	MOVQ w+16(FP), BX
	MOVQ stride+24(FP), R8
	MOVQ count+32(FP), CX
	FOUR_ROWS(VCVTPS2PD, 4)
	RET

TEXT ·alternateF64(SB), NOSPLIT, $0-40
	MOVQ sums+0(FP), DI
	MOVQ cells+8(FP), SI
	MOVQ w+16(FP), BX
	MOVQ stride+24(FP), R8
	MOVQ count+32(FP), CX
	FOUR_ROWS(VMOVUPD, 8)
	RET
