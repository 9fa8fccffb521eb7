package score

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/viterin/vek"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
)

// loaded returns a block of the rows after the first, for each method that suits the matrix.
func loaded(x *dataset.Matrix, planes []dataset.Plane) map[method]*Block {
	blocks := map[method]*Block{}
	for _, how := range []method{exactly, byDots, byTiles} {
		if how != byDots || x.Sparse == nil {
			var p Planes
			_ = p.Prepare(nil, x, planes, x.Rows, 1)
			_ = p.pack(dataset.Heap{}, x, how)
			blocks[how] = new(Block)
			blocks[how].Load(&p, x, 1, x.Rows)
		}
	}
	return blocks
}

func TestIntervalsHoldTheScores(t *testing.T) {
	scales := []float64{1, 1, 1, 1e-300, 1e-44, 1e-22, 1e19, 1e36, 1e40, 1e300}
	for seed := range 240 {
		random, width := audittest.Seeded(seed), 1+seed%47
		cellScale, weightScale := scales[random.IntN(len(scales))], scales[random.IntN(len(scales))]
		full := audittest.MostlyZero(3*seed+1, 9, width/3, width-width/3, 0.6)
		if seed%4 == 0 { // terms of one sign, whose rounding errors pile up
			vek.Abs_Inplace(full.F64)
		}
		if vek.MulNumber_Inplace(full.F64, cellScale); seed%3 > 0 && cellScale < 1e37 {
			full = audittest.Narrowed(full)
		}
		x := full
		if seed%5 < 2 {
			x = audittest.Sparsified(full, seed%5*width/3)
		}
		planes := make([]dataset.Plane, 1+seed%19)
		for k := range planes {
			planes[k].W = vek.MulNumber(vek.Abs(audittest.Normal(random, 1, width).F64), weightScale)
			// The bias cancels one row's score, all but the rounding error.
			if score := full.Score(planes[k], 1+k%8); k%2 == 0 && !dataset.NotFinite(score) {
				planes[k].Bias = -score
			}
		}
		blocks := loaded(x, planes)
		for row := 1; row < x.Rows; row++ {
			scores := make([]*big.Float, len(planes))
			for k, plane := range planes {
				scores[k] = audittest.Score(full, plane, row)
			}
			top := slices.Index(scores, slices.MaxFunc(scores, (*big.Float).Cmp))
			for how, b := range blocks {
				for k, plane := range planes {
					expectBounds(t, b, dataset.Example(row)|dataset.Example(k%2)<<31, k, scores[k], full.Score(plane, row))
				}
				if !slices.Contains(b.Contenders(nil, row, 0, len(planes)), top) {
					t.Errorf("plane %d is not a contender", top)
				}
				if t.Failed() {
					t.Fatalf("seed %d, method %d, row %d", seed, how, row)
				}
			}
		}
	}
}

func expectBounds(t *testing.T, b *Block, e dataset.Example, k int, truth *big.Float, score float64) {
	t.Helper()
	low, high := b.Interval(e.Row(), k)
	if low > score || high < score || b.Score(e.Row(), k) != score ||
		!math.IsNaN(low) && big.NewFloat(low).Cmp(truth) > 0 || !math.IsNaN(high) && big.NewFloat(high).Cmp(truth) < 0 {
		t.Errorf("plane %d: [%v, %v] misses %v", k, low, high, score)
	}
	margins, slack := b.Margins(k, []dataset.Example{e})
	if margin := e.Y() * score; math.Abs(margins[0]-margin) > slack || b.Exceeds(e, k, margin) {
		t.Errorf("plane %d: %v ± %v misses the margin %v", k, margins[0], slack, margin)
	}
}

func TestIntervalsAreNarrowBesideAMissingValue(t *testing.T) {
	full := audittest.MostlyZero(3, 30, 10, 30, 0.3)
	full.F32[5*full.Width] = float32(math.NaN())
	planes := make([]dataset.Plane, 20)
	for k := range planes {
		planes[k].W = audittest.Normal(audittest.Seeded(k), 1, full.Width).F64
	}
	for _, x := range []*dataset.Matrix{full, audittest.Sparsified(full, 10)} {
		for how, b := range loaded(x, planes) {
			low, high := b.Interval(6, 17)
			if contenders := b.Contenders(nil, 6, 2, 19); !(high-low < 0.05) || len(contenders) != 1 {
				t.Errorf("method %d: [%v, %v], contenders %v", how, low, high, contenders)
			}
		}
	}
}
