package dataset

import (
	"iter"
	"math"
	"slices"
)

const (
	// A value is an outlier beyond outlierDistance times the median distance from the median.
	outlierDistance = 50
	// Outliers are left out only if they inflate the standard deviation by minInflation.
	minInflation = 10
	// They must also be under one row in outlierOdds, or they are a cluster.
	outlierOdds = 8
	// MaxScaled is where a scaled outlier is clipped, so that its square is a finite float32.
	MaxScaled = 0x1p40
)

// Sample yields the indices of up to limit of n rows, evenly spaced.
func Sample(n, limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, count := 0, min(n, limit); i < count; i++ {
			if !yield(i * n / count) {
				return
			}
		}
	}
}

// SortedSample returns a dense feature's values in up to limit of some rows, less those that are missing. It reuses buffer.
func (m *Matrix) SortedSample(feature int, rows []int32, limit int, buffer []float64) []float64 {
	values := buffer[:0]
	for i := range Sample(len(rows), limit) {
		if value := m.At(int(rows[i]), feature); !NotFinite(value) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// trimOutliers measures again each column whose deviation comes from a few extreme values, such as a sentinel of -9999.
// Scaled by that deviation, its other values would be too close together to learn from.
func (s *Scaler) trimOutliers(x *Matrix, rows []int32, except []int) {
	const sampleRows, minDistances = 512, 4
	var values, distances []float64
	for j, deviation := range s.Deviation {
		if _, excepted := slices.BinarySearch(except, j); excepted || deviation == 0 || variesOnScale(x, rows, j, deviation) {
			continue
		}
		values, distances = x.SortedSample(j, rows, sampleRows, values), distances[:0]
		for _, value := range values {
			if distance := math.Abs(value - values[len(values)/2]); distance > 0 {
				distances = append(distances, distance)
			}
		}
		// A column that seldom leaves its median has too few other values to measure.
		if len(distances) < minDistances {
			continue
		}
		slices.Sort(distances)
		median, typical := values[len(values)/2], distances[len(distances)/2]
		bulk := columnMoments{shrink: shrinkFor(typical)}
		for _, value := range values {
			if math.Abs(value-median) <= outlierDistance*typical {
				bulk.add(value)
			}
		}
		trimmed, outliers := bulk.deviation()/bulk.shrink, len(values)-int(bulk.count)
		switch last := len(values) - 1; {
		case int(bulk.count) == len(rows) || trimmed == 0 || trimmed*minInflation >= deviation:
		case outliers*outlierOdds < len(values):
			s.set(j, bulk)
			s.Outlying = append(s.Outlying, j)
		case values[0] == values[outliers-1] && values[outliers] > values[0] || values[last] == values[last+1-outliers] && values[last-outliers] < values[last]:
			s.Outlying = append(s.Outlying, j) // a common sentinel is only reported
		}
	}
}

// variesOnScale is a quick test that most columns pass: several pairs of rows differ by about the deviation.
func variesOnScale(x *Matrix, rows []int32, j int, deviation float64) bool {
	const pairs = 12
	found, needed := 0, min(3, 1+len(rows)/(2*outlierOdds))
	for i := range Sample(len(rows)/2, pairs) {
		if gap := math.Abs(x.At(int(rows[i]), j)-x.At(int(rows[len(rows)/2+i]), j)) / deviation; gap > 0.3 && gap < 1.9 {
			if found++; found == needed {
				return true
			}
		}
	}
	return false
}

func (s *Scaler) clip(scaled Matrix) {
	for _, j := range s.Outlying {
		for i := 0; i < scaled.Rows && j < scaled.Width; i++ {
			scaled.Set(i, j, min(max(scaled.At(i, j), -MaxScaled), MaxScaled))
		}
	}
}
