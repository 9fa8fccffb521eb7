package audit

import (
	"context"
	"math"
	"math/big"
	"math/bits"

	"plabatch/internal/dataset"
)

// column is one feature of some rows, exactly: row i holds values[i]·2^exponent.
type column struct {
	feature  int
	exponent int
	values   []big.Int
}

// integers is some rows of a matrix. It leaves out constant columns, which the bias stands for.
type integers struct {
	rows    int
	columns []column
}

func integersOf(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (integers, error) {
	all := integers{rows: len(examples)}
	stored := make([][2]float64, len(examples))
	var part big.Int
	for j := range x.Features() {
		if ctx.Err() != nil {
			return integers{}, context.Cause(ctx)
		}
		c, varies := column{feature: j, exponent: math.MaxInt}, false
		for i, e := range examples {
			stored[i] = x.ExactAt(e.Row(), j)
			varies = varies || stored[i] != stored[0]
			for _, term := range stored[i] {
				_, exponent := oddPart(term)
				c.exponent = min(c.exponent, exponent)
			}
		}
		if !varies {
			continue
		}
		c.values = make([]big.Int, len(examples))
		for i, terms := range stored {
			for _, term := range terms {
				if odd, exponent := oddPart(term); odd != 0 {
					c.values[i].Add(&c.values[i], part.Lsh(part.SetInt64(odd), uint(exponent-c.exponent)))
				}
			}
		}
		all.columns = append(all.columns, c)
	}
	return all, nil
}

// oddPart writes a finite value as odd·2^exponent. Zero has the largest exponent.
func oddPart(value float64) (odd int64, exponent int) {
	if value == 0 {
		return 0, math.MaxInt
	}
	fraction, exponent := math.Frexp(value)
	odd = int64(fraction * (1 << 53))
	zeros := bits.TrailingZeros64(uint64(odd))
	return odd >> zeros, exponent - 53 + zeros
}
