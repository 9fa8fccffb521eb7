package dataset

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/sched/work"
)

// Scaler standardises columns: a value x becomes (x - Mean)·Gain. A nil Scaler changes nothing.
//
// Each column is summed in the order of the rows, so its scale is the same on every CPU and beside any other columns.
type Scaler struct {
	Mean []float64
	Gain []float64 // one over the sample standard deviation, or 1 for a constant column
	// Constant lists the columns that vary only by rounding. They scale to almost zero.
	Constant []int
	// Tokens counts the columns that occur and are scaled by their inverse document frequencies.
	Tokens int
	Statistics
}

// Scaling says which columns a Scaler does not standardise.
type Scaling struct {
	// KeepBinary leaves 0/1 columns unscaled. Standardised, a rare 1 would swamp the other columns.
	KeepBinary bool
	// KeepZeros lists the dense columns that are scaled as sparse ones are.
	KeepZeros []int
	// Texts has the range of each text's features. They are scaled by their inverse document frequencies.
	Texts [][2]int
	// Robust leaves outliers out of the statistics, and scales sparse columns by their mean size in place of their largest.
	Robust bool
	// Bounded says that the dense columns can have no outliers.
	Bounded bool
}

// Statistics describes the columns, missing values aside, however they are scaled.
type Statistics struct {
	Centre, Deviation []float64
	// Low and High are the extremes of the dense columns, or 0 for one without values.
	Low, High []float64
	// Outlying lists the columns that have outliers.
	Outlying []int
}

const (
	// spanCells is about how many cells one worker takes at once.
	spanCells = 1 << 20
	// momentRows is how many rows one worker sums at once. It decides the rounding, so it must not vary.
	momentRows = 2048
	// maxGain keeps weights finite when they are taken back to the input's units.
	maxGain = 0x1p960
)

// SpanRows returns how many rows of the given width make a span worth handing to a worker.
func SpanRows(width int) int { return max(1, spanCells/max(width, 1)) }

// FitScaler measures the given rows of x, of which there must be at least one.
func FitScaler(ctx context.Context, pool *work.Pool, x *Matrix, rows []int32, scaling Scaling) (*Scaler, error) {
	s := new(Scaler)
	if err := s.standardise(ctx, pool, x, rows); err != nil {
		return nil, err
	}
	if scaling.Robust && !scaling.Bounded {
		s.trimOutliers(x, rows, scaling.KeepZeros)
	}
	s.Centre = slices.Clone(s.Mean)
	if scaling.KeepBinary {
		columns := make([]int, 0, 64) // on the stack, if that is enough
		for j := range x.Width {
			columns = append(columns, j)
		}
		for _, j := range x.columnsWhere(columns, rows, func(_ int, value float64) bool { return value == 0 || value == 1 || NotFinite(value) }) {
			s.Mean[j], s.Gain[j] = 0, 1
		}
	}
	s.addSparse(x, rows)
	s.keepZeros(x, rows, scaling)
	s.ignoreRoundingNoise(x, rows)
	return s, nil
}

func (s *Scaler) standardise(ctx context.Context, pool *work.Pool, x *Matrix, rows []int32) error {
	if x.Width == 0 {
		return nil
	}
	origin, total, err := x.measure(ctx, pool, rows)
	if err != nil {
		return err
	}
	width := x.Width
	s.Mean, s.Gain, s.Deviation, s.Low, s.High = total.sums[:width:width], total.squares[:width:width], make([]float64, width), total.lows, total.highs
	var unsafe []int
	for j := range width {
		if squares := total.squares[j]; squares < 0x1p900 && (squares > 0x1p-900 || x.IsFloat32()) {
			s.set(j, columnMoments{origin[j], total.sums[j], squares, float64(len(rows)), 1})
		} else {
			unsafe = append(unsafe, j)
		}
	}
	for i, m := range carefulMoments(x, rows, unsafe) {
		s.set(unsafe[i], m)
	}
	for j := range width {
		if NotFinite(s.Low[j]) || NotFinite(s.High[j]) { // an infinity is a missing value
			values := slices.Collect(x.Column(j, rows))
			if s.Low[j], s.High[j] = 0, 0; len(values) > 0 {
				s.Low[j], s.High[j] = slices.Min(values), slices.Max(values)
			}
		}
		s.Low[j], s.High[j] = s.Low[j]+0, s.High[j]+0 // -0 becomes 0
	}
	return nil
}

// columnMoments sums a column's differences from an origin, and their squares, after multiplying it by shrink.
type columnMoments struct{ origin, sum, squares, count, shrink float64 }

func (m *columnMoments) add(value float64) {
	if value = float64(value * m.shrink); m.count == 0 {
		m.origin = value
	}
	difference := value - m.origin
	m.sum, m.squares, m.count = m.sum+difference, m.squares+float64(difference*difference), m.count+1
}

func (m *columnMoments) deviation() float64 {
	if variance := (m.squares - float64(m.sum*(m.sum/m.count))) / (m.count - 1); variance > 0 {
		return math.Sqrt(variance)
	}
	return 0
}

func (s *Scaler) set(j int, m columnMoments) {
	deviation := m.deviation()
	s.Mean[j], s.Gain[j], s.Deviation[j] = (m.origin+m.sum/max(m.count, 1))/m.shrink, 1, min(deviation/m.shrink, math.MaxFloat64)
	if deviation > 0 {
		if s.Gain[j] = min(m.shrink/deviation, maxGain); m.shrink < 0x1p-1022 {
			s.Mean[j] = 0 // x - mean could overflow
		}
	}
}

// carefulMoments measures columns that have missing values, or whose squares overflow or underflow.
func carefulMoments(x *Matrix, rows []int32, columns []int) []columnMoments {
	if len(columns) == 0 {
		return nil
	}
	moments, buffer := make([]columnMoments, len(columns)), make([]float64, x.Width)
	for _, row := range rows {
		values := x.Row(int(row), buffer)
		for i, j := range columns {
			if size := math.Abs(values[j]); size > moments[i].shrink && size <= math.MaxFloat64 {
				moments[i].shrink = size
			}
		}
	}
	for i := range moments {
		moments[i].shrink = shrinkFor(moments[i].shrink)
	}
	for _, row := range rows {
		values := x.Row(int(row), buffer)
		for i, j := range columns {
			if !NotFinite(values[j]) {
				moments[i].add(values[j])
			}
		}
	}
	return moments
}

// shrinkFor returns the power of two that takes a size to about 1.
func shrinkFor(size float64) float64 {
	_, exponent := math.Frexp(size)
	return math.Ldexp(1, -max(exponent, -1000))
}

// A column varies only by rounding if its deviation is under this share of its mean: a few hundred
// roundings of a float64, or a few of a float32.
const roundingOfFloat64, roundingOfFloat32 = 0x1p-44, 0x1p-22

// ignoreRoundingNoise keeps a column that is constant but for rounding from being scaled up into a feature.
// Integers are exact, so they are exempt.
func (s *Scaler) ignoreRoundingNoise(x *Matrix, rows []int32) {
	var nearlyConstant []int
	for j, gain := range s.Gain {
		if math.Abs(s.Mean[j])*gain*roundingOfFloat32 > 1 && gain != 1 {
			nearlyConstant = append(nearlyConstant, j)
		}
	}
	if nearlyConstant == nil {
		return
	}
	whole := x.columnsWhere(slices.Clone(nearlyConstant), rows, func(_ int, value float64) bool { return value == math.Trunc(value) })
	fitFloat32 := x.columnsWhere(slices.Clone(nearlyConstant), rows, func(_ int, value float64) bool { return value == float64(float32(value)) })
	for _, j := range nearlyConstant {
		size := math.Abs(s.Mean[j])
		if !slices.Contains(whole, j) && (slices.Contains(fitFloat32, j) || size*s.Gain[j]*roundingOfFloat64 > 1) {
			s.Constant, s.Gain[j] = append(s.Constant, j), min(1/size, maxGain)
		}
	}
}

// Apply returns the given rows of x, in that order, standardised and rounded to float32. It calls visit, perhaps
// concurrently, with each span of the result while that is in the cache.
func (s *Scaler) Apply(ctx context.Context, pool *work.Pool, from Allocator, x *Matrix, rows []int32, visit func(scaled *Matrix, from, to int)) (Matrix, error) {
	const cachedCells = 1 << 16
	scaled, err := NewMatrix(from, len(rows), x.Width, true)
	if err == nil {
		scaled.Sparse, err = gatherSparse(ctx, pool, from, x.Sparse, rows, s.Gain[x.Width:])
	}
	if err != nil {
		return scaled, err
	}
	return scaled, pool.Spans(ctx, len(rows), SpanRows(x.Width), func(_, first, end int) error {
		for from, step := first, max(cachedCells/max(x.Width, 16), 16); from < end; from += step {
			to := min(from+step, end)
			if into, mean := scaled.F32[from*x.Width:to*x.Width], s.Mean[:x.Width]; x.IsFloat32() {
				scaleRows(into, mean, s.Gain, x.F32, rows[from:to])
			} else {
				scaleRows(into, mean, s.Gain, x.F64, rows[from:to])
			}
			s.clip(scaled.Slice(from, to))
			visit(&scaled, from, to)
		}
		return nil
	})
}

// Reach returns how far a dense column's furthest value is from its Mean.
func (s *Scaler) Reach(j int) float64 {
	return max(math.Abs(s.Low[j]-s.Mean[j]), math.Abs(s.High[j]-s.Mean[j]))
}

// Unscale takes a plane from standardised units to the input's.
func (s *Scaler) Unscale(p Plane) Plane {
	if s != nil {
		p.W = slices.Clone(p.W)
		s.UnscaleInPlace(&p)
	}
	return p
}

// UnscaleInPlace is Unscale without a copy.
func (s *Scaler) UnscaleInPlace(p *Plane) {
	if s == nil {
		return
	}
	w, bias := p.W, p.Bias
	for j := range w {
		w[j] *= s.Gain[j]
		bias -= float64(w[j] * s.Mean[j])
	}
	p.Bias = bias
}

// Scale takes a plane from the input's units to standardised ones.
func (s *Scaler) Scale(p Plane) Plane {
	if s == nil {
		return p
	}
	out := Plane{W: make([]float64, len(p.W)), Bias: p.Bias}
	for j, weight := range p.W {
		out.W[j] = weight / s.Gain[j]
		out.Bias += float64(weight * s.Mean[j])
	}
	return out
}

// addSparse adds the sparse columns, unscaled, with their statistics.
func (s *Scaler) addSparse(x *Matrix, rows []int32) {
	if x.Sparse == nil {
		return
	}
	extended := func(values []float64) []float64 { return slices.Concat(values, make([]float64, x.Sparse.Width)) }
	s.Mean, s.Gain, s.Centre, s.Deviation = extended(s.Mean), extended(s.Gain), extended(s.Centre), extended(s.Deviation)
	sums, squares := s.Centre[x.Width:], s.Deviation[x.Width:]
	for _, row := range rows {
		columns, values := x.Sparse.Row(int(row))
		for k, value := range values {
			sums[columns[k]] += value
			squares[columns[k]] += float64(value * value)
		}
		for _, column := range columns[len(values):] {
			sums[column]++
		}
	}
	if x.Sparse.Values == nil {
		copy(squares, sums)
	}
	for j, sum := range sums {
		m := columnMoments{sum: sum, squares: squares[j], count: float64(len(rows))}
		s.Gain[x.Width+j], sums[j], squares[j] = 1, sum/m.count, m.deviation()
	}
}

// keepZeros divides some dense columns, and all the sparse ones, by a size of their values. That keeps their
// zeros zero, and leaves 0/1 columns as they are.
func (s *Scaler) keepZeros(x *Matrix, rows []int32, scaling Scaling) {
	width := x.Width
	if x.Sparse != nil && (x.Sparse.Values != nil || scaling.Texts != nil) {
		width = x.Features()
	} else if len(scaling.KeepZeros) == 0 {
		return
	}
	sizes, buffer := make([]nonZeros, width), make([]float64, x.Width)
	add := func(j int, value float64) {
		size, to := math.Abs(value), &sizes[j]
		if to.squares += float64(size * size); size > to.largest {
			to.largest, to.others, to.count = size, to.others+to.largest, to.count+1
		} else if size > 0 {
			to.others, to.count = to.others+size, to.count+1
		}
	}
	for _, row := range rows {
		values := x.Row(int(row), buffer)
		for _, j := range scaling.KeepZeros {
			add(j, values[j])
		}
		if x.Width < width {
			for column, value := range x.Sparse.All(int(row)) {
				add(x.Width+column, value)
			}
		}
	}
	for _, j := range scaling.KeepZeros {
		s.Mean[j], s.Gain[j] = 0, 1
	}
	for _, text := range scaling.Texts {
		s.setIDF(s.Gain[text[0]:text[1]], sizes[text[0]:text[1]], float64(len(rows)))
		clear(sizes[text[0]:text[1]])
	}
	for j, size := range sizes {
		const minValues, wildRatio = 8, 1000
		typical := size.largest
		if others := size.others / (size.count - 1); scaling.Robust && size.count >= minValues && size.largest > wildRatio*others {
			share := size.count / float64(len(rows))
			typical, s.Centre[j], s.Deviation[j], s.Outlying = others, share*others, math.Sqrt(share)*others, append(s.Outlying, j)
		} else if scaling.Robust {
			typical = min(size.others+size.largest, math.MaxFloat64) / size.count
		}
		if typical > 0 {
			s.Gain[j] = min(1/typical, maxGain)
		}
	}
}

// nonZeros describes the sizes of a column's values that are not zero. others sums all but the largest.
type nonZeros struct{ largest, others, count, squares float64 }

// setIDF sets the gains of a text's tokens to scikit-learn's smoothed idf, times a constant that gives the rows a root mean
// square length of 4. That weighs a text as much as 16 standardised numbers.
func (s *Scaler) setIDF(gains []float64, tokens []nonZeros, rows float64) {
	const length, steps = 4, 256
	var squares float64
	for j, token := range tokens {
		gains[j] = 1 + math.Round(steps*math.Log((1+rows)/(1+token.count)))/steps // rounded, since CPUs differ in the last digit
		s.Tokens += int(min(token.count, 1))
		squares += float64(gains[j] * gains[j] * token.squares)
	}
	if squares > 0 {
		vek.MulNumber_Inplace(gains, length/math.Sqrt(squares/rows))
	}
}
