package dataset

import "unsafe"

// Overread is how many bytes past the end of a matrix vector code may read. Make leaves them spare.
const Overread = 64

// Allocator supplies the large arrays, so that they can be counted, reused and spilled to disk.
type Allocator interface {
	// Alloc returns bytes aligned to 8 at least, and not cleared.
	Alloc(size int) ([]byte, error)
}

// Heap is the Allocator of ordinary Go memory.
type Heap struct{}

// Alloc implements Allocator.
func (Heap) Alloc(size int) ([]byte, error) {
	words := make([]uint64, size/8+1)
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size), nil
}

// Plain is a type without pointers, which may live outside the Go heap.
type Plain interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Make returns n values, not cleared, followed by Overread bytes of spare capacity.
func Make[T Plain](from Allocator, n int) ([]T, error) {
	size := int(unsafe.Sizeof(T(0)))
	raw, err := from.Alloc(n*size + Overread)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&raw[0])), len(raw)/size)[:n], nil
}

// Zeros is Make with the values cleared.
func Zeros[T Plain](from Allocator, n int) ([]T, error) {
	values, err := Make[T](from, n)
	clear(values)
	return values, err
}

// Clone is Make for a copy of some values.
func Clone[T Plain](from Allocator, values []T) ([]T, error) {
	clone, err := Make[T](from, len(values))
	copy(clone, values)
	return clone, err
}

// Grow returns n values, not cleared, reusing earlier if it has the capacity.
func Grow[T Plain](from Allocator, earlier []T, n int) (_ []T, err error) {
	if cap(earlier) < n {
		// Doubling bounds the waste in an allocator that frees nothing.
		if earlier, err = Make[T](from, max(n, 2*cap(earlier))); err != nil {
			return nil, err
		}
	}
	return earlier[:n], nil
}

// Bytes returns the memory of values.
func Bytes[T Plain](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}
