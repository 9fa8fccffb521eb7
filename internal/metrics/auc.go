package metrics

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"
	"unsafe"

	"plabatch/internal/dataset"
)

// auc returns the chance that a positive row outscores a negative one, with a tie as a half. It is
// NaN without rows of both classes.
//
// A pair can only be out of order if one of its rows is a mistake: on the wrong side of zero. So only
// the mistakes are sorted, and the other rows are looked up among them.
func auc(from dataset.Allocator, rankings ...ranking) (float64, error) {
	var positives, negatives float64
	count := 0
	for i := range rankings {
		positive, negative, wrong := rankings[i].totals()
		positives, negatives, count = positives+positive, negatives+negative, count+wrong
	}
	pairs := positives * negatives
	if pairs == 0 {
		return math.NaN(), nil
	} else if count == 0 {
		return 1, nil
	}
	m, err := sortMistakes(from, rankings, count)
	if err != nil {
		return 0, err
	}
	disordered := float64(m.rows[0].weight * m.rows[m.starts[m.perSide]].weight)
	for i := range rankings {
		for r, from := &rankings[i], 0; from < len(r.scores); from += lookUpRows {
			disordered += m.outranking(r, from, min(from+lookUpRows, len(r.scores)))
		}
	}
	return max(0, 1-disordered/pairs), nil
}

const signBit = 1 << 63

// keyOf returns a number that orders scores outwards on each side of zero, the positive side first.
func keyOf(score float64) uint64 { return math.Float64bits(score + 0) } // adding zero turns -0 into 0

func sizeOf(key uint64) float64 { return math.Float64frombits(key &^ signBit) }

// isRight returns 1 or 0.
func isRight(key uint64, positive uint8) uint64 { return key>>63 ^ uint64(positive) }

// totals returns the weight of each class, and the number of mistakes.
func (r *ranking) totals() (positives, negatives float64, wrong int) {
	var right, count uint64
	classes := r.positive[:len(r.scores)]
	for i, score := range r.scores {
		right, count = right+isRight(keyOf(score), classes[i]), count+uint64(classes[i])
	}
	if r.weights == nil {
		positives, negatives = float64(count), float64(len(classes)-int(count))
	}
	for i, weight := range r.weights {
		share := float64(weight * float64(classes[i]))
		positives, negatives = positives+share, negatives+(weight-share)
	}
	return positives, negatives, len(classes) - int(right)
}

type mistake struct {
	key    uint64
	weight float64
}

// buckets cuts the keys into ranges. Those are of equal width up to about a typical score, and beyond
// that grow with the score.
type buckets struct {
	perSide uint64
	typical float64
	shift   uint8
}

func (b buckets) of(key uint64) uint64 {
	above := math.Float64bits(sizeOf(key)+b.typical) - math.Float64bits(b.typical)
	return key>>63*b.perSide + min(above>>(b.shift&63), b.perSide-1)
}

// sortedMistakes holds the mistakes in order of key. Each side ends with a row that is beyond any score.
// A row's weight includes that of the later rows of its side.
type sortedMistakes struct {
	rows []mistake
	buckets
	starts []uint32 // by bucket
}

func appendMistakes(to []mistake, r *ranking) []mistake {
	classes := r.positive[:len(r.scores)]
	for i, score := range r.scores {
		if isRight(keyOf(score), classes[i]) == 0 {
			to = append(to, mistake{keyOf(score), r.weight(i)})
		}
	}
	return to
}

func bucketsFor(rows []mistake) buckets {
	var greatest uint64
	for _, row := range rows {
		greatest = max(greatest, row.key&^signBit)
	}
	b := buckets{perSide: 1 << bits.Len(uint(2*len(rows)))}
	b.typical = min(max(sizeOf(rows[0].key), sizeOf(rows[len(rows)/3].key), sizeOf(rows[2*len(rows)/3].key)), math.MaxFloat64)
	b.shift = uint8(bits.Len64((math.Float64bits(sizeOf(greatest)+b.typical) - math.Float64bits(b.typical)) / b.perSide))
	return b
}

func sortMistakes(from dataset.Allocator, rankings []ranking, count int) (sortedMistakes, error) {
	words, err := dataset.Make[uint64](from, 4*(count+2))
	if err != nil {
		return sortedMistakes{}, err
	}
	both := unsafe.Slice((*mistake)(unsafe.Pointer(&words[0])), 2*(count+2))
	rows, unsorted := both[:count+2], both[count+2:count+2]
	for i := range rankings {
		unsorted = appendMistakes(unsorted, &rankings[i])
	}
	b := bucketsFor(unsorted)
	unsorted = append(unsorted, mistake{key: signBit - 1}, mistake{key: math.MaxUint64})

	starts, err := dataset.Make[uint32](from, int(2*b.perSide+1))
	if err != nil {
		return sortedMistakes{}, err
	}
	clear(starts)
	for _, row := range unsorted {
		starts[b.of(row.key)]++
	}
	var end uint32
	for bucket, size := range starts {
		end += size
		starts[bucket] = end
	}
	for _, row := range unsorted {
		start := &starts[b.of(row.key)]
		*start--
		rows[*start] = row
	}
	for i := 1; i < len(rows); i++ {
		if rows[i].key < rows[i-1].key {
			bucket := b.of(rows[i].key)
			slices.SortFunc(rows[starts[bucket]:starts[bucket+1]], func(a, b mistake) int { return cmp.Compare(a.key, b.key) })
		}
	}
	for i := count; i >= 0; i-- {
		if rows[i].key != signBit-1 {
			rows[i].weight += rows[i+1].weight
		}
	}
	return sortedMistakes{rows, b, starts}, nil
}

const lookUpRows = 256

// outranking returns the weight of the pairs of a right row among from..to and a mistake on its side that
// is further from zero, with a tie as a half. Each step has a loop of its own, so that the rows' cache
// misses overlap, and no branch depends on the scores but for a crowded bucket or a tie.
func (m *sortedMistakes) outranking(r *ranking, from, to int) (sum float64) {
	var buffer [lookUpRows]uint32
	scores, classes, indices := r.scores[from:to], r.positive[from:to], buffer[:to-from]
	m.findBuckets(indices, scores)
	m.advance(indices, scores)
	rows := m.rows
	for i, score := range scores {
		key, further := keyOf(score), rows[indices[i]]
		right := isRight(key, classes[i])
		if further.key < (key+1)*right {
			further.weight = m.search(key, int(indices[i]))
		}
		sum += float64(math.Float64frombits(math.Float64bits(further.weight)*right) * r.weight(from+i))
	}
	return sum
}

func (m *sortedMistakes) findBuckets(indices []uint32, scores []float64) {
	b, starts := m.buckets, m.starts
	for i, score := range scores[:len(indices)] {
		indices[i] = starts[b.of(keyOf(score))]
	}
}

// advance moves each place past up to two lesser keys.
func (m *sortedMistakes) advance(indices []uint32, scores []float64) {
	rows := m.rows
	for i, score := range scores[:len(indices)] {
		key, at := keyOf(score), indices[i]
		at += uint32(oneIf(rows[at].key < key))
		indices[i] = at + uint32(oneIf(rows[at].key < key))
	}
}

// search returns the weight of the rows beyond a key, with a tie as a half. None is before the given one.
func (m *sortedMistakes) search(key uint64, from int) float64 {
	rows := m.rows[from:min(int(m.starts[m.of(key)+1])+1, len(m.rows))]
	if rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].key >= key }):]; rows[0].key > key {
		return rows[0].weight
	}
	return (rows[0].weight + rows[sort.Search(len(rows), func(i int) bool { return rows[i].key > key })].weight) / 2
}
