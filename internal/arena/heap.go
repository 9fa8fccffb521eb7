package arena

import "unsafe"

// MakeScattered returns n zeros on the Go heap, for a table that is visited at random. A large one is
// on huge pages where the system has them, which spares most page faults and misses of the TLB.
func MakeScattered[T any](n int) []T {
	table := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= hugePage {
		adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), size))
	}
	return table
}
