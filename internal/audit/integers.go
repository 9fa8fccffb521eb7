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
	rows, rests := make([][]float64, len(examples)), make([][]int16, len(examples))
	for i, e := range examples {
		rows[i] = x.FullRow(e.Row(), make([]float64, x.Features()))
		rests[i] = x.RowResidual(e.Row())
	}
	rest := func(i, j int) float64 {
		if j >= len(rests[i]) {
			return 0
		}
		return float64(rests[i][j])
	}

	all := integers{rows: len(rows)}
	var part big.Int
	for j := range x.Features() {
		if ctx.Err() != nil {
			return integers{}, context.Cause(ctx)
		}
		c, varies := column{feature: j, exponent: math.MaxInt}, false
		for i, row := range rows {
			varies = varies || row[j] != rows[0][j] || rest(i, j) != rest(0, j)
			_, valueExponent := oddPart(row[j])
			_, restExponent := oddPart(rest(i, j))
			c.exponent = min(c.exponent, valueExponent, restExponent)
		}
		if !varies {
			continue
		}
		c.values = make([]big.Int, len(rows))
		for i, row := range rows {
			for _, value := range [...]float64{row[j], rest(i, j)} {
				if odd, exponent := oddPart(value); odd != 0 {
					c.values[i].Add(&c.values[i], part.Lsh(part.SetInt64(odd), uint(exponent-c.exponent)))
				}
			}
		}
		all.columns = append(all.columns, c)
	}
	return all, nil
}

// oddPart writes a finite value as odd·2^exponent. Zero has the greatest exponent.
func oddPart(value float64) (odd int64, exponent int) {
	if value == 0 {
		return 0, math.MaxInt
	}
	fraction, exponent := math.Frexp(value)
	odd = int64(fraction * (1 << 53))
	zeros := bits.TrailingZeros64(uint64(odd))
	return odd >> zeros, exponent - 53 + zeros
}
