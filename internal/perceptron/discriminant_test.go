package perceptron

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// The reference has no shrinkage, rounding or sampling, so it agrees only loosely. Rows are weighted, the features are
// correlated and in different units, and the last feature and the rows without a label must play no part.
func TestTheDiscriminantIsFishers(t *testing.T) {
	const rows, width, classes = 6000, 5, 3
	r, pool := rand.New(rand.NewPCG(1, 1)), work.NewPool(2)
	x, labels, weights := &dataset.Matrix{Rows: rows, Width: width + 1}, make([]uint16, rows), make([]float64, rows)
	var means [classes][width]float64
	var totals [classes]float64
	for i := range rows {
		class, shared := min(r.IntN(6), classes-1), r.NormFloat64()
		for j := range width + 1 {
			x.F64 = append(x.F64, (r.NormFloat64()+shared+float64(class*j%3)+7)*math.Pow(10, float64(j-2)))
		}
		if labels[i], weights[i] = uint16(class), float64(1+class%2+i%2); i%10 == 0 {
			labels[i] = dataset.NoClass
			continue
		}
		totals[class] += weights[i]
		floats.AddScaled(means[class][:], weights[i], x.Row(i, nil)[:width])
	}
	for class, total := range totals {
		floats.Scale(1/total, means[class][:])
	}
	covariance := mat.NewSymDense(width, nil)
	for i, class := range labels {
		if class != dataset.NoClass {
			residual := floats.SubTo(make([]float64, width), x.Row(i, nil)[:width], means[class][:])
			covariance.SymRankOne(covariance, weights[i]/floats.Sum(totals[:]), mat.NewVecDense(width, residual))
		}
	}
	var inverse mat.Dense
	all, _ := dataset.Sequence(dataset.Heap{}, rows)
	scaler, err := dataset.FitScaler(t.Context(), pool, x, all, dataset.Scaling{})
	if err != nil || inverse.Inverse(covariance) != nil {
		t.Fatal(err)
	}
	data, err := Prepare(t.Context(), pool, dataset.Heap{}, Rows{X: x, Training: all, Weights: weights, Scaler: scaler}, Shuffle)
	if err != nil {
		t.Fatal(err)
	}
	for _, balanced := range []bool{false, true} {
		planes, err := data.Discriminant(t.Context(), pool, dataset.Heap{}, labels, classes, []int{0, 1, 2, 3, 4}, balanced)
		if err != nil {
			t.Fatal(err)
		}
		posterior := func(i, class int) float64 {
			residual := mat.NewVecDense(width, floats.SubTo(make([]float64, width), x.Row(i, nil)[:width], means[class][:]))
			return map[bool]float64{false: math.Log(totals[class])}[balanced] - mat.Inner(residual, &inverse, residual)/2
		}
		for class := 1; class < classes; class++ {
			var got, want []float64
			for i := range 200 {
				got, want = append(got, x.Score(planes[class], i)-x.Score(planes[0], i)), append(want, posterior(i, class)-posterior(i, 0))
			}
			if miss := floats.Distance(got, want, 1) / 200; miss > 0.06*stat.StdDev(want, nil) || planes[class].W[width] != 0 {
				t.Errorf("balanced %v: the log odds of class %d are off by %v, with the weights %v", balanced, class, miss, planes[class].W)
			}
		}
	}
}
