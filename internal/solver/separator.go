package solver

import (
	"context"
	"math"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

const (
	// perturbationCells limits the cells scored in trying multiples of a plane.
	perturbationCells = 1 << 18
	// maxPerturbations is enough to separate neighbouring 64-bit integers, whose scores share most float64s.
	maxPerturbations = 1 << 14
	// maxAudits is how many roundings of one plane, at one length, get a full audit.
	maxAudits = 3
)

// auditedSeparator returns a multiple of the plane that passes the audit, or nil. It has the norm of the
// rule's weights, unless float64 can hold no separator of that size. The support is the examples
// nearest the plane.
func (s *search) auditedSeparator(ctx context.Context, plane dataset.Plane, support []dataset.Example) (*dataset.Plane, error) {
	length := exact.Norm(s.Scaler.Scale(plane).W, 0)
	wanted := exact.Norm(s.Scaler.Scale(s.Start).W, 0)
	if wanted == 0 {
		wanted = 1
	}
	for _, sized := range [...]dataset.Plane{scaled(scaled(plane, 1/length), wanted), plane} {
		if passed, err := s.auditMultiples(ctx, sized, support); passed != nil || err != nil {
			return passed, err
		}
	}
	return nil, nil
}

// auditMultiples audits the plane, and then multiples of it that differ in the tenth digit. When
// the classes are about an ulp apart, a float64 bias fits between them at some scales only.
func (s *search) auditMultiples(ctx context.Context, plane dataset.Plane, support []dataset.Example) (*dataset.Plane, error) {
	cells := max(1, len(support)) * s.X.Features()
	tries := min(maxPerturbations, 1+perturbationCells/cells)
	for try, audits := 0, 0; try <= tries && audits < maxAudits && representable(plane); try++ {
		perturbed := plane
		if try > 0 {
			_, jitter := math.Modf(math.Sqrt(float64(try)))
			perturbed = scaled(plane, 1+float64(jitter*0x1p-32))
			s.work += int64(2 * exactWork * cells)
			if !centreBias(ctx, s.X, &perturbed, support) {
				continue
			}
		}
		audits++
		s.work += int64(len(s.Examples) * s.X.Features())
		if passed, err := audit.Separates(ctx, s.pool, s.X, perturbed, s.Examples); err != nil {
			return nil, err
		} else if passed {
			return &perturbed, nil
		}
	}
	return nil, context.Cause(ctx)
}

// centreBias moves the plane midway between the examples' two classes, and
// reports whether it then separates them. It reports false if cancelled.
func centreBias(ctx context.Context, x *dataset.Matrix, plane *dataset.Plane, examples []dataset.Example) bool {
	positive, negative := math.Inf(1), math.Inf(-1)
	for _, e := range examples {
		if ctx.Err() != nil {
			return false
		}
		if score := x.Score(*plane, e.Row()); e.Y() > 0 {
			positive = min(positive, score)
		} else {
			negative = max(negative, score)
		}
	}
	bias := plane.Bias - (float64(positive/2) + float64(negative/2))
	moved := plane.Bias - bias
	plane.Bias = bias
	return negative < moved && moved < positive
}

func scaled(plane dataset.Plane, factor float64) dataset.Plane {
	out := dataset.Plane{W: make([]float64, len(plane.W)), Bias: plane.Bias * factor}
	for j, weight := range plane.W {
		out.W[j] = float64(weight*factor) + 0 // the sum turns -0 into 0
	}
	return out
}

func representable(plane dataset.Plane) bool {
	return exact.Norm(plane.W, plane.Bias) <= math.MaxFloat64
}
