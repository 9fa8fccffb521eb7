package dataset

// Buffer is an Allocator for short-lived arrays, which reuses its memory after each Reset. It is for one goroutine.
type Buffer struct {
	memory []byte
	used   int
}

// Alloc implements Allocator.
func (b *Buffer) Alloc(size int) ([]byte, error) {
	if padded := (size + 7) &^ 7; b.used+padded <= len(b.memory) {
		b.used += padded
		return b.memory[b.used-padded:][:size:size], nil
	}
	b.memory, _ = Heap{}.Alloc(2*(len(b.memory)+size) + 8)
	b.used = 0
	return b.Alloc(size)
}

// Reset takes back everything that the buffer gave.
func (b *Buffer) Reset() { b.used = 0 }
