// Package arena supplies large arrays from outside the Go heap, and spills them to disk past a limit.
package arena

import (
	"fmt"
	"sync"
)

const (
	// alignment keeps arrays on cache lines of their own.
	alignment = 64
	// An arena's slabs grow with what it holds, from minSlab to maxSlab.
	minSlab = 64 << 10
	maxSlab = 1 << 20
	// maxRequest is beyond any address space, and far from overflow.
	maxRequest = 1 << 48
)

// Arena is a dataset.Allocator whose arrays are freed together. It is safe for concurrent use.
type Arena struct {
	memory *Memory

	mutex  sync.Mutex
	blocks []block
	held   int    // bytes in blocks
	slab   []byte // what is left of the newest slab
}

// NewArena returns an empty arena.
func (m *Memory) NewArena() *Arena { return &Arena{memory: m} }

// Alloc implements dataset.Allocator.
func (a *Arena) Alloc(size int) ([]byte, error) {
	if size < 0 || size > maxRequest {
		return nil, fmt.Errorf("cannot allocate %d bytes", size)
	}
	padded := roundUp(max(size, 1), alignment)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if padded > len(a.slab) {
		slabSize := min(max(a.held, minSlab), maxSlab)
		if padded > slabSize/8 {
			own, err := a.grow(padded)
			if err != nil {
				return nil, err
			}
			return own[:size:size], nil
		}
		slab, err := a.grow(slabSize)
		if err != nil {
			return nil, err
		}
		a.slab = slab
	}
	carved := a.slab[:size:size]
	a.slab = a.slab[padded:]
	return carved, nil
}

func (a *Arena) grow(size int) ([]byte, error) {
	b, err := a.memory.take(size)
	if err != nil {
		return nil, err
	}
	a.blocks = append(a.blocks, b)
	a.held += size
	return b.region.bytes[b.from:b.to], nil
}

// Free takes back everything that the arena gave, which must not be touched again. The arena
// itself can be reused.
func (a *Arena) Free() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.memory.release(a.blocks)
	a.blocks, a.held, a.slab = nil, 0, nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
