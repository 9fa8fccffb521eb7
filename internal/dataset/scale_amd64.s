#include "textflag.h"

// In the macros, WIDEN loads four cells as float64 and SIZE is a cell's bytes. In every routine BX is the
// cells, SI the next row's number, CX the rows left, DX the width, R11 the current row and AX the column.

#define LOCATE(number, SIZE, row) \
	MOVLQSX number, row; \
	IMULQ   DX, row; \
	LEAQ    (BX)(row*SIZE), row

// DI is the sums, R8 the squares and R9 the origin.
#define ADD_FOUR(WIDEN, SIZE, offset) \
	WIDEN   (offset*SIZE)(R11)(AX*SIZE), Y0; \
	VSUBPD  (offset*8)(R9)(AX*8), Y0, Y0; \
	VMULPD  Y0, Y0, Y1; \
	VADDPD  (offset*8)(DI)(AX*8), Y0, Y0; \
	VADDPD  (offset*8)(R8)(AX*8), Y1, Y1; \
	VMOVUPD Y0, (offset*8)(DI)(AX*8); \
	VMOVUPD Y1, (offset*8)(R8)(AX*8)

// What it reads past the end of a row lands in the padding of the sums.
#define ADD_MOMENTS(WIDEN, SIZE) \
row: \
	LOCATE((SI), SIZE, R11); \
	XORL AX, AX; \
eight: \
	PREFETCHT0 2048(R11)(AX*SIZE); \
	ADD_FOUR(WIDEN, SIZE, 0); \
	ADD_FOUR(WIDEN, SIZE, 4); \
	ADDQ $8, AX; \
	CMPQ AX, DX; \
	JB   eight; \
	ADDQ $4, SI; \
	DECQ CX; \
	JNZ  row; \
	VZEROUPPER

TEXT ·addMomentsF32(SB), NOSPLIT, $0-56
	MOVQ sums+0(FP), DI
	MOVQ squares+8(FP), R8
	MOVQ origin+16(FP), R9
	MOVQ cells+24(FP), BX
	MOVQ rows+32(FP), SI
	MOVQ count+40(FP), CX
	MOVQ width+48(FP), DX
	ADD_MOMENTS(VCVTPS2PD, 4)
	RET

TEXT ·addMomentsF64(SB), NOSPLIT, $0-56
	MOVQ sums+0(FP), DI
	MOVQ squares+8(FP), R8
	MOVQ origin+16(FP), R9
	MOVQ cells+24(FP), BX
	MOVQ rows+32(FP), SI
	MOVQ count+40(FP), CX
	MOVQ width+48(FP), DX
	ADD_MOMENTS(VMOVUPD, 8)
	RET

// DI is the output row, R8 the means, R9 the gains and R12 the row to prefetch.
#define SCALE_FOUR(WIDEN, SIZE, column) \
	PREFETCHT0 (3*SIZE)(R12)(column*SIZE); \
	WIDEN      (R11)(column*SIZE), Y0; \
	VSUBPD     (R8)(column*8), Y0, Y0; \
	VMULPD     (R9)(column*8), Y0, Y0; \
	VCVTPD2PSY Y0, X0; \
	VMOVUPS    X0, (DI)(column*4)

// R10 is how many rows ahead to prefetch. The last four columns, from R13 on, may overlap those before.
#define SCALE_ROWS(WIDEN, SIZE) \
	LEAQ -4(DX), R13; \
row: \
	LOCATE((SI), SIZE, R11); \
	LOCATE((SI)(R10*4), SIZE, R12); \
	PREFETCHT0 (R12); \
	XORL AX, AX; \
four: \
	SCALE_FOUR(WIDEN, SIZE, AX); \
	ADDQ $4, AX; \
	CMPQ AX, R13; \
	JB   four; \
	SCALE_FOUR(WIDEN, SIZE, R13); \
	LEAQ (DI)(DX*4), DI; \
	ADDQ $4, SI; \
	DECQ CX; \
	JNZ  row; \
	VZEROUPPER

TEXT ·scaleRowsF32(SB), NOSPLIT, $0-64
	MOVQ into+0(FP), DI
	MOVQ mean+8(FP), R8
	MOVQ gain+16(FP), R9
	MOVQ cells+24(FP), BX
	MOVQ rows+32(FP), SI
	MOVQ count+40(FP), CX
	MOVQ width+48(FP), DX
	MOVQ ahead+56(FP), R10
	SCALE_ROWS(VCVTPS2PD, 4)
	RET

TEXT ·scaleRowsF64(SB), NOSPLIT, $0-64
	MOVQ into+0(FP), DI
	MOVQ mean+8(FP), R8
	MOVQ gain+16(FP), R9
	MOVQ cells+24(FP), BX
	MOVQ rows+32(FP), SI
	MOVQ count+40(FP), CX
	MOVQ width+48(FP), DX
	MOVQ ahead+56(FP), R10
	SCALE_ROWS(VMOVUPD, 8)
	RET
