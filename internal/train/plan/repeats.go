package plan

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
)

// Rows with equal features are of two kinds. Duplicates are copies of one record, and must stay in one fold, or a
// model is scored on rows that it has memorised. Coincidences are different records that the few features cannot tell
// apart. Those must be spread over the folds, or a fold's models never see the values that it holds.

// separateCoincidences gives the second and later rows of each coincidence hashes of their own. It leaves the rows that
// have an id.
//
// Equal rows are a coincidence if their values are common enough to explain their number. The others are too if their
// labels disagree, as those of copies cannot. That is decided for them all together, since splitting only the ones that
// disagree would leave the cleanest unseen.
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

// countDisagreeing returns how many of some of the rows differ from their commonest class, for the label with the most.
func (s *TrainingSet) countDisagreeing(rows, indices []int32) (most int) {
	for _, classes := range s.table.Labels {
		counts := map[uint16]int{}
		for _, i := range indices {
			counts[classes[s.group.From+int(rows[i])]]++
		}
		most = max(most, len(indices)-slices.Max(slices.Collect(maps.Values(counts))))
	}
	return most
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

// valueCounts tells how likely a row is if its columns are drawn independently.
type valueCounts struct {
	x      *dataset.Matrix
	keys   []uint64
	buffer []float64
	// Over a sample of rows, counts is by hashFeature, and nonzero by feature.
	counts     map[uint64]int
	nonzero    map[int]int
	logAllZero float64 // of the probability of a row of zeros, but for the features that are never zero
	rows       int
	// The widest category has the features from..to. varying holds the features that vary within one of its levels.
	// The others, such as a plan's price, say nothing that the level does not.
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
	// A prime stride takes the rows in a scattered order, each once.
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

// expected returns about how many of so many rows would equal the given one. It rounds off the digits in which CPUs differ.
func (v *valueCounts) expected(row int32, rows int) float64 {
	sum := v.logAllZero
	for _, value := range v.valuesOf(row) {
		if v.varies(value.feature) || v.isLevel(value) {
			sum += math.Log(float64(v.counts[value.hash])/float64(v.rows)) - v.logZero(value.feature)
		}
	}
	return math.Round(math.Exp(sum)*float64(rows)*1024) / 1024
}
