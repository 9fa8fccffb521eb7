package perceptron

import (
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
	"plabatch/internal/work"
)

// Rows says what a set of models trains on.
type Rows struct {
	X        *dataset.Matrix
	Training []int32   // ascending, not empty, and finite in X
	Weights  []float64 // by row of X, or nil
	Scaler   *dataset.Scaler
	// Key seeds the random choices, together with each model's seed.
	Key uint64
}

// Data is rows made ready for training. Any number of models may share it.
type Data struct {
	Rows
	// trained is X, or with a Scaler its standardised copy in the base order.
	trained dataset.Matrix
	bytes   int // of trained
	// The base order, as rows of X and as rows of trained. Under Shuffle it is shuffled once.
	sources, places []int32
	rowWeights      dataset.Matrix // one column, by row of trained and in its type
	maxRowWeight    float64
	// An epoch takes the base order in blocks, and a kernel takes a segment of blocks at a time.
	blockRows, segmentBlocks int
	blockRadius              []float64 // bounds ‖z‖ in each block
	radius                   float64   // and in all
	integral                 bool

	measureNorms    sync.Once
	meanSquaredNorm float64 // over all the rows, once a margin has asked for it
}

const (
	// A segment stays in the second-level cache, and short enough for its error bound to be tight.
	segmentCells   = 1 << 16
	maxSegmentRows = 1024
	// minBlocks is how many blocks Shuffle has to permute, given that many rows.
	minBlocks = 8
)

// Prepare scales and orders the rows.
func Prepare(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows, order Order) (*Data, error) {
	d := &Data{Rows: rows, trained: *rows.X, sources: rows.Training}
	n := len(rows.Training)
	var err error
	if order == Shuffle {
		if d.sources, err = dataset.Make[int32](from, n); err != nil {
			return nil, err
		}
		copy(d.sources, rows.Training)
		newRandom(rows.Key, 0, forBaseOrder).shuffle(d.sources)
	}
	d.places = d.sources
	if rows.Scaler != nil {
		if d.trained, err = rows.Scaler.Apply(ctx, pool, from, rows.X, d.sources); err != nil {
			return nil, err
		}
		if d.places, err = dataset.Sequence(from, n); err != nil {
			return nil, err
		}
	}

	d.bytes = len(d.trained.Bytes())
	segmentRows := min(max(segmentCells/rows.X.Width&^3, 16), maxSegmentRows)
	d.blockRows = min(max(n/minBlocks, 1), segmentRows)
	d.segmentBlocks = segmentRows / d.blockRows
	if d.trained.IsFloat32() {
		return d, measure[float32](ctx, pool, from, d)
	}
	return d, measure[float64](ctx, pool, from, d)
}

// measure finds what the error bounds need to know, and converts the row weights.
func measure[T exact.Float](ctx context.Context, pool *work.Pool, from dataset.Allocator, d *Data) (err error) {
	cells, width := dataset.Cells[T](&d.trained), d.X.Width
	d.blockRadius = make([]float64, work.SpanCount(len(d.places), d.blockRows))
	err = pool.Spans(ctx, len(d.blockRadius), dataset.SpanRows(width*d.blockRows), func(_, first, end int) error {
		norms := kernel.NewRowNorms[T](&d.trained)
		for block := first; block < end; block++ {
			d.blockRadius[block] = norms.Radius(d.block(d.places, block))
		}
		return nil
	})
	if err != nil {
		return err
	}
	d.radius = slices.Max(d.blockRadius)
	d.integral = d.Weights == nil && !slices.ContainsFunc(d.places, func(row int32) bool {
		return !allWhole(cells[int(row)*width:][:width])
	})
	if d.Weights == nil {
		return nil
	}

	if d.rowWeights, err = dataset.NewMatrix(from, d.trained.Rows, 1, d.trained.IsFloat32()); err != nil {
		return err
	}
	weights := dataset.Cells[T](&d.rowWeights)
	for i, row := range d.sources {
		weight := T(min(d.Weights[row], exact.LimitsOf[T]().Huge))
		weights[d.places[i]] = weight
		d.maxRowWeight = max(d.maxRowWeight, float64(weight))
	}
	return nil
}

func (d *Data) block(order []int32, block int) []int32 {
	return order[block*d.blockRows : min(len(order), (block+1)*d.blockRows)]
}

func allWhole[T exact.Float](values []T) bool {
	for _, x := range values {
		if math.Trunc(float64(x)) != float64(x) {
			return false
		}
	}
	return true
}
