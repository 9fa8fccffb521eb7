package audit

import (
	"context"
	"math/big"
	"math/bits"
	"slices"

	"plabatch/internal/dataset"
)

// affineDependence returns integers β, not all zero, with Σβ·(x, 1) = 0, if they are unique up
// to scale. It returns nil if there are none, and reports several if it cannot show uniqueness.
//
// The rank modulo a prime never exceeds the true rank, which proves uniqueness. The solution comes
// from Dixon's p-adic lifting, in time cubic in the rows, and is checked by multiplying it out.
func affineDependence(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (dependence []big.Int, several bool, err error) {
	if len(examples) > x.Features()+2 {
		return nil, true, nil
	}
	equations, err := equationsOf(ctx, x, examples)
	if err != nil {
		return nil, false, err
	}
	residues := make([][]uint64, len(equations))
	var residue big.Int
	for i, equation := range equations {
		if ctx.Err() != nil {
			return nil, false, context.Cause(ctx)
		}
		residues[i] = make([]uint64, len(examples))
		for j := range equation {
			residues[i][j] = residue.Mod(&equation[j], bigPrime).Uint64()
		}
	}
	f, err := factorise(ctx, residues)
	if len(f.free) != 1 {
		return nil, len(f.free) > 1, err
	}

	l, err := newLifter(ctx, equations, f)
	if err != nil {
		return nil, false, err
	}
	// Solutions are often far shorter than the bound, so try for one after 1, 4, 16, ... digits.
	for step, next := 1, 1; step <= l.maxDigits; step++ {
		if err := l.step(ctx); err != nil {
			return nil, false, err
		}
		if step == next || step == l.maxDigits {
			next *= 4
			if candidate := l.solution(ctx); candidate != nil && satisfies(ctx, equations, candidate) {
				return candidate, false, nil
			}
		}
	}
	return nil, false, context.Cause(ctx)
}

// equationsOf returns the coefficients of Σβ = 0 and of Σβx = 0 for each column. Given the first,
// a column may be measured from its minimum, so none is negative.
func equationsOf(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) ([][]big.Int, error) {
	rows, err := integersOf(ctx, x, examples)
	if err != nil {
		return nil, err
	}
	equations := [][]big.Int{make([]big.Int, rows.rows)}
	for i := range equations[0] {
		equations[0][i].SetInt64(1)
	}
	for _, c := range rows.columns {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		smallest := new(big.Int).Set(&c.values[0])
		for i := range c.values {
			if c.values[i].Cmp(smallest) < 0 {
				smallest.Set(&c.values[i])
			}
		}
		for i := range c.values {
			c.values[i].Sub(&c.values[i], smallest)
		}
		equations = append(equations, c.values)
	}
	return equations, nil
}

// satisfies multiplies a solution out. It reports false if cancelled.
func satisfies(ctx context.Context, equations [][]big.Int, solution []big.Int) bool {
	var sum big.Int
	return !slices.ContainsFunc(equations, func(equation []big.Int) bool {
		return ctx.Err() != nil || bigDot(&sum, equation, solution).Sign() != 0
	})
}

// bigDot sets sum to Σ a·b and returns it.
func bigDot(sum *big.Int, a, b []big.Int) *big.Int {
	var term big.Int
	sum.SetInt64(0)
	for i := range a {
		sum.Add(sum, term.Mul(&a[i], &b[i]))
	}
	return sum
}

// lifter solves the invertible part for a free unknown of 1, a digit in base prime at a time.
type lifter struct {
	factors
	limbs     [][][]uint64 // each equation's coefficients, the most significant limb first
	residual  []big.Int    // each right-hand side less the digits' contribution, divided by their modulus
	digits    [][]uint64
	maxDigits int // digits that are sure to determine the solution
}

func newLifter(ctx context.Context, equations [][]big.Int, f factors) (*lifter, error) {
	n := len(f.unknowns)
	l := &lifter{factors: f, limbs: make([][][]uint64, n), residual: make([]big.Int, n)}
	mask, hadamard := big.NewInt(1<<limbBits-1), 0
	var limb big.Int
	for i, at := range f.equations {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		equation, length := equations[at], 0
		for j := range equation {
			length = max(length, equation[j].BitLen())
		}
		hadamard += length + (bits.Len(uint(n))+1)/2
		l.residual[i].Neg(&equation[f.free[0]])
		for shift := (length - 1) / limbBits * limbBits; shift >= 0; shift -= limbBits {
			limbs := make([]uint64, n)
			for j, unknown := range f.unknowns {
				limbs[j] = limb.And(limb.Rsh(&equation[unknown], uint(shift)), mask).Uint64()
			}
			l.limbs[i] = append(l.limbs[i], limbs)
		}
	}
	// Numerators and the denominator are determinants, of at most hadamard bits each.
	l.maxDigits = (2*hadamard+4)/(limbBits-1) + 1
	return l, nil
}

// step finds the next digit of every unknown.
func (l *lifter) step(ctx context.Context) error {
	var sum, part, word big.Int
	digits := make([]uint64, len(l.residual))
	for i := range digits {
		digits[i] = part.Mod(&l.residual[i], bigPrime).Uint64()
	}
	l.solve(digits)
	for i, limbs := range l.limbs {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		sum.SetInt64(0)
		for _, limb := range limbs {
			hi, lo := wideDot(limb, digits)
			part.Add(part.Lsh(word.SetUint64(hi), 64), word.SetUint64(lo))
			sum.Add(sum.Lsh(&sum, limbBits), &part)
		}
		l.residual[i].QuoRem(sum.Sub(&l.residual[i], &sum), bigPrime, &part)
	}
	l.digits = append(l.digits, digits)
	return nil
}

// solution returns the simplest fractions that fit the digits so far, times their common
// denominator, or nil if there are none short enough for those digits to determine, or if
// cancelled.
func (l *lifter) solution(ctx context.Context) []big.Int {
	modulus := new(big.Int).Exp(bigPrime, big.NewInt(int64(len(l.digits))), nil)
	length := (modulus.BitLen() - 2) / 2
	solution := make([]big.Int, len(l.unknowns)+1)
	denominator := solution[l.free[0]].SetInt64(1)
	var value, product, digit big.Int
	for i, unknown := range l.unknowns {
		value.SetInt64(0)
		for _, digits := range slices.Backward(l.digits) {
			value.Add(product.Mul(&value, bigPrime), digit.SetUint64(digits[i]))
		}
		numerator, further := fraction(ctx, value.Mod(product.Mul(&value, denominator), modulus), modulus, length)
		for j := range solution {
			if ctx.Err() != nil {
				return nil
			}
			solution[j].Mul(&solution[j], further)
		}
		if denominator.BitLen() > length {
			return nil
		}
		solution[unknown].Set(numerator)
	}
	return solution
}

// fraction returns a numerator of at most length bits that is congruent to value·denominator, by
// stopping Euclid's algorithm half way. The denominator is not zero. It stops early if cancelled.
func fraction(ctx context.Context, value, modulus *big.Int, length int) (numerator, denominator *big.Int) {
	before, numerator := new(big.Int).Set(modulus), new(big.Int).Set(value)
	earlier, denominator := new(big.Int), big.NewInt(1)
	var quotient, product big.Int
	for numerator.BitLen() > length && ctx.Err() == nil {
		quotient.QuoRem(before, numerator, before)
		earlier.Sub(earlier, product.Mul(&quotient, denominator))
		before, numerator, earlier, denominator = numerator, before, denominator, earlier
	}
	return numerator, denominator
}
