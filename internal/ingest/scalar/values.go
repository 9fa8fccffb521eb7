package scalar

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// Values is a sequence of non-null values in a file's physical representation.
type Values struct {
	Width     int  // of each value in Data, in bytes; 0 if the values are in Texts
	BigEndian bool // as Parquet's long decimals are
	Data      []byte
	Texts     [][]byte
}

// Len returns the number of values.
func (v *Values) Len() int {
	if v.Width == 0 {
		return len(v.Texts)
	}
	return len(v.Data) / v.Width
}

// At returns the bytes of value i.
func (v *Values) At(i int) []byte {
	if v.Width == 0 {
		return v.Texts[i]
	}
	return v.Data[i*v.Width:][:v.Width]
}

// View returns raw as numbers in the machine's byte order, which on every supported CPU is the files'.
func View[T dataset.Plain](raw []byte) []T {
	size := int(unsafe.Sizeof(T(0)))
	if len(raw) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&raw[0])), len(raw)/size)
}

// Resize returns n values in the memory of buffer, if they fit. Their content is arbitrary.
func Resize[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// Gather sets into, whose memory it reuses, to the values at the given indices. It reports whether
// all of those exist.
func (v *Values) Gather(indices []uint32, into *Values) bool {
	into.Width, into.BigEndian = v.Width, v.BigEndian
	into.Data = Resize(into.Data, len(indices)*v.Width)
	switch v.Width {
	case 0:
		into.Texts = Resize(into.Texts, len(indices))
		return gather(into.Texts, v.Texts, indices)
	case 1:
		return gather(into.Data, v.Data, indices)
	case 4:
		return gather(View[uint32](into.Data), View[uint32](v.Data), indices)
	case 8:
		return gather(View[uint64](into.Data), View[uint64](v.Data), indices)
	}
	for i, index := range indices {
		if int(index) >= v.Len() {
			return false
		}
		copy(into.At(i), v.At(int(index)))
	}
	return true
}

func gather[T any](to, from []T, indices []uint32) bool {
	to = to[:len(indices)]
	for i, index := range indices {
		if uint(index) >= uint(len(from)) {
			return false
		}
		to[i] = from[index]
	}
	return true
}

// Is reports whether values of the type are stored as T.
func Is[T exact.Float](t Type) bool {
	return t.Kind == Float && t.Bits == 8*int(unsafe.Sizeof(T(0)))
}

// Convert writes v, of numeric type t, as the nearest numbers. It reports whether an integer may have
// been rounded.
func Convert[T exact.Float](to []T, t Type, v *Values) (rounded bool) {
	switch signed := t.Kind == Int; {
	case Is[T](t):
		copy(to, View[T](v.Data))
	case t.Kind == Float && t.Bits == 32:
		cast(to, View[float32](v.Data))
	case t.Kind == Float:
		for i := range to {
			to[i] = T(floatOf(v.At(i)))
		}
	case t.Kind == Decimal:
		for i := range to {
			to[i] = T(decimalOf(v.At(i), v.BigEndian, t.Scale))
		}
	case t.Kind == Bool:
		for i := range to {
			to[i] = T(min(v.Data[i*v.Width], 1)) // Parquet stores bool8 in four bytes
		}
	case v.Width == 1 && signed:
		cast(to, View[int8](v.Data))
	case v.Width == 1:
		cast(to, v.Data)
	case v.Width == 2 && signed:
		cast(to, View[int16](v.Data))
	case v.Width == 2:
		cast(to, View[uint16](v.Data))
	case v.Width == 4 && signed:
		cast(to, View[int32](v.Data))
	case v.Width == 4:
		cast(to, View[uint32](v.Data))
	case signed:
		var seen uint64
		for i, x := range View[int64](v.Data)[:len(to)] {
			to[i] = T(x)
			seen |= uint64(x + 1<<53)
		}
		return seen >= 1<<54
	default:
		var seen uint64
		for i, x := range View[uint64](v.Data)[:len(to)] {
			to[i] = T(x)
			seen |= x
		}
		return seen >= 1<<53
	}
	return false
}

func cast[T exact.Float, S dataset.Plain](to []T, from []S) {
	for i, x := range from[:len(to)] {
		to[i] = T(x)
	}
}

// Rests writes the residuals of v, 64-bit integers of type t: each value minus its nearest float64.
func Rests(to []int16, t Type, v *Values) {
	for i, x := range View[uint64](v.Data)[:len(to)] {
		nearest := float64(x)
		if t.Kind == Int {
			nearest = float64(int64(x))
		}
		// Halving keeps 2⁶³ and 2⁶⁴ in range, and is exact where anything was rounded.
		switch {
		case math.Abs(nearest) < 1<<53:
			to[i] = 0
		case nearest < 0:
			to[i] = int16(x - uint64(int64(nearest)))
		default:
			to[i] = int16(x - 2*uint64(nearest/2))
		}
	}
}

// floatOf reads a float of 2, 4 or 8 bytes.
func floatOf(raw []byte) float64 {
	switch len(raw) {
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	}
	// Shifted into a float32, the bits need only a change of exponent bias, even for subnormals.
	half := uint32(binary.LittleEndian.Uint16(raw))
	bits := half&0x8000<<16 | half&0x7fff<<13
	if half&0x7c00 == 0x7c00 {
		bits |= 0xff << 23
	}
	return float64(math.Float32frombits(bits)) * 0x1p112
}

// integerOf reads a two's complement integer of any length, and reports whether it fits.
func integerOf(raw []byte, bigEndian bool) (x int64, fits bool) {
	switch {
	case !bigEndian && len(raw) == 8:
		return int64(binary.LittleEndian.Uint64(raw)), true
	case !bigEndian && len(raw) == 4:
		return int64(int32(binary.LittleEndian.Uint32(raw))), true
	}
	for i := range raw {
		next := raw[len(raw)-1-i]
		if bigEndian {
			next = raw[i]
		}
		if x != x<<8>>8 {
			return 0, false
		}
		x = x<<8 | int64(next)
		if i == 0 {
			x = int64(int8(next))
		}
	}
	return x, true
}

// appendDigits appends a two's complement integer of any length.
func appendDigits(to, raw []byte, bigEndian bool) []byte {
	if x, fits := integerOf(raw, bigEndian); fits {
		return strconv.AppendInt(to, x, 10)
	}
	if !bigEndian {
		raw = slices.Clone(raw)
		slices.Reverse(raw)
	}
	x := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		x.Sub(x, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return x.Append(to, 10)
}

// decimalOf returns the float64 nearest to a decimal.
func decimalOf(raw []byte, bigEndian bool, scale int) float64 {
	// Both operands are exact, so the quotient is rounded once.
	if x, fits := integerOf(raw, bigEndian); fits && -1<<53 <= x && x <= 1<<53 && 0 <= scale && scale <= 22 {
		return float64(x) / math.Pow10(scale)
	}
	text := append(appendDigits(make([]byte, 0, 48), raw, bigEndian), 'e')
	nearest, _ := strconv.ParseFloat(string(strconv.AppendInt(text, int64(-scale), 10)), 64)
	return nearest
}
