package evaluate

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// ranking holds the rows of a two-class label whose AUC is wanted.
type ranking struct {
	scores   []float64
	positive []uint8   // 1 or 0
	weights  []float64 // nil while every row weighs 1
}

// newRanking returns an empty ranking with room for some rows.
func newRanking(from dataset.Allocator, rows int, weighted bool) (r ranking, err error) {
	var errs [3]error
	r.scores, errs[0] = dataset.Make[float64](from, rows)
	r.positive, errs[1] = dataset.Make[uint8](from, rows)
	if weighted {
		r.weights, errs[2] = dataset.Make[float64](from, rows)
	}
	return r.first(0), errors.Join(errs[:]...)
}

// grown returns the ranking with more rows, which are not set.
func (r ranking) grown(rows int, weighted bool) ranking {
	if weighted && r.weights == nil {
		r.weights = slices.Repeat([]float64{1}, len(r.scores))
	}
	if r.weights != nil {
		r.weights = slices.Grow(r.weights, rows)
	}
	r.scores, r.positive = slices.Grow(r.scores, rows), slices.Grow(r.positive, rows)
	return r.first(len(r.scores) + rows)
}

func (r ranking) first(rows int) ranking {
	if r.weights != nil {
		r.weights = r.weights[:rows]
	}
	return ranking{r.scores[:rows], r.positive[:rows], r.weights}
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// calibrate ranks the rows from the given one on by their logits, which unlike scores mean the same
// for every classifier.
func (r *ranking) calibrate(c *classify.Classifier, from int) {
	for i := from; i < len(r.scores) && c.Calibrations != nil; i++ {
		r.scores[i] = c.Calibrations[0].Logit(r.scores[i])
	}
}

// ranked is a row by its score's bits. Those order each side of zero outwards, the positive side first.
type ranked struct {
	key    uint64
	weight float64
}

const signBit = 1 << 63

// row returns a row, and 1 if its score is on the wrong side of zero or else 0.
func (r *ranking) row(i int) (row ranked, wrong uint8) {
	row = ranked{math.Float64bits(r.scores[i] + 0), 1} // adding zero turns -0 into 0
	if r.weights != nil {
		row.weight = r.weights[i]
	}
	return row, uint8(row.key>>63) ^ r.positive[i] ^ 1
}

// auc returns the chance that a positive row outscores a negative one, with a tie as a half. It is
// NaN without rows of both classes.
//
// A pair can only be out of order if one of its rows is on the wrong side of zero. So only those rows
// are sorted, and the others are looked up among them.
func auc(from dataset.Allocator, rankings ...ranking) (float64, error) {
	var positives, negatives float64
	count := 0
	for _, r := range rankings {
		for i, positive := range r.positive {
			row, wrong := r.row(i)
			share := float64(row.weight * float64(positive))
			positives, negatives, count = positives+share, negatives+(row.weight-share), count+int(wrong)
		}
	}
	pairs := positives * negatives
	if pairs == 0 {
		return math.NaN(), nil
	} else if count == 0 {
		return 1, nil
	}
	mistakes, err := sortMistakes(from, rankings, count)
	if err != nil {
		return 0, err
	}
	disordered := float64(mistakes.rows[0].weight * mistakes.rows[mistakes.starts[mistakes.sideBuckets]].weight)
	for _, r := range rankings {
		for i := range r.scores {
			row, wrong := r.row(i)
			disordered += float64(row.weight * float64(wrong^1) * mistakes.beyond(row.key))
		}
	}
	return max(0, 1-disordered/pairs), nil
}

// mistakes are the rows on the wrong side of zero, in order of key. Each side ends with a row that is
// beyond any score. A row's weight includes that of the later rows of its side.
type mistakes struct {
	rows []ranked
	// Buckets are of equal width up to about a typical score, and beyond that grow with the score.
	starts      []uint32
	sideBuckets int
	typical     float64
	shift       uint
}

func (m *mistakes) bucket(key uint64) int {
	above := math.Float64bits(math.Float64frombits(key&^signBit)+m.typical) - math.Float64bits(m.typical)
	return int(key>>63)*m.sideBuckets + int(min(above>>(m.shift&63), uint64(m.sideBuckets-1)))
}

func compareKeys(a, b ranked) int { return cmp.Compare(a.key, b.key) }

func sortMistakes(from dataset.Allocator, rankings []ranking, count int) (m mistakes, err error) {
	words, err := dataset.Make[uint64](from, 4*(count+2))
	if err != nil {
		return m, err
	}
	both := unsafe.Slice((*ranked)(unsafe.Pointer(&words[0])), 2*(count+2))
	unsorted, found, greatest := both[count+2:], 0, uint64(0)
	for _, r := range rankings {
		for i := range r.scores {
			row, wrong := r.row(i)
			unsorted[found], found = row, found+int(wrong)
		}
	}
	for _, row := range unsorted[:count] {
		greatest = max(greatest, row.key&^signBit)
	}
	size := func(i int) float64 { return math.Float64frombits(unsorted[i].key &^ signBit) }
	m.rows, m.sideBuckets = both[:count+2], 2<<bits.Len(uint(count/2))
	m.typical = min(max(size(0), size(count/3), size(2*count/3)), math.MaxFloat64)
	span := math.Float64bits(math.Float64frombits(greatest)+m.typical) - math.Float64bits(m.typical)
	m.shift = uint(bits.Len64(span / uint64(m.sideBuckets)))
	unsorted[count], unsorted[count+1] = ranked{key: signBit - 1}, ranked{key: math.MaxUint64}

	if m.starts, err = dataset.Make[uint32](from, 2*m.sideBuckets+1); err != nil {
		return m, err
	}
	clear(m.starts)
	for _, row := range unsorted {
		m.starts[m.bucket(row.key)]++
	}
	for bucket := 1; bucket < len(m.starts); bucket++ {
		m.starts[bucket] += m.starts[bucket-1]
	}
	for _, row := range unsorted {
		start := &m.starts[m.bucket(row.key)]
		*start--
		m.rows[*start] = row
	}
	for bucket, end := range m.starts[1:] {
		if start := m.starts[bucket]; end-start > 1 {
			slices.SortFunc(m.rows[start:end], compareKeys)
		}
	}
	for i := count; i >= 0; i-- {
		if m.rows[i].key != signBit-1 {
			m.rows[i].weight += m.rows[i+1].weight
		}
	}
	return m, nil
}

// beyond returns the weight of the mistakes on a key's side that are further from zero, with a tie as a half.
func (m *mistakes) beyond(key uint64) float64 {
	bucket := m.bucket(key)
	at := int(m.starts[bucket])
	// Most buckets have a row or two, which are passed without a branch.
	at += int(oneIf(m.rows[at].key < key))
	at += int(oneIf(m.rows[at].key < key))
	if m.rows[at].key > key {
		return m.rows[at].weight
	}
	end := int(m.starts[bucket+1])
	return (m.rows[m.first(key, at, end)].weight + m.rows[m.first(key+1, at, end)].weight) / 2
}

// first returns the first of the rows from..to that has at least the given key, or else to.
func (m *mistakes) first(key uint64, from, to int) int {
	at, _ := slices.BinarySearchFunc(m.rows[from:to], ranked{key: key}, compareKeys)
	return from + at
}
