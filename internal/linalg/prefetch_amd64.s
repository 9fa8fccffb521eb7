#include "textflag.h"

TEXT ·Prefetch(SB), NOSPLIT, $0-48
	MOVQ table_base+0(FP), BX
	MOVQ rows_base+24(FP), SI
	MOVQ rows_len+32(FP), CX
	JMP  more

row:
	MOVL       (SI)(CX*4), AX
	SHLQ       $6, AX
	PREFETCHT0 (BX)(AX*1)

more:
	DECQ CX
	JGE  row
	RET
