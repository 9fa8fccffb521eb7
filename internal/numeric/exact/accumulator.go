package exact

import (
	"math"
	"math/bits"
)

const (
	digitBits = 32
	digitMask = 1<<digitBits - 1
	// minExponent is that of the last bit of the product of two subnormal numbers.
	minExponent = -2 * 1074
	// digitCount spans every product, with extra digits for carries.
	digitCount = (2*1024-minExponent)/digitBits + 4
)

// accumulator sums float64 products without error, in fixed point. Each digit is an int64 that
// takes 32 bits at a time, so 2³¹ terms can be added before any carry is due.
type accumulator struct {
	digits    [digitCount]int64
	low, high int // the digits in use, if high > 0
	invalid   bool
}

func (s *accumulator) add(a, b float64) {
	if a-a != 0 || b-b != 0 {
		s.invalid = true
		return
	}
	if a == 0 || b == 0 {
		return
	}
	mantissaA, shiftA := split(a)
	mantissaB, shiftB := split(b)
	hi, lo := bits.Mul64(mantissaA, mantissaB)
	at, shift := (shiftA+shiftB)/digitBits, (shiftA+shiftB)%digitBits
	top, hi, lo := hi>>(64-shift), hi<<shift|lo>>(64-shift), lo<<shift

	sign := int64(1)
	if (a < 0) != (b < 0) {
		sign = -1
	}
	for i, digit := range [...]uint64{lo & digitMask, lo >> digitBits, hi & digitMask, hi >> digitBits, top} {
		s.digits[at+i] += sign * int64(digit)
	}
	if s.high == 0 || at < s.low {
		s.low = at
	}
	s.high = max(s.high, at+5)
}

// split returns m and k such that |x| = m·2^(k-1074).
func split(x float64) (mantissa uint64, shift int) {
	raw := math.Float64bits(x)
	mantissa, field := raw&(1<<52-1), int(raw>>52&0x7ff)
	if field == 0 {
		return mantissa, 0
	}
	return mantissa | 1<<52, field - 1
}

// value returns the sum to within a few roundings, and never rounds it to zero.
func (s *accumulator) value() float64 {
	if s.invalid {
		return math.NaN()
	}
	// With every digit in [-2³¹, 2³¹), the top one that is not zero outweighs all below it.
	top, carry := -1, int64(0)
	for i := s.low; i <= s.high; i++ {
		total := s.digits[i] + carry
		s.digits[i] = int64(int32(total))
		carry = (total - s.digits[i]) >> digitBits
		if s.digits[i] != 0 {
			top = i
		}
	}
	if top < 0 {
		return 0
	}
	lead := 0.0
	for i := max(top-2, 0); i <= top; i++ {
		lead = float64(lead*0x1p-32) + float64(s.digits[i])
	}
	size := max(math.Ldexp(math.Abs(lead), top*digitBits+minExponent), math.SmallestNonzeroFloat64)
	return math.Copysign(size, lead)
}
