package dataset

import (
	"math"
	"testing"

	"plabatch/internal/sched/work"
)

func TestTokensAreScaledByTheirIDF(t *testing.T) {
	// A number, and then tokens that 4, 2, 1 and none of the first four rows have.
	cells := [][]float64{{9, 1, 0, 0, 0}, {3, 0.6, 0.8, 0, 0}, {1, 0.8, 0.6, 0, 0}, {4, 0.6, 0, 0.8, 0}, {5, 0, 0, 0.6, 0.8}}
	x := matrixOf(len(cells), 5, false, func(row, column int) float64 { return cells[row][column] })
	s := must(FitScaler(t.Context(), work.NewPool(1), &x, []int32{0, 1, 2, 3}, Scaling{KeepZeros: []int{1, 2, 3, 4}, Texts: [][2]int{{1, 5}}}))
	var squares float64
	for j, documents := range []float64{4, 2, 1, 0} {
		if got, want := s.Gain[1+j]/s.Gain[1], 1+math.Log(5/(1+documents)); math.Abs(got-want) > 1.0/512 || s.Mean[1+j] != 0 {
			t.Errorf("token %d has the idf %v and the mean %v, want %v and 0", j, got, s.Mean[1+j], want)
		}
		for _, row := range cells[:4] {
			scaled := row[1+j] * s.Gain[1+j]
			squares += scaled * scaled
		}
	}
	if length := math.Sqrt(squares / 4); math.Abs(length-4) > 1e-12 || s.Tokens != 3 || s.Mean[0] != 4.25 {
		t.Errorf("the rows have the length %v and %d tokens, and the number has the mean %v", length, s.Tokens, s.Mean[0])
	}
}
