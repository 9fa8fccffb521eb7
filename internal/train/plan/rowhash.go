package plan

import (
	"context"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// hashRows returns a 31-bit hash of each row's id, or else of its features. So a row stays in its split when other rows
// are added or removed.
func (p *Plan) hashRows(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet, rows []int32) ([]uint64, error) {
	hashes, err := dataset.Make[uint64](from, len(rows))
	if err != nil {
		return nil, err
	}
	err = pool.Spans(ctx, len(rows), dataset.SpanRows(s.Stored.Width), func(_, first, end int) error {
		buffer := make([]float64, s.Stored.Width)
		for i := first; i < end; i++ {
			identity := s.ID(int(rows[i]))
			if len(identity) == 0 {
				identity = dataset.Bytes([]uint64{p.sumFeatures(&s.Stored, int(rows[i]), buffer)})
			}
			hashes[i] = xxh3.Hash(identity)
		}
		return nil
	})
	if err == nil && p.Version > 2 {
		err = p.separateCoincidences(from, s, rows, hashes)
	}
	for i := range hashes {
		hashes[i] >>= 33
	}
	return hashes, err
}

// hashFeatures returns a hash of each row's features. It must run before imputation.
func (p *Plan) hashFeatures(s *TrainingSet, rows []int32) []int64 {
	hashes, buffer := make([]int64, len(rows)), make([]float64, s.Stored.Width)
	for i, row := range rows {
		hashes[i] = int64(p.sumFeatures(&s.Stored, int(row), buffer))
	}
	return hashes
}

// sampleTraining returns the hashes of evenly spaced training rows, for a model.Profile.
func (p *Plan) sampleTraining(s *TrainingSet) []int64 {
	const maxSample, rowsPerSample = 1024, 16
	size := maxSample
	if p.Grouped() { // keeps the total small, but a model with more weights can memorise more rows
		size = min(max(len(s.Training)/rowsPerSample, p.Terms()), maxSample)
	}
	rows := make([]int32, min(size, len(s.Training)))
	for i := range rows {
		rows[i] = s.Training[i*len(s.Training)/len(rows)]
	}
	return p.hashFeatures(s, rows)
}

// HoldoutIndex recognises a set's held-out rows by their features.
type HoldoutIndex struct {
	// Hashes are those of the held-out rows that no training row equals.
	Hashes map[int64]bool
	// Chance bounds the probability that an unrelated row has one of them, estimated from the set's own repeats.
	Chance float64
}

func (p *Plan) indexHoldout(s *TrainingSet) HoldoutIndex {
	holdout, training := p.hashFeatures(s, s.Holdout), p.hashFeatures(s, s.Training)
	index := HoldoutIndex{Hashes: map[int64]bool{}}
	for _, hash := range holdout {
		index.Hashes[hash] = true
	}
	for _, hash := range training {
		delete(index.Hashes, hash)
	}
	all := slices.Concat(holdout, training)
	slices.Sort(all)
	rows := float64(len(all))
	repeated := rows - float64(len(slices.Compact(all)))
	index.Chance = min(2*repeated/rows, 1) * float64(len(index.Hashes)) / rows
	return index
}

// sumFeatures adds up a hash of each feature's name and value. Zeros and missing values add nothing,
// so the sum survives both reordered columns and a categorical column's new levels.
func (p *Plan) sumFeatures(x *dataset.Matrix, row int, buffer []float64) (sum uint64) {
	keys, narrow := p.featureKeys(), p.Version > 2
	for j, value := range x.Values(row, buffer) {
		sum += hashFeature(keys[j], value, narrow)
	}
	return sum
}

// hashFeature hashes a value, or returns 0 if it is zero or missing. narrow rounds it to float32, so that the hash
// survives that type and a round trip through text.
func hashFeature(key uint64, x float64, narrow bool) uint64 {
	if narrow {
		x = float64(float32(x))
	}
	value := math.Float64bits(x)
	high, low := bits.Mul64(value^key, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, key|1)
	if magnitude := value << 1; magnitude-1 >= 0x7ff<<53-1 { // zero, infinite or NaN, in one comparison
		return 0
	}
	return high ^ low
}

// Rows with equal features are either duplicates or coincidences. Duplicates are copies of one record, and must share a
// fold, or they leak across the split. Coincidences are distinct records with equal features. They must be spread over
// the folds, or a fold's models would never see its values.

// separateCoincidences rehashes all but the first row of each coincidence, except rows with an id.
//
// Equal rows are a coincidence if their values are frequent enough to explain their count. The remaining ones are too
// if their labels disagree, which duplicates' cannot. That test is applied to all of them together, since splitting
// only those that disagree would bias the metrics.
func (p *Plan) separateCoincidences(from dataset.Allocator, s *TrainingSet, rows []int32, hashes []uint64) error {
	const (
		tolerance       = 8 // how many times the expected number of rows chance can still explain
		minDisagreement = 0.02
	)
	firsts, distinct, err := firstOccurrences(from, hashes)
	if err != nil || distinct == len(rows) {
		return err
	}
	repeats := map[int32][]int32{} // by the first of some equal rows, the later ones
	for i, first := range firsts {
		if int(first) != i && len(s.ID(int(rows[i]))) == 0 {
			repeats[first] = append(repeats[first], int32(i))
		}
	}
	separate := func(first int32) {
		for k, i := range repeats[first] {
			hashes[i] = xxh3.HashSeed(dataset.Bytes(hashes[i:i+1]), uint64(k+1))
		}
		delete(repeats, first)
	}
	var unexplained, disagreeing int
	counts := sync.OnceValue(func() *valueCounts { return p.countValues(s, rows) })
	for first, later := range repeats {
		expected := counts().expected(rows[first], len(rows))
		if expected >= max(1, float64(len(later))/tolerance) {
			separate(first)
		} else if len(later) > 2 {
			unexplained += len(later)
			disagreeing += max(0, s.countDisagreeing(rows, later)-int(2*expected))
		}
	}
	if float64(disagreeing) > minDisagreement*float64(unexplained) {
		for first := range repeats {
			separate(first)
		}
	}
	return nil
}

// countDisagreeing counts the rows at some indices that differ from their majority class, for the label with the most.
func (s *TrainingSet) countDisagreeing(rows, indices []int32) (count int) {
	for _, classes := range s.table.Labels {
		counts := map[uint16]int{}
		for _, i := range indices {
			counts[classes[s.group.From+int(rows[i])]]++
		}
		count = max(count, len(indices)-slices.Max(slices.Collect(maps.Values(counts))))
	}
	return count
}

// firstOccurrences returns the index of the first hash that equals each, and the number of distinct ones.
func firstOccurrences(from dataset.Allocator, hashes []uint64) (firsts []int32, distinct int, err error) {
	size := 2 << bits.Len(uint(len(hashes)))
	memory, err := dataset.Make[int32](from, size+len(hashes))
	if err != nil {
		return nil, 0, err
	}
	table, firsts := memory[:size], memory[size:] // open addressing, of indices plus one
	clear(table)
	for i, hash := range hashes {
		slot := int(hash) & (size - 1)
		for table[slot] != 0 && hashes[table[slot]-1] != hash {
			slot = (slot + 1) & (size - 1)
		}
		if table[slot] == 0 {
			table[slot], distinct = int32(i+1), distinct+1
		}
		firsts[i] = table[slot] - 1
	}
	return firsts, distinct, nil
}

// valueCounts estimates the probability of a row, assuming independent columns.
type valueCounts struct {
	x      *dataset.Matrix
	keys   []uint64
	buffer []float64
	// Over a sample of rows, counts is by hashFeature, and nonzero by feature.
	counts     map[uint64]int
	nonzero    map[int]int
	logAllZero float64 // of the probability of a row of zeros, but for the features that are never zero
	rows       int
	// The categorical column with the most levels has the features from..to. varying holds the features that vary
	// within a level. The others are determined by the level, so they are not independent of it.
	from, to int
	varying  map[int]bool
}

type featureValue struct {
	feature int
	hash    uint64
}

func (p *Plan) countValues(s *TrainingSet, rows []int32) *valueCounts {
	const sampleValues, rowsPerLevel = 1 << 18, 8
	v := &valueCounts{x: &s.Stored, keys: p.featureKeys(), buffer: make([]float64, s.Stored.Width), counts: map[uint64]int{}, nonzero: map[int]int{}, varying: map[int]bool{}}
	v.from, v.to = p.Columns.WidestCategory()
	byLevel := map[int][]featureValue{} // the first row's values
	// A prime stride visits each row once, in a scattered order.
	for sampled := 0; v.rows < len(rows) && sampled < sampleValues; v.rows++ {
		values := v.valuesOf(rows[v.rows*math.MaxInt32%len(rows)])
		sampled += len(values)
		for _, value := range values {
			v.counts[value.hash]++
			v.nonzero[value.feature]++
		}
		level := -1
		if at := slices.IndexFunc(values, v.isLevel); at >= 0 {
			level = values[at].feature
		}
		if first, known := byLevel[level]; known {
			v.markDifferent(first, values)
			v.markDifferent(values, first)
		} else {
			byLevel[level] = values
		}
	}
	if rowsPerLevel*len(byLevel) > v.rows || v.from == v.to { // too few rows share a level to tell
		v.varying = nil
	}
	for _, feature := range slices.Sorted(maps.Keys(v.nonzero)) {
		v.logAllZero += v.logZero(feature)
	}
	return v
}

func (v *valueCounts) isLevel(value featureValue) bool {
	return value.feature >= v.from && value.feature < v.to
}

// valuesOf returns a row's values that are neither zero nor missing.
func (v *valueCounts) valuesOf(row int32) (values []featureValue) {
	for j, x := range v.x.Values(int(row), v.buffer) {
		if hash := hashFeature(v.keys[j], x, true); hash != 0 {
			values = append(values, featureValue{j, hash})
		}
	}
	return values
}

func (v *valueCounts) markDifferent(values, others []featureValue) {
	for _, value := range values {
		at, found := slices.BinarySearchFunc(others, value.feature, func(other featureValue, feature int) int { return other.feature - feature })
		if !found || others[at] != value {
			v.varying[value.feature] = true
		}
	}
}

func (v *valueCounts) varies(feature int) bool { return v.varying == nil || v.varying[feature] }

// logZero returns what a zero in a feature adds to the logarithm of a row's probability.
func (v *valueCounts) logZero(feature int) float64 {
	if !v.varies(feature) || v.isLevel(featureValue{feature: feature}) || v.nonzero[feature] == v.rows {
		return 0
	}
	return math.Log1p(-float64(v.nonzero[feature]) / float64(v.rows))
}

// expected returns the expected count of a row among the given number. It rounds off the digits in which CPUs differ.
func (v *valueCounts) expected(row int32, rows int) float64 {
	sum := v.logAllZero
	for _, value := range v.valuesOf(row) {
		if v.varies(value.feature) || v.isLevel(value) {
			sum += math.Log(float64(v.counts[value.hash])/float64(v.rows)) - v.logZero(value.feature)
		}
	}
	return math.Round(math.Exp(sum)*float64(rows)*1024) / 1024
}
