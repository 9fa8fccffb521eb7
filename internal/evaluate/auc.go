package evaluate

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sort"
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
		for from := 0; from < len(r.scores); from += lookUpRows {
			disordered += mistakes.outranking(&r, from, min(from+lookUpRows, len(r.scores)))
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

func sortMistakes(from dataset.Allocator, rankings []ranking, count int) (m mistakes, err error) {
	words, err := dataset.Make[uint64](from, 4*(count+2))
	if err != nil {
		return m, err
	}
	both := unsafe.Slice((*ranked)(unsafe.Pointer(&words[0])), 2*(count+2))
	unsorted, found, greatest := both[count+2:], 0, uint64(0)
	for _, r := range rankings {
		for i := range r.scores {
			if row, wrong := r.row(i); wrong == 1 {
				unsorted[found], found, greatest = row, found+1, max(greatest, row.key&^signBit)
			}
		}
	}
	size := func(i int) float64 { return math.Float64frombits(unsorted[i].key &^ signBit) }
	m.rows, m.sideBuckets = both[:count+2], 1<<bits.Len(uint(3*count))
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
	var end uint32
	for bucket, size := range m.starts {
		end += size
		m.starts[bucket] = end
	}
	for _, row := range unsorted {
		start := &m.starts[m.bucket(row.key)]
		*start--
		m.rows[*start] = row
	}
	for from, to := 0, 0; from < len(m.rows); from = to {
		if to = int(m.starts[m.bucket(m.rows[from].key)+1]); to-from > 1 {
			slices.SortFunc(m.rows[from:to], func(a, b ranked) int { return cmp.Compare(a.key, b.key) })
		}
	}
	for i := count; i >= 0; i-- {
		if m.rows[i].key != signBit-1 {
			m.rows[i].weight += m.rows[i+1].weight
		}
	}
	return m, nil
}

const lookUpRows = 128

// outranking returns the weight of the pairs of a right row among from..to and a mistake on its side that
// is further from zero, with a tie as a half. Each step has a loop of its own, so that the rows' cache
// misses overlap, and no branch depends on the scores but for a crowded bucket or a tie.
func (m *mistakes) outranking(r *ranking, from, to int) (sum float64) {
	var buffer [lookUpRows]ranked
	var places [lookUpRows]uint32
	right, sorted := buffer[:to-from], m.rows
	for i := range right {
		row, wrong := r.row(from + i)
		kept := uint64(wrong) - 1 // a wrong row becomes one of no weight, which is quick to place
		right[i] = ranked{row.key & kept, math.Float64frombits(math.Float64bits(row.weight) & kept)}
	}
	for i, row := range right {
		places[i] = m.starts[m.bucket(row.key)]
	}
	for range 2 {
		for i, row := range right {
			places[i] += uint32(oneIf(sorted[places[i]].key < row.key))
		}
	}
	for i, row := range right {
		further := sorted[places[i]]
		if further.key <= row.key {
			further.weight = search(row.key, sorted[places[i]:min(int(m.starts[m.bucket(row.key)+1])+1, len(sorted))])
		}
		sum += float64(row.weight * further.weight)
	}
	return sum
}

// search returns the weight of the rows beyond a key, with a tie as a half.
func search(key uint64, rows []ranked) float64 {
	first := sort.Search(len(rows), func(i int) bool { return rows[i].key >= key })
	if rows = rows[first:]; rows[0].key > key {
		return rows[0].weight
	}
	return (rows[0].weight + rows[sort.Search(len(rows), func(i int) bool { return rows[i].key > key })].weight) / 2
}
