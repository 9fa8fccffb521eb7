// AVX2 forms of the routines in portable.go.

#include "textflag.h"

#define UNFUSED(a, b, sum) VMULPD a, b, Y15; VADDPD Y15, sum, sum

// These move a row of c at AX, and step to the next.
#define LOAD_ROW(low, high) VMOVUPS (AX), low; VMOVUPS 32(AX), high; ADDQ R8, AX
#define STORE_ROW(low, high) VMOVUPS low, (AX); VMOVUPS high, 32(AX); ADDQ R8, AX
#define EACH_ROW(do) do(Y0, Y1); do(Y2, Y3); do(Y4, Y5); do(Y6, Y7); do(Y8, Y9); do(Y10, Y11)

// ADD_TO_ROW adds a multiple of the row of b in Y12 and Y13.
#define ADD_TO_ROW(factor, low, high) BROADCAST factor, Y14; MULADD(Y12, Y14, low); MULADD(Y13, Y14, high)

// SUM_EIGHT adds up the float64s of Y0 and Y1 into X0.
#define SUM_EIGHT \
	VADDPD       Y1, Y0, Y0; \
	VEXTRACTF128 $1, Y0, X1; \
	VADDPD       X1, X0, X0; \
	VUNPCKHPD    X0, X0, X1; \
	VADDSD       X1, X0, X0

#define TILE ·tileF32
#define COMBINE ·combineF32
#define CENTRED_DOT ·centredDotF32
#define SIZE 4
#define BROADCAST VBROADCASTSS
#define MULADD(a, b, sum) VFMADD231PS a, b, sum
#define WIDEN VCVTPS2PD
#define WIDEN_ONE(from, to) VCVTSS2SD from, X1, to
#include "typed_amd64.h"

#define TILE ·tileF64
#define COMBINE ·combineF64
#define CENTRED_DOT ·centredDotF64
#define SIZE 8
#define BROADCAST VBROADCASTSD
#define MULADD(a, b, sum) UNFUSED(a, b, sum)
#define WIDEN VMOVUPD
#define WIDEN_ONE(from, to) VMOVSD from, to
#include "typed_amd64.h"

// NEXT_ROW points SI at the cells of the example at R9.
#define NEXT_ROW(size) \
	MOVL  (R9), SI;         \
	ANDL  $0x7fffffff, SI;  \
	IMULQ CX, SI;           \
	LEAQ  (BX)(SI*size), SI

// STORE_PRODUCT writes X0, and goes on to the next row if there is one.
#define STORE_PRODUCT \
	VMOVSD X0, (R8); \
	ADDQ   $8, R8;   \
	ADDQ   $4, R9;   \
	DECQ   R10;      \
	JNZ    row

TEXT ·dotsF64(SB), NOSPLIT, $0-48
	MOVQ products+0(FP), R8
	MOVQ cells+8(FP), BX
	MOVQ w+16(FP), DI
	MOVQ rows+24(FP), R9
	MOVQ count+32(FP), R10
	MOVQ width+40(FP), CX

row:
	NEXT_ROW(8)
	XORL   AX, AX
	VXORPS X0, X0, X0
	VXORPS X1, X1, X1
	MOVQ   CX, DX
	ANDQ   $-8, DX
	JZ     reduce

eight:
	VMOVUPD (SI)(AX*8), Y2
	VMOVUPD 32(SI)(AX*8), Y3
	UNFUSED((DI)(AX*8), Y2, Y0)
	UNFUSED(32(DI)(AX*8), Y3, Y1)
	ADDQ    $8, AX
	CMPQ    AX, DX
	JB      eight

reduce:
	SUM_EIGHT
	JMP more

one:
	VMOVSD (SI)(AX*8), X2
	VMULSD (DI)(AX*8), X2, X2
	VADDSD X2, X0, X0
	INCQ   AX

more:
	CMPQ   AX, CX
	JB     one
	STORE_PRODUCT
	VZEROUPPER
	RET

#define DOT_EIGHT(offset, sum) VMOVUPS offset(SI)(AX*4), Y4; VFMADD231PS offset(DI)(AX*4), Y4, sum

TEXT ·dotsF32(SB), NOSPLIT, $0-48
	MOVQ products+0(FP), R8
	MOVQ cells+8(FP), BX
	MOVQ w+16(FP), DI
	MOVQ rows+24(FP), R9
	MOVQ count+32(FP), R10
	MOVQ width+40(FP), CX

row:
	NEXT_ROW(4)
	XORL   AX, AX
	VXORPS X0, X0, X0
	MOVQ   CX, DX
	ANDQ   $-32, DX
	JZ     moreEights
	VXORPS X1, X1, X1
	VXORPS X2, X2, X2
	VXORPS X3, X3, X3

thirtyTwo:
	DOT_EIGHT(0, Y0)
	DOT_EIGHT(32, Y1)
	DOT_EIGHT(64, Y2)
	DOT_EIGHT(96, Y3)
	ADDQ   $32, AX
	CMPQ   AX, DX
	JB     thirtyTwo
	VADDPS Y1, Y0, Y0
	VADDPS Y3, Y2, Y2
	VADDPS Y2, Y0, Y0
	JMP    moreEights

eight:
	DOT_EIGHT(0, Y0)
	MOVQ DX, AX

moreEights:
	LEAQ         8(AX), DX
	CMPQ         DX, CX
	JBE          eight
	VEXTRACTF128 $1, Y0, X1
	VADDPS       X1, X0, X0
	VUNPCKHPD    X0, X0, X1
	VADDPS       X1, X0, X0
	VMOVSHDUP    X0, X1
	VADDSS       X1, X0, X0
	JMP          more

one:
	VMOVSS      (SI)(AX*4), X2
	VFMADD231SS (DI)(AX*4), X2, X0
	INCQ        AX

more:
	CMPQ   AX, CX
	JB     one
	VCVTSS2SD X0, X0, X0
	STORE_PRODUCT
	VZEROUPPER
	RET

// ROTATE turns the elements at AX, with the cosine and sine in the registers given.
#define ROTATE(move, mul, add, sub, cos, sin, x, y, p, q) \
	move (SI)(AX*8), x; \
	move (DI)(AX*8), y; \
	mul  cos, x, p;     \
	mul  sin, y, q;     \
	add  q, p, p;       \
	mul  cos, y, y;     \
	mul  sin, x, x;     \
	sub  x, y, y;       \
	move p, (SI)(AX*8); \
	move y, (DI)(AX*8)

TEXT ·rotateF64(SB), NOSPLIT, $0-40
	MOVQ         a+0(FP), SI
	MOVQ         b+8(FP), DI
	MOVQ         n+16(FP), CX
	VBROADCASTSD cos+24(FP), Y0
	VBROADCASTSD sin+32(FP), Y1
	XORL         AX, AX
	MOVQ         CX, DX
	ANDQ         $-4, DX
	JZ           more

four:
	ROTATE(VMOVUPD, VMULPD, VADDPD, VSUBPD, Y0, Y1, Y2, Y3, Y4, Y5)
	ADDQ $4, AX
	CMPQ AX, DX
	JB   four
	JMP  more

one:
	ROTATE(VMOVSD, VMULSD, VADDSD, VSUBSD, X0, X1, X2, X3, X4, X5)
	INCQ AX

more:
	CMPQ AX, CX
	JB   one
	VZEROUPPER
	RET

TEXT ·sparseSumF32(SB), NOSPLIT, $0-48
	MOVQ   sum+0(FP), DI
	MOVQ   table+8(FP), BX
	MOVQ   columns+16(FP), SI
	MOVQ   values+24(FP), DX
	MOVQ   count+32(FP), CX
	MOVQ   valueStride+40(FP), R8
	VXORPS X0, X0, X0
	VXORPS X1, X1, X1
	VXORPS X3, X3, X3

entry:
	MOVL         (SI), AX
	SHLQ         $6, AX
	VCVTSD2SS    (DX), X3, X2
	VBROADCASTSS X2, Y2
	VFMADD231PS  (BX)(AX*1), Y2, Y0
	VFMADD231PS  32(BX)(AX*1), Y2, Y1
	ADDQ         $4, SI
	ADDQ         R8, DX
	DECQ         CX
	JNZ          entry
	VMOVUPS      Y0, (DI)
	VMOVUPS      Y1, 32(DI)
	VZEROUPPER
	RET
