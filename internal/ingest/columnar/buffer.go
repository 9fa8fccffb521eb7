package columnar

import (
	"math/bits"
	"sync"

	"plabatch/internal/sched/arena"
)

// slack is the spare capacity of a buffer, which lets bit unpacking load whole words.
const slack = 16

// buffer is reused memory: touching fresh pages costs more than decoding into them.
type buffer struct {
	bytes  []byte // a part of memory
	memory []byte
	class  int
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
		b = &buffer{memory: allocate((eighths + 1) << shift), class: class}
	}
	b.bytes = b.memory[:size]
	return b
}

// slab is the rest of the memory that buffers of middling size are cut from, so that they share huge pages.
var slab struct {
	sync.Mutex
	rest []byte
}

func allocate(size int) []byte {
	const least, slabBytes = 128 << 10, 8 << 20
	if size < least || size > slabBytes/4 {
		return arena.MakeLarge[byte](size)
	}
	slab.Lock()
	defer slab.Unlock()
	if len(slab.rest) < size {
		slab.rest = arena.MakeLarge[byte](slabBytes)
	}
	bytes := slab.rest[:size:size]
	slab.rest = slab.rest[size:]
	return bytes
}

// release ends the use of b, which may be nil.
func (b *buffer) release() {
	if b != nil {
		pools[b.class].Put(b)
	}
}
