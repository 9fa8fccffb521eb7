package arena

import "unsafe"

// MakeLarge returns n zeros on the Go heap. If they are many, they are on huge pages where the system
// has them, which avoids most page faults and TLB misses.
func MakeLarge[T any](n int) []T {
	table := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= hugePage {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), size))
	}
	return table
}
