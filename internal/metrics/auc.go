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

// auc returns the area under the ROC curve, counting a tie as half. It is NaN unless both classes occur.
//
// Every discordant pair includes a misclassified row, so only those are sorted, and the others are looked up among
// them.
func auc(from dataset.Allocator, rankings ...ranking) (float64, error) {
	var positives, negatives float64
	count := 0
	for i := range rankings {
		positive, negative, errors := rankings[i].totals()
		positives, negatives, count = positives+positive, negatives+negative, count+errors
	}
	pairs := positives * negatives
	if pairs == 0 {
		return math.NaN(), nil
	} else if count == 0 {
		return 1, nil
	}
	m, err := sortErrors(from, rankings, count)
	if err != nil {
		return 0, err
	}
	discordant := float64(m.rows[0].weight * m.rows[m.starts[m.perSide]].weight)
	for i := range rankings {
		for r, from := &rankings[i], 0; from < len(r.scores); from += lookUpRows {
			discordant += m.discordantWeight(r, from, min(from+lookUpRows, len(r.scores)))
		}
	}
	return max(0, 1-discordant/pairs), nil
}

const signBit = 1 << 63

// keyOf returns a sort key that orders scores by sign, positive first, and then by magnitude.
func keyOf(score float64) uint64 { return math.Float64bits(score + 0) } // adding zero turns -0 into 0

func magnitude(key uint64) float64 { return math.Float64frombits(key &^ signBit) }

// isCorrect returns 1 or 0.
func isCorrect(key uint64, positive uint8) uint64 { return key>>63 ^ uint64(positive) }

// totals returns the weight of each class, and the number of misclassified rows.
func (r *ranking) totals() (positives, negatives float64, errors int) {
	var correct, count uint64
	classes := r.positive[:len(r.scores)]
	for i, score := range r.scores {
		correct, count = correct+isCorrect(keyOf(score), classes[i]), count+uint64(classes[i])
	}
	if r.weights == nil {
		positives, negatives = float64(count), float64(len(classes)-int(count))
	}
	for i, weight := range r.weights {
		share := float64(weight * float64(classes[i]))
		positives, negatives = positives+share, negatives+(weight-share)
	}
	return positives, negatives, len(classes) - int(correct)
}

type errorRow struct {
	key    uint64
	weight float64
}

// buckets divides the keys into ranges, which are linear up to about a typical score and logarithmic beyond it.
type buckets struct {
	perSide uint64
	typical float64
	shift   uint8
}

func (b buckets) of(key uint64) uint64 {
	above := math.Float64bits(magnitude(key)+b.typical) - math.Float64bits(b.typical)
	return key>>63*b.perSide + min(above>>(b.shift&63), b.perSide-1)
}

// sortedErrors holds the misclassified rows in key order, with a sentinel after each sign. The weights are suffix sums
// within each sign.
type sortedErrors struct {
	rows []errorRow
	buckets
	starts []uint32 // by bucket
}

func appendErrors(to []errorRow, r *ranking) []errorRow {
	classes := r.positive[:len(r.scores)]
	for i, score := range r.scores {
		if isCorrect(keyOf(score), classes[i]) == 0 {
			to = append(to, errorRow{keyOf(score), r.weight(i)})
		}
	}
	return to
}

func bucketsFor(rows []errorRow) buckets {
	var largest uint64
	for _, row := range rows {
		largest = max(largest, row.key&^signBit)
	}
	b := buckets{perSide: 1 << bits.Len(uint(2*len(rows)))}
	b.typical = min(max(magnitude(rows[0].key), magnitude(rows[len(rows)/3].key), magnitude(rows[2*len(rows)/3].key)), math.MaxFloat64)
	b.shift = uint8(bits.Len64((math.Float64bits(magnitude(largest)+b.typical) - math.Float64bits(b.typical)) / b.perSide))
	return b
}

func sortErrors(from dataset.Allocator, rankings []ranking, count int) (sortedErrors, error) {
	words, err := dataset.Make[uint64](from, 4*(count+2))
	if err != nil {
		return sortedErrors{}, err
	}
	both := unsafe.Slice((*errorRow)(unsafe.Pointer(&words[0])), 2*(count+2))
	rows, unsorted := both[:count+2], both[count+2:count+2]
	for i := range rankings {
		unsorted = appendErrors(unsorted, &rankings[i])
	}
	b := bucketsFor(unsorted)
	unsorted = append(unsorted, errorRow{key: signBit - 1}, errorRow{key: math.MaxUint64})

	starts, err := dataset.Make[uint32](from, int(2*b.perSide+1))
	if err != nil {
		return sortedErrors{}, err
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
			slices.SortFunc(rows[starts[bucket]:starts[bucket+1]], func(a, b errorRow) int { return cmp.Compare(a.key, b.key) })
		}
	}
	for i := count; i >= 0; i-- {
		if rows[i].key != signBit-1 {
			rows[i].weight += rows[i+1].weight
		}
	}
	return sortedErrors{rows, b, starts}, nil
}

const lookUpRows = 256

// discordantWeight returns the weight of the discordant pairs whose correctly classified row is in from..to. Each step
// is a separate loop, so that cache misses overlap. Only a crowded bucket or a tie causes a data-dependent branch.
func (m *sortedErrors) discordantWeight(r *ranking, from, to int) (sum float64) {
	var buffer [lookUpRows]uint32
	scores, classes, indices := r.scores[from:to], r.positive[from:to], buffer[:to-from]
	m.findBuckets(indices, scores)
	m.advance(indices, scores)
	rows := m.rows
	for i, score := range scores {
		key, further := keyOf(score), rows[indices[i]]
		correct := isCorrect(key, classes[i])
		if further.key < (key+1)*correct {
			further.weight = m.search(key, int(indices[i]))
		}
		sum += float64(math.Float64frombits(math.Float64bits(further.weight)*correct) * r.weight(from+i))
	}
	return sum
}

func (m *sortedErrors) findBuckets(indices []uint32, scores []float64) {
	b, starts := m.buckets, m.starts
	for i, score := range scores[:len(indices)] {
		indices[i] = starts[b.of(keyOf(score))]
	}
}

// advance moves each index past up to two smaller keys.
func (m *sortedErrors) advance(indices []uint32, scores []float64) {
	rows := m.rows
	for i, score := range scores[:len(indices)] {
		key, at := keyOf(score), indices[i]
		at += uint32(oneIf(rows[at].key < key))
		indices[i] = at + uint32(oneIf(rows[at].key < key))
	}
}

// search returns the weight of the rows with a greater key, counting a tie as half. It starts at index from.
func (m *sortedErrors) search(key uint64, from int) float64 {
	rows := m.rows[from:min(int(m.starts[m.of(key)+1])+1, len(m.rows))]
	if rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].key >= key }):]; rows[0].key > key {
		return rows[0].weight
	}
	return (rows[0].weight + rows[sort.Search(len(rows), func(i int) bool { return rows[i].key > key })].weight) / 2
}
