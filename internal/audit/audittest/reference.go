// Package audittest gives tests awkward data, and a slow checker on math/big that shares no
// arithmetic with the audit.
package audittest

import (
	"math/big"

	"plabatch/internal/dataset"
)

// cell returns a stored value, or the bias's 1 for the column after the last.
func cell(x *dataset.Matrix, row, column int) *big.Rat {
	at := row*x.Width + column
	switch {
	case column == x.Width:
		return big.NewRat(1, 1)
	case x.IsFloat32():
		return exactly(float64(x.F32[at]))
	case x.Residual != nil:
		return new(big.Rat).Add(exactly(x.F64[at]), big.NewRat(int64(x.Residual[at]), 1))
	}
	return exactly(x.F64[at])
}

func exactly(value float64) *big.Rat { return new(big.Rat).SetFloat64(value) }

// Sign returns the sign of y·score.
func Sign(x *dataset.Matrix, plane dataset.Plane, e dataset.Example) int {
	return Score(x, plane, e.Row()).Sign() * int(e.Y())
}

// Score returns the true score of a row of a dense matrix.
func Score(x *dataset.Matrix, plane dataset.Plane, row int) *big.Float {
	const precision = 4400 // holds any sum of float64 products
	score := new(big.Float).SetPrec(precision).SetFloat64(plane.Bias)
	for j, weight := range plane.W {
		term := new(big.Float).SetPrec(precision).SetRat(cell(x, row, j))
		score.Add(score, term.Mul(term, big.NewFloat(weight)))
	}
	return score
}

// Separates reports whether the plane classifies every example.
func Separates(x *dataset.Matrix, plane dataset.Plane, examples []dataset.Example) bool {
	for _, e := range examples {
		if Sign(x, plane, e) <= 0 {
			return false
		}
	}
	return true
}

// Minimal reports whether the examples are a minimal witness: all but the last are independent,
// and the last is a negative combination of every one of them.
func Minimal(x *dataset.Matrix, examples []dataset.Example) bool {
	last := len(examples) - 1
	if last < 1 || last > x.Width+1 {
		return false
	}
	rows := make([][]*big.Rat, x.Width+1)
	for j := range rows {
		for _, e := range examples {
			rows[j] = append(rows[j], new(big.Rat).Mul(exactly(e.Y()), cell(x, e.Row(), j)))
		}
	}
	for k := range last {
		if !eliminate(rows, k) {
			return false
		}
	}
	for j, row := range rows {
		if j < last && row[last].Sign()*row[j].Sign() >= 0 || j >= last && row[last].Sign() != 0 {
			return false
		}
	}
	return true
}

// eliminate clears column k outside row k, and reports whether there was a pivot to do it with.
func eliminate(rows [][]*big.Rat, k int) bool {
	for j := k + 1; j < len(rows) && rows[k][k].Sign() == 0; j++ {
		rows[k], rows[j] = rows[j], rows[k]
	}
	if rows[k][k].Sign() == 0 {
		return false
	}
	for j, row := range rows {
		if j == k {
			continue
		}
		factor := new(big.Rat).Quo(row[k], rows[k][k])
		for i := k; i < len(row); i++ {
			row[i].Sub(row[i], new(big.Rat).Mul(factor, rows[k][i]))
		}
	}
	return true
}

// Conflict reports whether a few examples cannot be separated, by trying every subset.
func Conflict(x *dataset.Matrix, examples []dataset.Example) bool {
	for mask := range 1 << len(examples) {
		var subset []dataset.Example
		for i, e := range examples {
			if mask>>i&1 == 1 {
				subset = append(subset, e)
			}
		}
		if Minimal(x, subset) {
			return true
		}
	}
	return false
}
