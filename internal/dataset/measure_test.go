package dataset

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachAwkwardMatrix gives matrices with some of their rows. The columns are clean, or have some or only NaN and infinities.
func eachAwkwardMatrix(test func(m *Matrix, rows []int32)) {
	r, missing := rand.New(rand.NewPCG(1, 1)), []float64{math.NaN(), math.Inf(1), math.Inf(-1)}
	for _, count := range []int{1, 2, 5, 6, 18, 53, 54, 1296, 2*momentRows + 1, 31104} {
		for _, width := range []int{1, 7, 9} {
			for _, narrow := range []bool{false, true} {
				m := matrixOf(count+3, width, narrow, func(_, j int) float64 {
					if j == 1 && r.IntN(4) == 0 || j == 2 {
						return missing[r.IntN(3)]
					} else if j == 3 && r.IntN(4) == 0 || j == 4 {
						return missing[0]
					}
					return 10*float64(j-6) + r.NormFloat64()
				})
				var rows []int32
				for _, row := range r.Perm(m.Rows)[:count] {
					rows = append(rows, int32(row))
				}
				test(&m, rows)
			}
		}
	}
}

func finiteValues(m *Matrix, j int, rows []int32) (values []float64) {
	for _, row := range rows {
		if x := m.At(int(row), j); !math.IsNaN(x) && !math.IsInf(x, 0) {
			values = append(values, x)
		}
	}
	return values
}

func TestExtremesAndCountsOutsideThemSkipMissingValues(t *testing.T) {
	eachAwkwardMatrix(func(m *Matrix, rows []int32) {
		s := must(FitScaler(t.Context(), nil, m, rows, Scaling{Robust: true}))
		low, high, got, want := make([]float64, m.Width), make([]float64, m.Width), make([]int64, m.Width), make([]int64, m.Width)
		for j := range m.Width {
			values := finiteValues(m, j, rows)
			if len(values) > 0 {
				low[j], high[j] = slices.Min(values), slices.Max(values)
			}
			if s.Low[j] != low[j] || s.High[j] != high[j] {
				t.Errorf("%d rows, column %d: from %v to %v, want %v to %v", len(rows), j, s.Low[j], s.High[j], low[j], high[j])
			}
			low[j], high[j] = low[j]+float64((j+1)%2), high[j]-float64(j%3)
			got[j], want[j] = 7, 7
			for _, x := range values {
				if x < low[j] || x > high[j] {
					want[j]++
				}
			}
		}
		if m.CountOutside(got, low, high, rows); !slices.Equal(got, want) {
			t.Errorf("%d rows: counted %v, want %v", len(rows), got, want)
		}
	})
}

func medianOfThirds(values []float64) float64 {
	third := len(values) / 3
	if third == 0 {
		return values[0]
	}
	medians := []float64{medianOfThirds(values[:third]), medianOfThirds(values[third : 2*third]), medianOfThirds(values[2*third:])}
	slices.Sort(medians)
	return medians[1]
}

func TestSpreadsAreMediansOfDistancesBetweenPairs(t *testing.T) {
	pairs := map[int]int{2: 1, 5: 1, 6: 3, 18: 9, 53: 9, 54: 27, 1296: 81, 2*momentRows + 1: 81, 31104: 243}
	eachAwkwardMatrix(func(m *Matrix, rows []int32) {
		want, half, count := make([]float64, m.Width), len(rows)/2, pairs[len(rows)]
		for j := 0; j < m.Width && count > 0; j++ {
			distances := make([]float64, count)
			for i := range distances {
				if pair := finiteValues(m, j, []int32{rows[i*half/count], rows[half+i*half/count]}); len(pair) == 2 {
					distances[i] = math.Abs(pair[0] - pair[1])
				}
			}
			want[j] = medianOfThirds(distances)
		}
		// The median distance between two standard normal values is 0.95.
		if got := m.Spreads(rows); !slices.Equal(got, want) || count > 27 && math.Abs(got[0]-0.95) > 0.5 {
			t.Errorf("%d rows: got %v, want %v", len(rows), got, want)
		}
	})
}
