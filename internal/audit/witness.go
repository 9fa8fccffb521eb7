package audit

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
)

// MaxCells limits the rows of a sparse witness times the features that they touch, since the proofs
// write the rows out in full.
const MaxCells = 1 << 27

// reduceLimit limits the work, to some seconds, for a witness with several redundant rows.
const reduceLimit = 2e10

// Witness reports whether these examples alone are proved non-separable, and whether
// they are a minimal such set. The rows must exist, but may repeat and come in any order.
//
// Every minimal witness within MaxCells is proved. One with redundant rows is too, unless it is
// too large for Decide.
func Witness(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (proved, minimal bool, err error) {
	needed, err := Reduce(ctx, x, examples)
	return needed != nil, needed != nil && len(needed) == len(examples), err
}

// Reduce returns those of the examples, in order, that make a minimal witness, or nil if it
// proves none.
//
// With z = y·(x, 1), rows are non-separable if and only if Σαz = 0 for some α ≥ 0 other than zero
// (Gordan's theorem). They are minimal if and only if that α is positive, and unique up to scale.
func Reduce(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) ([]dataset.Example, error) {
	columns, few := x.Sparse.TouchedColumns(examples, MaxCells/max(1, len(examples))-x.Width)
	if !few {
		return nil, nil
	}
	p := dataset.Project(x, examples, columns)
	needed, err := reduce(ctx, p.X, p.Examples)
	return p.Sources(needed), err
}

func reduce(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) ([]dataset.Example, error) {
	if len(examples) < 2 || !finite(x, examples) {
		return nil, nil
	}
	switch found, err := enclose(ctx, x, examples); {
	case err != nil || found == mixedSigns:
		return nil, err
	case found == allPositive:
		return slices.Clone(examples), nil
	}

	dependence, several, err := affineDependence(ctx, x, examples)
	if several {
		decision, err := Decide(ctx, x, examples, reduceLimit)
		return decision.Witness, err
	}
	var needed []dataset.Example
	balance := 0
	for i, coefficient := range dependence {
		if coefficient.Sign() != 0 {
			needed = append(needed, examples[i])
			balance += coefficient.Sign() * int(examples[i].Y())
		}
	}
	if balance != len(needed) && balance != -len(needed) {
		return nil, err
	}
	return needed, err
}

func finite(x *dataset.Matrix, examples []dataset.Example) bool {
	buffer := make([]float64, x.Width)
	for _, e := range examples {
		for _, value := range x.Values(e.Row(), buffer) {
			if dataset.NotFinite(value) {
				return false
			}
		}
	}
	return true
}
