package arena

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"plabatch/internal/dataset"
)

var _ dataset.Allocator = (*Arena)(nil)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestArenasNeverOverlap(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, limit := range []int64{0, 100_000, 3 << 20, 1 << 40} {
		m := NewMemory(limit)
		var group sync.WaitGroup
		for worker := range 4 {
			group.Go(func() { exercise(t, m.NewArena(), rand.New(rand.NewPCG(uint64(worker), 0))) })
		}
		group.Wait()
		if (m.Spilled() > 0) != (limit < 1<<40) || int64(m.anonymous) > limit || m.spilled != 0 {
			t.Errorf("limit %d: %d anonymous, %d still spilled of %d", limit, m.anonymous, m.spilled, m.Spilled())
		}
		for _, r := range m.regions {
			if !r.idle() {
				t.Errorf("limit %d: a region is left in pieces: %v", limit, r.free)
			}
		}
		check(t, m.Close())
	}
	if left, err := os.ReadDir(scratch); len(left) > 0 || err != nil {
		t.Errorf("left %v (%v)", left, err)
	}
}

// exercise fills arrays of all sizes with a byte each, and looks for it again before freeing them.
func exercise(t *testing.T, a *Arena, random *rand.Rand) {
	for range 8 {
		arrays, marks := make([][]byte, 60), make([]byte, 60)
		for i := range arrays {
			size := random.IntN(1 << random.IntN(22))
			array, err := a.Alloc(size)
			if err != nil || len(array) != size || cap(array) != size || size > 0 && uintptr(unsafe.Pointer(&array[0]))%alignment != 0 {
				t.Errorf("asked for %d bytes, got %d at %p, %v", size, len(array), array, err)
				return
			}
			arrays[i], marks[i] = array, byte(random.Uint32())
			copy(array, bytes.Repeat(marks[i:i+1], size))
		}
		for i, array := range arrays {
			if bytes.Count(array, marks[i:i+1]) != len(array) {
				t.Errorf("an array of %d bytes was overwritten", len(array))
			}
		}
		a.Free()
	}
}

func TestArenaIsSafeToShare(t *testing.T) {
	m := NewMemory(1 << 30)
	defer m.Close()
	a := m.NewArena()
	var seen sync.Map
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 10_000 {
				array, err := a.Alloc(8)
				if err != nil {
					t.Error(err)
					return
				}
				if _, twice := seen.LoadOrStore(&array[0], true); twice {
					t.Error("one array was given twice")
				}
			}
		})
	}
	group.Wait()
	if m.anonymous > 2*40_000*alignment {
		t.Errorf("small arrays took %d bytes", m.anonymous)
	}
}

func TestFreedMemoryIsReused(t *testing.T) {
	m := NewMemory(16 << 20)
	defer m.Close()
	take := func(size int) *byte {
		a := m.NewArena()
		defer a.Free()
		array, err := a.Alloc(size)
		check(t, err)
		return &array[0]
	}
	first := take(1 << 20)
	if uintptr(unsafe.Pointer(first))%hugePage != 0 {
		t.Errorf("%p does not start a huge page", first)
	}
	for i := range 400 {
		if take(1<<20+i*1000) != first {
			t.Fatalf("arena %d got fresh memory", i)
		}
	}
	for size := 1 << 20; size <= 16<<20; size += 1 << 20 {
		if take(size); m.Spilled() > 0 || m.anonymous > size+hugePage {
			t.Fatalf("%d bytes in use, but %d mapped and %d spilled", size, m.anonymous, m.Spilled())
		}
	}
}

func TestNowhereToSpill(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	m := NewMemory(1 << 20)
	defer m.Close()
	if _, err := m.NewArena().Alloc(2 << 20); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
	if _, err := m.NewArena().Alloc(-1); err == nil {
		t.Error("a negative size was accepted")
	}
}

func TestAFullDiskIsAnErrorAndNoSignal(t *testing.T) {
	var old unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: old.Max}))
	_, err := NewMemory(0).NewArena().Alloc(2 << 20)
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old))
	if err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("spilling gave %v", err)
	}
}

func TestBlocksAreReserved(t *testing.T) {
	const size = 3<<20 + 1
	for _, fill := range []func(*os.File, int) error{reserve, writeZeros} {
		file, err := ScratchFile()
		check(t, err)
		check(t, fill(file, size))
		if info, err := file.Stat(); err != nil || info.Size() != size {
			t.Errorf("got %v, %v", info, err)
		}
		file.Close()
	}
}

func TestAllowedMemory(t *testing.T) {
	if allowed := AllowedMemory(); allowed < 16<<20 || allowed > maxRequest {
		t.Errorf("got %d bytes", allowed)
	}
}

func BenchmarkArenaForEachFile(b *testing.B) {
	m := NewMemory(1 << 30)
	defer m.Close()
	for b.Loop() {
		a := m.NewArena()
		array, err := a.Alloc(1 << 20)
		check(b, err)
		clear(array)
		a.Free()
	}
}
