package solver

import (
	"context"
	"math"

	"github.com/viterin/vek"

	"plabatch/internal/numeric/linalg"
)

const (
	// minRemainder is the minimum fraction of a square that may remain after cancellation, and
	// minPreciseRemainder is the same for a precise search.
	minRemainder, minPreciseRemainder = 0x1p-26, 0x1p-10
	// minOutside is the fraction of a point's squared length below which it lies in the span.
	minOutside = 0x1p-96
)

// batch is some violated points that may enter the active set. Matrix products project them all on
// the members' span, and each step then only updates the result.
type batch struct {
	ids    []member
	points []float64 // one after another

	// These matrices have a column for each point.
	width       int       // the number of points, padded
	negated     []float64 // what is left of the points to project, negated
	coordinates []float64 // along Q
	outside     []float64 // the products of the points' parts outside the span
	correction  []float64 // to the coordinates

	minFraction float64   // minRemainder or minPreciseRemainder
	slopes      []float64 // each point's product with the residual
	floors      []float64 // the minimum squared length outside the span that is not rounding error
	buffer      []float64
}

func (b *batch) row(matrix []float64, i int) []float64 { return matrix[i*b.width:][:b.width] }

// mulAdd adds left·right to sum, where both of those have a column for each point.
func (b *batch) mulAdd(sum []float64, left linalg.Left[float64], right []float64) {
	linalg.MulAdd(sum, b.width, left, right, b.width, b.width)
}

// enter admits the points that bring the target nearer, the best first, and drops the
// members that they make redundant. A point must have a violation beyond the tolerance. It reports
// whether there was one.
func (b *batch) enter(ctx context.Context, a *activeSet, tolerance float64, precise bool) (moved bool) {
	b.minFraction = minRemainder
	if precise {
		b.minFraction = minPreciseRemainder
	}
	b.project(ctx, a, precise)
	squared := float64(a.distance * a.distance)
	for step, trusted := 0, squared*b.minFraction; step < 2*len(b.ids) && squared > trusted && len(a.members) < a.size; step++ {
		j := b.steepest(tolerance * squared)
		if j < 0 || ctx.Err() != nil {
			break
		}
		moved, squared = true, squared-b.admit(a, j)
		for blocking := a.advance(); blocking >= 0; blocking = a.advance() {
			squared += b.remove(a, blocking)
		}
	}
	return moved
}

// project measures the points against the active set. One pass works from their products with the
// members, and so has half float64's digits. To be precise it projects again what each pass leaves,
// until that is mostly outside the span. It stops early if cancelled.
func (b *batch) project(ctx context.Context, a *activeSet, precise bool) {
	f, n, count := &a.factors, len(a.members), len(b.ids)
	b.width = padded(count)
	b.negated = linalg.Zeroed(b.negated, a.size*b.width)
	b.slopes, b.floors = linalg.Zeroed(b.slopes, b.width), linalg.Resized(b.floors, count)
	for j := range count {
		point := b.points[j*f.length:][:f.length]
		b.slopes[j] = linalg.Dot(point, a.residual)
		for k, value := range point[:a.size] {
			b.negated[k*b.width+j] = -value
		}
	}
	b.coordinates = linalg.Zeroed(b.coordinates, (n+2*count)*b.width)
	b.measure(ctx, a, b.coordinates)
	if !precise || n == 0 {
		return
	}
	b.correction = append(b.correction[:0], b.coordinates[:n*b.width]...)
	for pass, again := 1, true; again && pass < maxProjections; pass++ {
		b.subtractSpan(ctx, a, b.correction)
		clear(b.correction)
		again = b.measure(ctx, a, b.correction)
		vek.Add_Inplace(b.coordinates[:len(b.correction)], b.correction)
	}
	for j := range count {
		point := b.points[j*f.length:][:f.length]
		b.floors[j] = max(b.floors[j], minOutside*linalg.Dot(point, point))
	}
}

// measure adds to some zeros the coordinates of what is left of the points, and sets outside and
// floors. It reports whether that was mostly in the span, for any point.
func (b *batch) measure(ctx context.Context, a *activeSet, coordinates []float64) (mostlyInside bool) {
	f, n, count := &a.factors, len(a.members), len(b.ids)
	// Solve Rᵀ·coordinates = members·points by forward substitution, a tile's rows at a time.
	for first := 0; first < n && ctx.Err() == nil; first += linalg.TileRows {
		rows, to := min(linalg.TileRows, n-first), coordinates[first*b.width:]
		b.mulAdd(to, b.gather(a, first, rows), b.negated)
		b.mulAdd(to, linalg.RowMajor(f.Cells[first:], first, rows, f.Stride).Transposed(), coordinates)
		for i := first; i < first+rows; i++ {
			linalg.AddCombination(b.row(coordinates, i), f.Cells[first*f.Stride+i:], f.Stride, to, i-first)
			vek.MulNumber_Inplace(b.row(coordinates, i), -1/f.Row(i)[i])
		}
	}
	b.outside, b.buffer = linalg.Zeroed(b.outside, count*b.width), linalg.Zeroed(b.buffer, count*b.width)
	b.mulAdd(b.outside, linalg.RowMajor(b.negated, a.size, count, b.width).Transposed(), b.negated)
	b.mulAdd(b.buffer, linalg.RowMajor(coordinates, n, count, b.width).Transposed(), coordinates)
	for j := range count {
		whole := b.row(b.outside, j)[j]
		b.floors[j], mostlyInside = b.minFraction*whole, mostlyInside || b.row(b.buffer, j)[j] > whole/2
	}
	vek.Sub_Inplace(b.outside, b.buffer)
	f.work += int64(b.width*(n*(a.size+n/2)+count*(a.size+n))/tileSpeedup + (n+4*count)*f.length + 4*n*callWork)
	return mostlyInside
}

// subtractSpan takes from what is left of the points their part in the span, given its coordinates,
// which it consumes.
func (b *batch) subtractSpan(ctx context.Context, a *activeSet, coordinates []float64) {
	f, n := &a.factors, len(a.members)
	// Back substitution turns the coordinates into coefficients of the members.
	vek.Neg_Inplace(coordinates)
	for end := n; end > 0 && ctx.Err() == nil; end -= linalg.PanelRows {
		first := max(0, end-linalg.PanelRows)
		panel := coordinates[first*b.width:]
		b.mulAdd(panel, linalg.RowMajor(f.Cells[first*f.Stride+end:], end-first, n-end, f.Stride), coordinates[end*b.width:])
		for i := end - 1; i >= first; i-- {
			linalg.AddCombination(b.row(coordinates, i), f.Row(i)[i+1:], 1, coordinates[(i+1)*b.width:], end-i-1)
			vek.MulNumber_Inplace(b.row(coordinates, i), -1/f.Row(i)[i])
		}
		b.mulAdd(b.negated, b.gather(a, first, end-first).Transposed(), panel)
	}
	f.work += int64(b.width*n*(a.size+n/2)/tileSpeedup + n*f.length)
}

// gather returns some members' points as the rows of a matrix.
func (b *batch) gather(a *activeSet, first, count int) linalg.Left[float64] {
	b.buffer = b.buffer[:0]
	for _, vector := range a.factors.vectors[first : first+count] {
		b.buffer = append(b.buffer, vector...)
	}
	return linalg.RowMajor(b.buffer, count, a.size, a.factors.length)
}

// steepest returns the point that would lower the squared distance most, or -1 if none may enter.
func (b *batch) steepest(minSlope float64) int {
	best, gain := -1, 0.0
	for j, floor := range b.floors {
		if slope, outside := b.slopes[j], b.outside[j*b.width+j]; slope > minSlope && outside > floor && slope*slope > gain*outside {
			best, gain = j, slope*slope/outside
		}
	}
	return best
}

// admit makes point j a member, and returns the fall in the squared distance.
func (b *batch) admit(a *activeSet, j int) float64 {
	f, outside := &a.factors, math.Sqrt(b.row(b.outside, j)[j])
	along := vek.MulNumber_Into(b.row(b.coordinates, len(a.members)), b.row(b.outside, j), 1/outside)
	target := b.slopes[j] / outside
	b.buffer = vek.Neg_Into(b.buffer[:b.width], along)
	b.addOutside(along, b.buffer, target)
	b.slopes[j], b.row(b.outside, j)[j] = 0, 0
	f.append(b.points[j*f.length:][:f.length], b.coordinates[j:], b.width, outside)
	a.add(b.ids[j], target)
	f.work += int64(b.width*b.width + 4*len(a.members) + stepWork)
	return float64(target * target)
}

// remove drops member j, and returns the rise in the squared distance.
func (b *batch) remove(a *activeSet, j int) float64 {
	rotations, target := a.remove(j)
	for i, turn := range rotations {
		linalg.Rotate(b.row(b.coordinates, j+i), b.row(b.coordinates, j+i+1), turn.cos, turn.sin)
	}
	lost := b.row(b.coordinates, len(a.members))
	b.addOutside(lost, lost, target)
	for k := range b.floors {
		b.floors[k] = max(b.floors[k], b.minFraction*b.outside[k*b.width+k])
	}
	a.factors.work += int64(b.width*b.width + len(rotations)*(2*b.width+callWork))
	return float64(target * target)
}

// addOutside accounts for a direction that leaves the span, given the points' and the target's
// coordinates along it. signed is along itself, or its negation for a direction that joins the span.
func (b *batch) addOutside(along, signed []float64, target float64) {
	b.mulAdd(b.outside, linalg.RowMajor(along, len(b.ids), 1, 1), signed)
	linalg.AddScaled(b.slopes, target, signed)
}
