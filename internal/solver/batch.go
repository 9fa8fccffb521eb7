package solver

import (
	"context"
	"math"

	"plabatch/internal/linalg"
)

const (
	// leastOutside is the fraction of a candidate's squared length that must lie outside the span.
	// That part is found by subtraction, so below this it has too few digits left.
	leastOutside = 0x1p-26
	// leastGain ends a batch when its best step gains only this fraction of what its first did.
	leastGain = 1.0 / 16
)

// batch is some violated points that may enter the active set. One matrix product finds all their
// coordinates, from their products with the members, and each step then updates those. That is
// several times as fast as activeSet.enter, but has only half its digits.
type batch struct {
	ids    []member
	points []float64 // one after another

	width       int       // the number of candidates, padded
	negated     []float64 // the points, negated, as columns
	coordinates []float64 // along Q, a column for each point
	whole       []float64 // each point's squared length
	outside     []float64 // and that of its part outside the span
	slopes      []float64 // each point's product with the residual
	gathered    []float64
}

func (b *batch) row(i int) []float64 { return b.coordinates[i*b.width:][:b.width] }

// enter admits the candidates that bring the target nearer by enough, the best first. A candidate
// must have a violation beyond the tolerance. It reports whether there was one.
func (b *batch) enter(ctx context.Context, a *activeSet, tolerance float64) (moved bool) {
	b.prepare(ctx, a)
	squared, floor := float64(a.distance*a.distance), 0.0
	// As the squared distance is updated by subtraction, it is trusted only so far.
	for step, trusted := 0, squared*0x1p-20; step < 2*len(b.ids) && squared > trusted && len(a.members) < a.size; step++ {
		j, gain := b.steepest(tolerance * squared)
		if !(gain > floor) || ctx.Err() != nil {
			break
		}
		if squared -= b.admit(a, j); step == 0 {
			moved, floor = true, gain*leastGain
		}
		for blocking := a.advance(); blocking >= 0; blocking = a.advance() {
			squared += b.remove(a, blocking)
		}
	}
	return moved
}

// prepare measures the candidates against the active set. It stops early if cancelled.
func (b *batch) prepare(ctx context.Context, a *activeSet) {
	f, count := &a.factors, len(b.ids)
	b.width = padded(count)
	b.negated = linalg.Zeroed(b.negated, a.size*b.width)
	b.whole, b.slopes = linalg.Resized(b.whole, count), linalg.Resized(b.slopes, count)
	for j := range count {
		point := b.points[j*f.length:][:f.length]
		b.whole[j], b.slopes[j] = linalg.Dot(point, point), linalg.Dot(point, a.residual)
		for k, value := range point[:a.size] {
			b.negated[k*b.width+j] = -value
		}
	}
	b.outside = append(b.outside[:0], b.whole...)

	// Solve Rᵀ·coordinates = members·points by forward substitution, a tile's rows at a time.
	n := f.count()
	b.coordinates = linalg.Zeroed(b.coordinates, (n+2*count)*b.width)
	for first := 0; first < n && ctx.Err() == nil; first += linalg.TileRows {
		rows, to := min(linalg.TileRows, n-first), b.coordinates[first*b.width:]
		b.gathered = b.gathered[:0]
		for _, vector := range f.vectors[first : first+rows] {
			b.gathered = append(b.gathered, vector...)
		}
		linalg.MulAdd(to, b.width, linalg.RowMajor(b.gathered, rows, a.size, f.length), b.negated, b.width, b.width)
		linalg.MulAdd(to, b.width, linalg.RowMajor(f.r[first:], first, rows, f.stride).Transposed(), b.coordinates, b.width, b.width)
		for i := first; i < first+rows; i++ {
			linalg.AddCombination(b.row(i), f.r[first*f.stride+i:], f.stride, to, i-first)
			b.finishRow(i, f.row(i)[i])
		}
	}
	f.work += int64(b.width*n*(a.size+n/2)/tileSpeedup + count*4*(f.length+n))
}

// finishRow divides row i of the coordinates by minus R's diagonal, and takes it from the outside parts.
func (b *batch) finishRow(i int, diagonal float64) {
	row, factor := b.row(i)[:len(b.outside)], -1/diagonal
	for j := range row {
		row[j] *= factor
		b.outside[j] -= float64(row[j] * row[j])
	}
}

// steepest returns the candidate that would lower the squared distance most, and by how much.
func (b *batch) steepest(leastSlope float64) (best int, gain float64) {
	for j, slope := range b.slopes {
		if outside := b.outside[j]; slope > leastSlope && outside > leastOutside*b.whole[j] && slope*slope > gain*outside {
			best, gain = j, slope*slope/outside
		}
	}
	return best, gain
}

// admit makes candidate j a member, and returns the fall in the squared distance.
func (b *batch) admit(a *activeSet, j int) float64 {
	f, n := &a.factors, len(a.members)
	point, outside, row := b.points[j*f.length:][:f.length], math.Sqrt(b.outside[j]), b.row(n)
	clear(row)
	linalg.AddCombination(row, point, 1, b.negated, a.size)
	linalg.AddCombination(row, b.coordinates[j:], b.width, b.coordinates, n)
	b.finishRow(n, outside)

	target := b.slopes[j] / outside
	for k := range b.slopes {
		b.slopes[k] -= float64(row[k] * target)
	}
	b.slopes[j], b.outside[j] = 0, 0
	f.append(point, b.coordinates[j:], b.width, outside)
	a.add(b.ids[j], target)
	f.work += int64(b.width*(a.size+n) + stepWork)
	return float64(target * target)
}

// remove drops member j, and returns the rise in the squared distance.
func (b *batch) remove(a *activeSet, j int) float64 {
	rotations, target := a.remove(j)
	for i, turn := range rotations {
		linalg.Rotate(b.row(j+i), b.row(j+i+1), turn.cos, turn.sin)
	}
	for k, lost := range b.row(len(a.members))[:len(b.slopes)] {
		b.slopes[k] += float64(lost * target)
		b.outside[k] += float64(lost * lost)
	}
	a.factors.work += int64(len(rotations) * (2*b.width + callWork))
	return float64(target * target)
}
