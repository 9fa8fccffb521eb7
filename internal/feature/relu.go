package feature

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

// Units are Rosenblatt's random association units, the terms of --basis relu.
//
// A row's features are standardised and rounded to whole numbers z, and a unit is max(0, a·z + c)·UnitStep
// with whole a and c. Every partial sum is a whole number that a float32 holds, so a product in any
// order, on any CPU, gives the same bits.

const (
	// DefaultUnits is the number of units without --units.
	DefaultUnits = 1024
	// MaxUnitFeatures leaves each feature enough quantisation levels within float32's exact integers.
	MaxUnitFeatures = 4096
	// MaxUnitWeights limits features times units, which the footer of a models file holds.
	MaxUnitWeights = 1 << 23
	// UnitStep takes a unit's sum to about the size of a standardised feature.
	UnitStep = 1.0 / 2048

	maxWeight = 7
	// The products of a unit together, and its offset, are each at most halfExact in size.
	halfExact = 1 << 23
)

// Units are the units of a run, which all its classifiers share. They are part of the models file's format.
type Units struct {
	// Weights has a row of signed bytes for each feature, with an entry for each unit.
	Weights []byte  `json:"weights"`
	Offsets []int32 `json:"offsets"`

	once   sync.Once
	panels []float32
}

// UnitNames returns the names of count units.
func UnitNames(count int) []string {
	names := make([]string, count)
	for k := range names {
		names[k] = "relu#" + strconv.Itoa(k)
	}
	return names
}

// Features returns the number of features that the units read.
func (u *Units) Features() int { return len(u.Weights) / len(u.Offsets) }

// Check refuses units from a file that have another shape, or whose sums might not be exact.
func (u *Units) Check(features, count int) error {
	switch {
	case u == nil && count == 0:
		return nil
	case u == nil || count == 0 || len(u.Offsets) != count || len(u.Weights) != features*count:
		return errors.New("its units do not fit its features and settings")
	case slices.ContainsFunc(u.Weights, func(a byte) bool { return int8(a) < -maxWeight || int8(a) > maxWeight }),
		slices.ContainsFunc(u.Offsets, func(c int32) bool { return c < -halfExact || c > halfExact }):
		return errors.New("a unit has a weight that is too large")
	}
	return nil
}

// panelColumns is how many units' weights are contiguous, so that they stay in cache for a block of rows.
const panelColumns = 64

// packed returns the weights times UnitStep in panels, each with a row for every feature and then one of offsets.
func (u *Units) packed() []float32 {
	u.once.Do(func() {
		count, depth := len(u.Offsets), u.Features()+1
		u.panels = linalg.Zeroed(u.panels, (count+panelColumns-1)/panelColumns*panelColumns*depth)
		for k, offset := range u.Offsets {
			column := u.panels[k/panelColumns*panelColumns*depth+k%panelColumns:]
			for j := range depth - 1 {
				column[j*panelColumns] = float32(int8(u.Weights[j*count+k])) * UnitStep
			}
			column[(depth-1)*panelColumns] = float32(offset) * UnitStep
		}
	})
	return u.panels
}

// fanIns is the cycle of the units' fan-ins. Units with a small one find interactions of a few columns among many, as a
// tree would.
var fanIns = []int{MaxUnitFeatures, 1, MaxUnitFeatures, 2, MaxUnitFeatures, 2, MaxUnitFeatures, 4}

// DrawUnits returns count random units. Each feature's weights are seeded by its name, so they barely change when other
// columns or levels are added, removed or reordered.
func DrawUnits(columns []Column, count int) *Units {
	var features []featureDraws
	variables := 0 // a category counts once
	for _, column := range columns {
		levels := 1
		if column.Traits().KeepsZeros {
			levels = max(column.Width(), 1)
		}
		for i := range column.Width() {
			features = append(features, featureDraws{rand.NewPCG(xxh3.HashString(column.FeatureName(i)), 1), uint64(levels)})
		}
		variables += column.Width() / levels
	}
	u := &Units{Weights: make([]byte, len(features)*count), Offsets: make([]int32, count)}
	weights := make([]int, len(features))
	ranks := make([]uint64, len(features))
	offsets := rand.NewPCG(0, 0)
	for k := range count {
		for j, f := range features {
			weights[j], ranks[j] = f.draw()
		}
		last, squares, read := uint64(math.MaxUint64), 0, 0
		if fanIn := fanIns[k%len(fanIns)]; fanIn < len(features) {
			last = slices.Sorted(slices.Values(ranks))[fanIn-1]
		}
		for j, weight := range weights {
			if ranks[j] <= last {
				u.Weights[j*count+k] = byte(weight)
				squares += weight * weight
				read++
			}
		}
		// The offset puts the unit's kink within two standard deviations of its sum's mean, and mostly within one.
		deviation := spread * math.Sqrt(float64(squares)/float64(max(read, variables)))
		bits := offsets.Uint64()
		u.Offsets[k] = int32(deviation * (float64(int64(int32(bits))+int64(bits)>>32) * 0x1p-31))
	}
	return u
}

// featureDraws is the source of one feature's draws.
type featureDraws struct {
	random *rand.PCG
	levels uint64 // of its column, so that a category is selected as often as a numeric column
}

// draw returns the feature's weight in the next unit, which is not 0, and its rank. A unit reads the features that rank lowest.
func (f featureDraws) draw() (weight int, rank uint64) {
	bits := f.random.Uint64()
	weight = 1 + int(uint32(bits)>>1%maxWeight)
	return weight * (1 - 2*int(bits&1)), (bits >> 32) * f.levels
}

// Standard quantises a classifier's features for the units: (x - Mean)·Scale, rounded half to even, and clipped to
// ±Limit.
type Standard struct {
	Mean, Scale []float64
	Limit       float64
}

const (
	// spread is the root mean square of ‖z‖. It gives a unit's sum a deviation of about 1/UnitStep.
	spread = 512
	// deviations is how far from its mean a feature is clipped, so that an outlier cannot swamp the units.
	deviations = 4
)

// fitStandard fits a Standard to some rows of x. There must be at least one, and no missing values.
func fitStandard(ctx context.Context, pool *work.Pool, x *dataset.Matrix, rows []int32, scaling dataset.Scaling) (*Standard, error) {
	full, err := dataset.FitScaler(ctx, pool, x, rows, dataset.Scaling{Robust: scaling.Robust})
	if err != nil {
		return nil, err
	}
	kept, err := dataset.FitScaler(ctx, pool, x, rows, scaling)
	if err != nil {
		return nil, err
	}
	s := &Standard{Mean: full.Mean, Scale: make([]float64, x.Width)}
	variance := 0.0
	for j := range x.Width {
		// The units ignore constant features, whose effect training cannot learn.
		if full.Low[j] < full.High[j] && !slices.Contains(full.Constant, j) {
			deviation := min(kept.Gain[j]/full.Gain[j], 1)
			s.Scale[j] = kept.Gain[j]
			variance += float64(deviation * deviation)
		}
	}
	gain := spread / math.Sqrt(max(variance, 0.25))
	for j := range s.Scale {
		s.Scale[j] *= gain
	}
	s.Limit = min(math.Ceil(deviations*gain), largestLimit(x.Width))
	return s, nil
}

func largestLimit(features int) float64 { return float64(halfExact / (maxWeight * features)) }

// Fits reports whether a Standard from a file is for so many features, and keeps the units' sums exact.
func (s *Standard) Fits(features int) bool {
	return s != nil && len(s.Mean) == features && len(s.Scale) == features &&
		!slices.ContainsFunc(s.Mean, dataset.NotFinite) && !slices.ContainsFunc(s.Scale, dataset.NotFinite) &&
		s.Limit >= 0 && s.Limit <= largestLimit(features) && s.Limit == math.Trunc(s.Limit)
}

// Equal reports whether two are the same, or both nil.
func (s *Standard) Equal(other *Standard) bool {
	return s == other || s != nil && other != nil &&
		s.Limit == other.Limit && slices.Equal(s.Mean, other.Mean) && slices.Equal(s.Scale, other.Scale)
}

// blockRows is how many rows share a pass over the weights.
const blockRows = 8 * linalg.TileRows

// block holds the buffers of complete.
type block struct{ z, sums []float32 }

var blocks = sync.Pool{New: func() any { return new(block) }}

// complete computes the units of each row of phi from the features that the row begins with.
func (u *Units) complete(phi *dataset.Matrix, s *Standard) {
	if phi.IsFloat32() {
		complete(u, phi.F32, phi.Rows, s)
	} else {
		complete(u, phi.F64, phi.Rows, s)
	}
}

func complete[T exact.Float](u *Units, cells []T, rows int, s *Standard) {
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	features, count, panels := u.Features(), len(u.Offsets), u.packed()
	width, depth := features+count, features+1
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		b.z = linalg.Zeroed(b.z, n*depth)
		for i := range n {
			standardise(s, b.z[i*depth:], cells[(first+i)*width:][:features])
			b.z[i*depth+features] = 1
		}
		for unit := 0; unit < count; unit += panelColumns {
			b.sums = linalg.Zeroed(b.sums, n*panelColumns)
			linalg.MulAdd(b.sums, panelColumns, linalg.RowMajor(b.z, n, depth, depth), panels[unit*depth:], panelColumns, panelColumns)
			for i := range n {
				rectify(cells[(first+i)*width+features+unit:][:min(panelColumns, count-unit)], b.sums[i*panelColumns:])
			}
		}
	}
}

// standardise writes a row's quantised values to z, and skips NaNs.
func standardise[T exact.Float](s *Standard, z []float32, row []T) {
	for j, x := range row {
		switch value := math.RoundToEven((float64(x) - s.Mean[j]) * s.Scale[j]); {
		case math.Abs(value) <= s.Limit:
			z[j] = float32(value)
		case !math.IsNaN(value):
			z[j] = float32(math.Copysign(s.Limit, value))
		}
	}
}

// rectify sets each unit to max(0, sum). The signs are random, so it must not branch on them.
func rectify[T exact.Float](units []T, sums []float32) {
	for k, sum := range sums[:len(units)] {
		bits := int32(math.Float32bits(sum))
		units[k] = T(math.Float32frombits(uint32(bits &^ (bits >> 31))))
	}
}
