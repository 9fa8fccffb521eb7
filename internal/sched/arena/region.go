package arena

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// region is one mapping of anonymous memory or of a file.
type region struct {
	mapping []byte
	bytes   []byte // the part of mapping that is used
	spilled bool
	free    []extent // ascending, and never adjacent
}

// extent is the bytes from..to of a region.
type extent struct{ from, to int }

func mapAnonymous(size int) (*region, error) {
	// The extra huge page allows for alignment, and costs nothing while it is untouched.
	mapping, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("cannot get %s of memory: %w; lower --memory to spill to disk", humanize.IBytes(uint64(size)), err)
	}
	skip := int(-uintptr(unsafe.Pointer(&mapping[0])) % hugePage)
	r := &region{mapping: mapping, bytes: mapping[skip : skip+size], free: []extent{{0, size}}}
	adviseHugePages(r.bytes)
	return r, nil
}

func mapFile(size int) (*region, error) {
	file, err := ScratchFile()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Storing to a page that the disk has no block for would raise SIGBUS.
	var mapping []byte
	if err = reserve(file, size); err == nil {
		mapping, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, fmt.Errorf("%s of data do not fit --memory: %w", humanize.IBytes(uint64(size)), ScratchError(err))
	}
	return &region{mapping: mapping, bytes: mapping, spilled: true, free: []extent{{0, size}}}, nil
}

// writeZeros reserves a file's blocks on any file system.
func writeZeros(file *os.File, size int) error {
	zeros := make([]byte, min(size, 1<<20))
	for ; size > 0; size -= len(zeros) {
		if _, err := file.Write(zeros[:min(size, len(zeros))]); err != nil {
			return err
		}
	}
	return nil
}

// unmap cannot fail, since the mapping is whole and ours.
func (r *region) unmap() { _ = unix.Munmap(r.mapping) }

func (r *region) idle() bool { return len(r.free) == 1 && r.free[0] == extent{0, len(r.bytes)} }

// take cuts size bytes from the start of free extent at.
func (r *region) take(at, size int) block {
	taken := extent{r.free[at].from, r.free[at].from + size}
	r.free[at].from = taken.to
	if taken.to == r.free[at].to {
		r.free = slices.Delete(r.free, at, at+1)
	}
	return block{r, taken}
}

// release frees an extent, and joins it to its free neighbours.
func (r *region) release(e extent) {
	first, _ := slices.BinarySearchFunc(r.free, e.from, func(free extent, from int) int { return free.from - from })
	end := first
	if end < len(r.free) && r.free[end].from == e.to {
		e.to = r.free[end].to
		end++
	}
	if first > 0 && r.free[first-1].to == e.from {
		first--
		e.from = r.free[first].from
	}
	r.free = slices.Replace(r.free, first, end, e)
}
