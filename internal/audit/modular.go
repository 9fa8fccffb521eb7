package audit

import (
	"context"
	"math/big"
	"math/bits"
)

const (
	// limbBits is small enough for 2²⁴ products of two limbs to be summed in 128 bits.
	limbBits = 52
	// prime is far from any power of two, so floating-point data has no reason to favour it.
	prime = 3141592653589861
)

var bigPrime = big.NewInt(prime)

// wideDot returns Σ a·b for values below 2^limbBits.
func wideDot(a, b []uint64) (hi, lo uint64) {
	b = b[:len(a)]
	for i, value := range a {
		productHi, productLo := bits.Mul64(value, b[i])
		var carry uint64
		lo, carry = bits.Add64(lo, productLo, 0)
		hi, _ = bits.Add64(hi, productHi, carry)
	}
	return hi, lo
}

// subtractDot returns value - Σ a·b, modulo the prime.
func subtractDot(value uint64, a, b []uint64) uint64 {
	hi, lo := wideDot(a, b)
	return (value + prime - bits.Rem64(hi, lo, prime)) % prime
}

func mulMod(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return bits.Rem64(hi, lo, prime)
}

// factors is the LU factorisation, modulo the prime, of a largest invertible part of a matrix.
type factors struct {
	equations []int      // the part's rows
	unknowns  []int      // the part's columns
	free      []int      // the other columns; the search stops at the second
	lu        [][]uint64 // L below the diagonal and U from it on, but with the diagonal inverted
}

// factorise takes one column at a time, so that all the work is in dot products.
func factorise(ctx context.Context, matrix [][]uint64) (factors, error) {
	f := factors{equations: make([]int, len(matrix)), lu: make([][]uint64, len(matrix))}
	for i := range matrix {
		f.equations[i], f.lu[i] = i, make([]uint64, min(len(matrix), len(matrix[0])))
	}
	reduced := make([]uint64, len(matrix))
	for j := 0; j < len(matrix[0]) && len(f.free) < 2; j++ {
		if ctx.Err() != nil {
			return factors{}, context.Cause(ctx)
		}
		rank, pivot := len(f.unknowns), -1
		for i, equation := range f.equations {
			reduced[i] = subtractDot(matrix[equation][j], f.lu[i][:min(i, rank)], reduced)
			if pivot < 0 && i >= rank && reduced[i] != 0 {
				pivot = i
			}
		}
		if pivot < 0 {
			f.free = append(f.free, j)
			continue
		}
		f.unknowns = append(f.unknowns, j)
		f.equations[rank], f.equations[pivot] = f.equations[pivot], f.equations[rank]
		f.lu[rank], f.lu[pivot] = f.lu[pivot], f.lu[rank]
		reduced[rank], reduced[pivot] = reduced[pivot], reduced[rank]
		inverse := new(big.Int).SetUint64(reduced[rank])
		reduced[rank] = inverse.ModInverse(inverse, bigPrime).Uint64()
		for i, value := range reduced {
			if i > rank {
				value = mulMod(value, reduced[rank])
			}
			f.lu[i][rank] = value
		}
	}
	f.equations, f.lu = f.equations[:len(f.unknowns)], f.lu[:len(f.unknowns)]
	return f, nil
}

// solve replaces a right-hand side with its solution.
func (f *factors) solve(v []uint64) {
	for i := range v {
		v[i] = subtractDot(v[i], f.lu[i][:i], v)
	}
	for i := len(v) - 1; i >= 0; i-- {
		v[i] = mulMod(subtractDot(v[i], v[i+1:], f.lu[i][i+1:]), f.lu[i][i])
	}
}
