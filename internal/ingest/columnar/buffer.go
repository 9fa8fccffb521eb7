package columnar

import (
	"math/bits"
	"sync"
)

// slack is the spare capacity of a buffer, which lets bit unpacking load whole words.
const slack = 16

// buffer is reused memory: touching fresh pages costs more than decoding into them.
type buffer struct {
	bytes []byte
	class int
}

// pools has eight sizes for each power of two.
var pools [8 * 40]sync.Pool

// newBuffer returns size bytes, not cleared.
func newBuffer(size int) *buffer {
	need := max(size+slack, 1024) - 1
	shift := bits.Len(uint(need)) - 4
	eighths := need >> shift // from 8 to 15
	class := 8*shift + eighths - 8
	b, ok := pools[class].Get().(*buffer)
	if !ok {
		b = &buffer{make([]byte, (eighths+1)<<shift), class}
	}
	b.bytes = b.bytes[:size]
	return b
}

// release ends the use of b, which may be nil.
func (b *buffer) release() {
	if b != nil {
		pools[b.class].Put(b)
	}
}
