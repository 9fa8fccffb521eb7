package main

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// Each of 60 classes has about 25 rows of 384 correlated features, for which the nearest class mean is
// all but the best rule. A bias that starts from zero falls 14 points behind it.
func TestManySmallClassesComeNearTheNearestMean(t *testing.T) {
	t.Chdir(t.TempDir())
	const classes, directions, copies = 60, 48, 8
	type row struct {
		x     [directions]float64
		class int64
	}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(around row, spread float64) row {
		for j := range around.x {
			around.x[j] += spread * random.NormFloat64()
		}
		return around
	}
	var centres, means [classes]row
	for class := range centres {
		centres[class] = draw(row{class: int64(class)}, 0.5)
	}
	write := func(path string, each int) (rows []row) {
		for range classes * each {
			rows = append(rows, draw(centres[random.IntN(classes)], 1))
		}
		columns := []column{columnOf("label", rows, func(r row) int64 { return r.class })}
		for j := range directions * copies {
			columns = append(columns, columnOf(fmt.Sprint("x", j), rows, func(r row) float64 { return r.x[j%directions] }))
		}
		writeTable(t, path, columns...)
		return rows
	}
	var counts [classes]float64
	for _, r := range write("known", 25) {
		counts[r.class]++
		for j, x := range r.x {
			means[r.class].x[j] += (x - means[r.class].x[j]) / counts[r.class]
		}
	}
	unseen, right := write("unseen", 40), 0.0
	for _, r := range unseen {
		distances := make([]float64, classes)
		for class := range means {
			distances[class] = floats.Distance(r.x[:], means[class].x[:], 2)
		}
		if floats.MinIdx(distances) == int(r.class) {
			right++
		}
	}
	runLine(t, 0, "train known")
	if got, want := *summaryOf(t, 0, "evaluate models.parquet unseen").Accuracy, right/float64(len(unseen)); got < want-0.11 {
		t.Errorf("the accuracy is %.3f, and the nearest mean's %.3f", got, want)
	}
}
