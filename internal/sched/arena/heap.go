package arena

import "unsafe"

// MakeLarge returns n zeros on the Go heap. If they are many, they are on huge pages where the system
// has them, which spares most page faults and misses of the TLB.
func MakeLarge[T any](n int) []T {
	table := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= hugePage {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), size))
	}
	return table
}
