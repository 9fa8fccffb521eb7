package perceptron

import (
	"context"
	"math"
	"slices"
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// Rows says what a set of models trains on.
type Rows struct {
	// X may have a sparse part. The weights are the same bits as they would be for its dense form, in which
	// each sparse value is rounded to the type of the dense cells.
	X        *dataset.Matrix
	Training []int32   // ascending, not empty, and finite in X
	Weights  []float64 // by row of X, or nil
	Scaler   *dataset.Scaler
	// Key seeds the random choices, together with each model's seed.
	Key uint64
	// BoundInfluence shortens the steps of rows that are far longer than most, so that no outlier can swamp a model.
	BoundInfluence bool
	// InRuns lets Shuffle keep a few neighbouring rows of a large matrix close, which reads memory much faster.
	InRuns bool
}

// Data is rows made ready for training. Any number of models may share it.
type Data struct {
	Rows
	// trained is X, or a copy of its training rows in the base order: standardised if there is a Scaler.
	trained         dataset.Matrix
	copied          bool
	bytes, rowBytes int // of the dense part of trained
	terms           int // those that vary, or 0 without a Scaler
	meanNorm        float64
	values          int // about how many a row has
	// The base order, as rows of X and as rows of trained. Under Shuffle it is shuffled once.
	sources, indices []int32
	rowWeights       dataset.Matrix // one column, by row of trained and in its type
	maxRowWeight     float64
	normLimit        float64   // a row whose ‖z‖² is greater has its weight reduced
	squaredNorms     []float64 // ‖z‖², by row of trained
	// An epoch takes the base order in blocks, and a kernel takes a segment of blocks at a time.
	blockRows, segmentBlocks int
	blockRadius              []float64 // in any segment, the maximum over its blocks bounds ‖z‖
	radius                   float64   // bounds ‖z‖ in all

	checkIntegral *sync.Once
	integral      bool
}

const (
	// A segment stays in the second-level cache, and short enough for its error bound to be tight.
	segmentValues                = 1 << 16
	minBlockRows, maxSegmentRows = 16, 1024
	// minBlocks is how many blocks Shuffle has to permute, given that many rows.
	minBlocks = 8
	// InRuns applies from minRunRows, to runs of runRows.
	minRunRows, runRows = 1 << 18, 8
	// sampledRows is how many rows decide the size of the blocks.
	sampledRows = 16
)

// Prepare scales and orders the rows.
func Prepare(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows, order Order) (*Data, error) {
	d := &Data{Rows: rows, trained: *rows.X, sources: rows.Training, checkIntegral: new(sync.Once)}
	n := len(rows.Training)
	var err error
	if order == Shuffle {
		if d.sources, err = dataset.Make[int32](from, n); err != nil {
			return nil, err
		}
		source := newRandom(rows.Key, 0, forBaseOrder)
		if copy(d.sources, rows.Training); rows.InRuns && n >= minRunRows {
			shuffle(&source, unsafe.Slice((*[runRows]int32)(d.sources), n/runRows))
			spreadRuns(d.sources)
		} else {
			shuffle(&source, d.sources)
		}
	}
	d.copied = rows.Scaler != nil || rows.X.Sparse != nil && order == Shuffle // the loops for sparse rows do not prefetch
	d.indices = d.sources
	if d.copied {
		if d.indices, err = dataset.Sequence(from, n); err != nil {
			return nil, err
		}
		d.trained.Rows = n
	}
	if d.squaredNorms, err = dataset.Make[float64](from, d.trained.Rows); err != nil {
		return nil, err
	}
	setNorms := func(x *dataset.Matrix, from, to int) { kernel.RowNorms(x, d.indices[from:to], d.squaredNorms) }
	if rows.Scaler != nil {
		d.terms = floats.Count(func(deviation float64) bool { return deviation > 0 }, rows.Scaler.Deviation)
		d.trained, err = rows.Scaler.Apply(ctx, pool, from, rows.X, d.sources, setNorms)
	} else if d.copied {
		d.trained, err = dataset.Gather(ctx, pool, from, rows.X, d.sources)
	}
	if err == nil && rows.Scaler == nil {
		err = pool.Spans(ctx, n, dataset.SpanRows(rows.X.Width), func(_, from, to int) error { setNorms(&d.trained, from, to); return nil })
	}
	if err != nil {
		return nil, err
	}
	d.bytes = len(d.trained.Bytes())
	d.rowBytes = d.bytes / d.trained.Rows
	if d.trained.IsFloat32() {
		err = measure[float32](from, d, order)
	} else {
		err = measure[float64](from, d, order)
	}
	if d.normLimit = math.Inf(1); err == nil && rows.BoundInfluence {
		d.normLimit = longRow * d.medianNorm()
	}
	if d.meanNorm = meanNorm(d, d.indices); err == nil && (d.Weights != nil || d.radius*d.radius > d.normLimit) {
		err = d.setRowWeights(from, func(int32) float64 { return 1 })
	}
	return d, err
}

// spreadRuns takes a row from each of several runs in turn, since the neighbours in a sorted file share a class.
func spreadRuns(rows []int32) {
	const runs = 32
	for ; len(rows) >= runs*runRows; rows = rows[runs*runRows:] {
		for i, row := range [runs * runRows]int32(rows) {
			rows[i%runRows*runs+i/runRows] = row
		}
	}
}

// meanNorm returns the mean ‖z‖² of some rows or examples, with each held to the limit.
func meanNorm[T int32 | dataset.Example](d *Data, rows []T) (total float64) {
	for _, row := range rows {
		if norm := d.squaredNorms[dataset.Example(row).Row()]; norm < d.normLimit {
			total += norm
		} else {
			total += d.normLimit
		}
	}
	return total / float64(len(rows))
}

// IndexClasses returns the index of the rows, in the base order, under a label.
func (d *Data) IndexClasses(from dataset.Allocator, labels []uint16, classes int) (*dataset.ClassIndex, error) {
	return dataset.IndexClasses(from, labels, classes, d.sources)
}

// Terms returns how many terms vary, or 0 without a Scaler.
func (d *Data) Terms() int { return d.terms }

// IsMostlyText reports whether most terms are tokens that are scaled by their idf.
func (d *Data) IsMostlyText() bool { return d.terms > 0 && 2*d.Scaler.Tokens > d.terms }

// longRow is the multiple of the median ‖z‖² from which a row's influence is bounded.
const longRow = 8

func (d *Data) medianNorm() float64 {
	norms := make([]float64, 0, sampledRows)
	for i := range dataset.Sample(len(d.indices), sampledRows) {
		norms = append(norms, d.squaredNorms[d.indices[i]])
	}
	slices.Sort(norms)
	return norms[len(norms)/2]
}

// Reweighted returns data on the same rows, in which each row's weight is multiplied by a factor of its row of X.
func (d *Data) Reweighted(from dataset.Allocator, factor func(row int32) float64) (*Data, error) {
	other := *d
	other.checkIntegral = new(sync.Once)
	return &other, other.setRowWeights(from, factor)
}

func (d *Data) setRowWeights(from dataset.Allocator, factor func(row int32) float64) (err error) {
	if d.rowWeights, err = dataset.NewMatrix(from, d.trained.Rows, 1, d.trained.IsFloat32()); err != nil {
		return err
	}
	huge := exact.LimitsOf[float64]().Huge
	if d.maxRowWeight = 0; d.trained.IsFloat32() {
		huge = exact.LimitsOf[float32]().Huge
	}
	for i, row := range d.sources {
		weight := d.rowWeights.Round(min(d.weight(i)*factor(row), huge))
		d.rowWeights.Set(int(d.indices[i]), 0, weight)
		d.maxRowWeight = max(d.maxRowWeight, weight)
	}
	return nil
}

// weight returns that of the base order's row i.
func (d *Data) weight(i int) float64 {
	weight := 1.0
	if d.Weights != nil {
		weight = d.Weights[d.sources[i]]
	}
	if norm := d.squaredNorms[d.indices[i]]; norm > d.normLimit {
		// The farthest rows still pull as hard as a median one, so that a far cluster can decide a weight's sign.
		weight *= max(d.normLimit/norm, math.Sqrt(d.normLimit/longRow/norm))
	}
	return weight
}

// measure cuts the rows into blocks, and finds what the error bounds need to know.
func measure[T exact.Float](from dataset.Allocator, d *Data, order Order) (err error) {
	d.values = d.trained.Features()
	if short := d.values <= segmentValues/maxSegmentRows; order == Shuffle && !short || d.trained.Sparse != nil {
		// The blocks decide the shuffled order, so their size must not depend on which zeros are stored.
		d.values = meanNonZeros[T](&d.trained, d.indices[:min(len(d.indices), sampledRows)])
	}
	segmentRows := min(max(segmentValues/d.values&^3, minBlockRows), maxSegmentRows)
	d.blockRows = min(max(len(d.indices)/minBlocks, 1), segmentRows)
	d.segmentBlocks = segmentRows / d.blockRows

	if d.blockRadius, err = dataset.Make[float64](from, work.SpanCount(len(d.indices), d.blockRows)); err != nil {
		return err
	}
	for block := range d.blockRadius {
		largest := 0.0
		for _, row := range d.block(d.indices, block) {
			if d.squaredNorms[row] > largest {
				largest = d.squaredNorms[row]
			}
		}
		d.blockRadius[block] = exact.Above(math.Sqrt(largest), d.trained.Features()+2)
	}
	d.radius = slices.Max(d.blockRadius)
	return nil
}

// meanNonZeros returns the mean number of values that are not zero as a T in the given rows, and at least 1.
func meanNonZeros[T exact.Float](x *dataset.Matrix, rows []int32) int {
	count, buffer := 0, make([]float64, x.Width)
	for _, row := range rows {
		for _, value := range x.Values(int(row), buffer) {
			if T(value) != 0 {
				count++
			}
		}
	}
	return max(work.SpanCount(count, len(rows)), 1)
}

func (d *Data) block(order []int32, block int) []int32 {
	return order[block*d.blockRows : min(len(order), (block+1)*d.blockRows)]
}

// isIntegral reports whether the rows are all integers, and have no weights.
func isIntegral[T exact.Float](d *Data) bool {
	d.checkIntegral.Do(func() {
		cells, width := dataset.Cells[T](&d.trained), d.trained.Width
		d.integral = d.rowWeights.Rows == 0 && !slices.ContainsFunc(d.indices, func(row int32) bool {
			_, values := d.trained.Sparse.Row(int(row))
			return !allIntegers(cells[int(row)*width:][:width]) || !allIntegers(values)
		})
	})
	return d.integral
}

func allIntegers[T exact.Float](values []T) bool {
	for _, x := range values {
		if math.Trunc(float64(x)) != float64(x) {
			return false
		}
	}
	return true
}
