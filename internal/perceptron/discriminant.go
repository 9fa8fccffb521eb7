package perceptron

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

const (
	// The covariance is estimated on covarianceRows rows, and only within blocks of covarianceBlock features, so that
	// its cost is linear in the width.
	covarianceRows, covarianceBlock = 4096, 1024
	// Residuals are rounded to 1/residualSteps of their deviation and clipped at maxResidual steps. Every sum of their
	// products is then an integer that float32 holds, so it is the same on every CPU.
	residualSteps, maxResidual = 16, 63
)

// discriminant is Fisher's linear discriminant while it is fitted, in the space that is trained in.
type discriminant struct {
	*Data
	labels  []uint16
	means   []float64 // by class, then by dense feature
	weights []float64 // by class
	sample  []int     // indices into the base order
	// rows and classes count those that have a label and a row.
	rows, classes float64
}

// Discriminant returns Fisher's linear discriminant, with a shrunk covariance: for each class, a plane whose score is its
// log posterior, up to a term that all share. It uses only the given dense features, and the rows that have a label.
// With balanced, the classes have equal priors.
func (d *Data) Discriminant(ctx context.Context, pool *work.Pool, from dataset.Allocator, labels []uint16, classes int, features []int, balanced bool) (planes []dataset.Plane, err error) {
	f, width := &discriminant{Data: d, labels: labels, weights: make([]float64, classes)}, d.trained.Width
	cells, err := dataset.Zeros[float64](from, 2*classes*width)
	if err != nil {
		return nil, err
	}
	f.means, planes = cells[classes*width:], make([]dataset.Plane, classes)
	f.measureClasses()
	for class, weight := range f.weights {
		if planes[class].W = cells[class*width:][:width]; weight > 0 && !balanced {
			// Rounding removes the digits in which CPUs' logarithms differ.
			planes[class].Bias = math.Round(math.Log(weight/slices.Max(f.weights))*1024) / 1024
		}
	}
	blocks := work.SpanCount(len(features), covarianceBlock)
	for block := range slices.Chunk(features, work.SpanCount(len(features), blocks)) {
		if err := f.solve(ctx, pool, block, len(features), planes); err != nil {
			return nil, err
		}
	}
	for class := range planes {
		d.Scaler.UnscaleInPlace(&planes[class])
	}
	return planes, nil
}

// weight discounts a far row more than a step does, since a residual counts by its square.
func (f *discriminant) weight(i int) float64 {
	return f.Data.weight(i) * min(math.Sqrt(longRow*f.normLimit/f.squaredNorms[f.indices[i]]), 1)
}

func (f *discriminant) mean(class int) []float64 {
	return f.means[class*f.trained.Width:][:f.trained.Width]
}

func (f *discriminant) measureClasses() {
	buffer := make([]float64, f.trained.Width)
	for i, row := range f.sources {
		class, weight := int(f.labels[row]), f.weight(i)
		if class == dataset.NoClass {
			continue
		}
		values := f.trained.Row(int(f.indices[i]), buffer)
		if weight != 1 {
			values = append(buffer[:0], values...)
			vek.MulNumber_Inplace(values, weight)
		}
		vek.Add_Inplace(f.mean(class), values)
		f.weights[class], f.rows = f.weights[class]+weight, f.rows+1
	}
	for class, weight := range f.weights {
		if weight > 0 {
			vek.MulNumber_Inplace(f.mean(class), 1/weight)
			f.classes++
		}
	}
	for i := range dataset.Sample(len(f.sources), covarianceRows) {
		if f.labels[f.sources[i]] != dataset.NoClass {
			f.sample = append(f.sample, i)
		}
	}
}

// solve sets the planes' weights on a block of the features, and adds that block's part of their biases.
func (f *discriminant) solve(ctx context.Context, pool *work.Pool, block []int, features int, planes []dataset.Plane) error {
	n := len(block)
	gram, units, err := f.gram(ctx, pool, block)
	if err != nil {
		return err
	}
	// Shrinkage grows with the noise in the covariance and in the class means.
	sampled, stride := float64(max(len(f.sample), 1)), len(gram)/n
	shrinkage := 2*float64(n)/sampled + float64(features)*f.classes/f.rows/50
	perProduct, variance := f.rows/max(f.rows-f.classes, 1)/sampled, 0.0
	for j, unit := range units {
		variance += float64(float64(gram[j*stride+j]) * unit * unit * perProduct / float64(n))
	}
	var factor linalg.Triangle
	factor.Grow(n)
	for j := range n {
		row := factor.Row(j)
		for k := j; k < n; k++ {
			row[k] = -float64(gram[j*stride+k]) * units[j] * units[k] * perProduct / (1 + shrinkage)
		}
		row[j] -= max(variance, 0x1p-30) * shrinkage / (1 + shrinkage)
	}
	if !factor.Cholesky(ctx, n) {
		return context.Cause(ctx) // values that overflow leave these weights at 0
	}
	return pool.Each(ctx, len(planes), func(_ context.Context, class int) error {
		w, mean := make([]float64, n, linalg.Padded[float64](n)), f.mean(class)
		for k, j := range block {
			w[k] = mean[j]
		}
		factor.SolveTransposed(w)
		planes[class].Bias -= linalg.Dot(w, w) / 2
		factor.Solve(w)
		for k, j := range block {
			planes[class].W[j] = w[k]
		}
		return nil
	})
}

// gram returns the upper part of the products of the sample's residuals from their class means, and each feature's unit.
func (f *discriminant) gram(ctx context.Context, pool *work.Pool, block []int) (gram []float32, units []float64, err error) {
	n, stride := len(block), linalg.Padded[float32](len(block))|linalg.TileColumns[float32]()
	residuals, buffer := make([]float32, len(f.sample)*stride), make([]float64, f.trained.Width)
	meanWeight := linalg.Dot(f.weights, slices.Repeat([]float64{1 / f.rows}, len(f.weights)))
	units = make([]float64, n)
	for at, i := range f.sample {
		values, mean := f.trained.Row(int(f.indices[i]), buffer), f.mean(int(f.labels[f.sources[i]]))
		root, row := math.Sqrt(f.weight(i)/meanWeight), residuals[at*stride:][:n]
		for k, j := range block {
			residual := (values[j] - mean[j]) * root
			row[k], units[k] = float32(residual), units[k]+float64(residual*residual)
		}
	}
	gains := make([]float32, stride)
	for k, squares := range units {
		units[k] = max(math.Sqrt(squares/float64(max(len(f.sample), 1)))/residualSteps, 0x1p-60)
		gains[k] = float32(1 / units[k])
	}
	for row := range slices.Chunk(residuals, stride) {
		// Adding and subtracting this rounds to an integer.
		const magic = 3 << 22
		vek32.Mul_Inplace(row, gains)
		vek32.MinimumNumber_Inplace(row, maxResidual)
		vek32.MaximumNumber_Inplace(row, -maxResidual)
		vek32.AddNumber_Inplace(row, magic)
		vek32.SubNumber_Inplace(row, magic)
	}
	gram = make([]float32, n*stride)
	const panel = 8 * linalg.TileRows
	return gram, units, pool.Spans(ctx, n*min(len(f.sample), 1), panel, func(_, from, to int) error {
		left := linalg.RowMajor(residuals[from:], len(f.sample), to-from, stride).Transposed()
		linalg.MulAdd(gram[from*stride+from:], stride, left, residuals[from:], stride, linalg.Padded[float32](n)-from)
		return nil
	})
}
