package arena

import (
	"math"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// maxGrowth caps the space that a new region leaves for later requests.
const maxGrowth = 32 << 20

// Memory hands out memory from outside the Go heap, through arenas. Up to its limit the memory is
// anonymous, and is kept for reuse, since page faults are slow. The rest is in temporary files.
type Memory struct {
	limit int

	mutex     sync.Mutex
	regions   []*region
	anonymous int // bytes in anonymous regions
	spilled   int // bytes in files
	peak      int // of spilled
}

// block is a part of a region that an arena holds.
type block struct {
	region *region
	extent
}

// NewMemory returns a Memory that holds at most limit bytes of anonymous memory.
func NewMemory(limit int64) *Memory { return &Memory{limit: int(limit)} }

// AllowedMemory returns the bytes that the cgroup or the machine allows, whichever is less.
func AllowedMemory() int64 {
	allowed := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := provider(); err == nil {
			allowed = min(allowed, limit)
		}
	}
	return int64(allowed)
}

// LeaveToHeap lowers the limit, by up to a half, to make room for so many bytes on the Go heap.
func (m *Memory) LeaveToHeap(bytes int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.limit -= min(bytes, m.limit/2)
}

// Spilled returns the peak number of bytes in temporary files.
func (m *Memory) Spilled() int64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return int64(m.peak)
}

// Close unmaps everything, freed or not.
func (m *Memory) Close() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.unmap(func(*region) bool { return true })
	return nil
}

func (m *Memory) take(size int) (block, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if b, ok := m.reuse(size, false); ok {
		return b, nil
	}
	// The idle regions are all too small. Unmapping them keeps the peak near what is in use.
	unmapped := 0
	m.unmap(func(r *region) bool {
		drop := r.idle() && unmapped < size
		if drop {
			unmapped += len(r.bytes)
		}
		return drop
	})
	if capacity := m.limit - m.anonymous; size <= capacity {
		r, err := mapAnonymous(min(regionSize(size, m.anonymous), capacity))
		if err != nil {
			return block{}, err
		}
		m.anonymous += len(r.bytes)
		m.regions = append(m.regions, r)
		return r.take(0, size), nil
	}
	if b, ok := m.reuse(size, true); ok {
		return b, nil
	}
	r, err := mapFile(regionSize(size, m.spilled))
	if err != nil {
		return block{}, err
	}
	m.spilled += len(r.bytes)
	m.peak = max(m.peak, m.spilled)
	m.regions = append(m.regions, r)
	return r.take(0, size), nil
}

// regionSize grows with what is mapped already, so that regions are few and their ends waste little.
func regionSize(request, mapped int) int {
	return roundUp(max(request, min(mapped/2, maxGrowth)), hugePage)
}

// reuse takes from the oldest region with a large enough extent, whose pages are the likeliest to be present.
func (m *Memory) reuse(size int, spilled bool) (block, bool) {
	for _, r := range m.regions {
		if r.spilled != spilled {
			continue
		}
		if at := slices.IndexFunc(r.free, func(e extent) bool { return e.to-e.from >= size }); at >= 0 {
			return r.take(at, size), true
		}
	}
	return block{}, false
}

func (m *Memory) release(blocks []block) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, b := range blocks {
		b.region.release(b.extent)
	}
	// Dropping an idle file avoids writing its pages to disk.
	m.unmap(func(r *region) bool { return r.spilled && r.idle() })
}

func (m *Memory) unmap(unwanted func(*region) bool) {
	m.regions = slices.DeleteFunc(m.regions, func(r *region) bool {
		if !unwanted(r) {
			return false
		}
		if r.spilled {
			m.spilled -= len(r.bytes)
		} else {
			m.anonymous -= len(r.bytes)
		}
		r.unmap()
		return true
	})
}

// Limit returns the maximum anonymous memory that m holds.
func (m *Memory) Limit() int64 { return int64(m.limit) }
