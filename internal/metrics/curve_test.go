package metrics

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

func TestAreasMatchCountsOfPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	draws := []func() float64{
		random.NormFloat64,
		func() float64 { return 3 + random.Float64() },
		func() float64 { return math.Copysign(float64(random.IntN(3)), random.NormFloat64()) },
		func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(2400)-1200) },
	}
	for trial := range 800 {
		var pool ScorePool
		var all ranking
		for range 1 + random.IntN(4) {
			weighted, noise := random.IntN(2) == 0, random.Float64()
			r := ranking{}.grown(random.IntN(3+trial/8), weighted)
			for i := range r.scores {
				r.scores[i] = draws[trial%len(draws)]()
				r.positive[i], all.weights = oneIf(r.scores[i] > 0 != (random.Float64() < noise)), append(all.weights, 1)
				if weighted {
					r.weights[i] = random.Float64()
					all.weights[len(all.weights)-1] = r.weights[i]
				}
			}
			all.scores, all.positive = append(all.scores, r.scores...), append(all.positive, r.positive...)
			if err := pool.Keep(dataset.Heap{}, "", &Tally{binary: true, ranking: r}, nil); err != nil {
				t.Fatal(err)
			}
		}
		var ordered, pairs, precisions, positives float64
		for i, high := range all.scores {
			if tp, fp := flagged(all, high); all.positive[i] == 1 {
				precisions, positives = precisions+all.weights[i]*tp/(tp+fp), positives+all.weights[i]
			}
			for j, low := range all.scores {
				if weight := all.weights[i] * all.weights[j]; all.positive[i] > all.positive[j] {
					ordered, pairs = ordered+weight*float64(cmp.Compare(high, low)+1)/2, pairs+weight
				}
			}
		}
		want := []float64{ordered / pairs, precisions / positives}
		if pairs == 0 {
			want[1] = math.NaN()
		}
		auc, averagePrecision, err := areas(dataset.Heap{}, pool.ordered()...)
		near := func(a, b float64) bool { return scalar.Same(a, b) || math.Abs(a-b) < 1e-12 }
		if got := []float64{auc, averagePrecision}; err != nil || !slices.EqualFunc(got, want, near) {
			t.Fatalf("trial %d: got %v, %v, want %v", trial, got, err, want)
		}
	}
}

// The longest list outgrows the cache on both sides of zero.
func TestLongCurvesMatchAComparisonSort(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for kind, draw := range []func() float64{
		random.NormFloat64,
		func() float64 { return math.Round(20 * random.NormFloat64()) },
		func() float64 { return 1 + float64(random.IntN(500))*0x1p-52 },
		func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(200)-100) },
		func() float64 { return random.NormFloat64() / float64(random.IntN(50)) },
	} {
		for _, rows := range []int{60, 700, 20_000, 270_000} {
			r, byScore := ranking{}.grown(rows, kind%2 == 1), map[float64][2]float64{}
			for i := range rows {
				r.scores[i] = draw()
				if r.positive[i] = oneIf(r.scores[i] > 0 != (random.IntN(4) == 0)); r.weights != nil {
					r.weights[i] = float64(1 + random.IntN(3))
				}
				tied := byScore[r.scores[i]]
				tied[r.positive[i]] += r.weight(i)
				byScore[r.scores[i]] = tied
			}
			var got, want []point
			var tp, fp, ordered, precisions float64
			for _, score := range slices.Backward(slices.Sorted(maps.Keys(byScore))) {
				tied := byScore[score]
				ordered += tied[0] * (tp + tied[1]/2)
				tp, fp = tp+tied[1], fp+tied[0]
				want, precisions = append(want, point{score, tp, fp}), precisions+tied[1]*tp/(tp+fp)
			}
			if err := eachPoint(dataset.Heap{}, []ranking{r}, func(some []point) { got = append(got, some...) }); err != nil || !slices.Equal(got, want) {
				t.Fatalf("kind %d, %d rows: the points differ: %v", kind, rows, err)
			}
			auc, averagePrecision, _ := areas(dataset.Heap{}, r)
			if !(math.Abs(auc-ordered/tp/fp) < 1e-12 && math.Abs(averagePrecision-precisions/tp) < 1e-12) {
				t.Errorf("kind %d, %d rows: got %v and %v, want %v and %v", kind, rows, auc, averagePrecision, ordered/tp/fp, precisions/tp)
			}
		}
	}
}

// flagged returns the weight of the positive and of the negative rows that reach a threshold.
func flagged(r ranking, threshold float64) (tp, fp float64) {
	for i, score := range r.scores {
		if score >= threshold && r.positive[i] == 1 {
			tp += r.weights[i]
		} else if score >= threshold {
			fp += r.weights[i]
		}
	}
	return tp, fp
}

// Whole weights keep the sums exact. The scores tie, and in some trials are neighbouring floats.
func TestNoOtherThresholdMeetsAGoalBetter(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for trial := range 300 {
		var s Scored
		for i := range 2 + random.IntN(60) {
			positive := i == 0 || i > 1 && random.IntN(3) == 0
			score := math.Round(4 * (random.NormFloat64() + float64(oneIf(positive))))
			s.Add([]float64{score, 1 + score*0x1p-52, score * 1e300}[trial%3], positive, float64(1+random.IntN(3)))
		}
		s.Add(math.NaN(), true, 1000)
		positives, negatives := flagged(s.ranking, math.Inf(-1))
		// Each goal has a first aim, and a second to break ties.
		aims := func(threshold float64) map[model.Threshold][]float64 {
			tp, fp := flagged(s.ranking, threshold)
			precision, recall := tp/max(tp+fp, 1), tp/positives
			return map[model.Threshold][]float64{
				"accuracy": {tp + negatives - fp}, "balanced": {tp*negatives + (negatives-fp)*positives}, "f1": {2 * tp / (2*tp + fp + positives - tp)},
				"precision=0.8": {min(precision, 0.8), recall * float64(oneIf(precision >= 0.8))},
				"recall=0.7":    {min(recall, 0.7), precision}, "recall=1": {recall, precision},
			}
		}
		others := []map[model.Threshold][]float64{aims(math.Inf(1))}
		for _, score := range s.scores {
			others = append(others, aims(score))
		}
		for goal := range others[0] {
			got := aims(Threshold(goal, s))[goal]
			for _, other := range others {
				if slices.Compare(other[goal], got) > 0 {
					t.Fatalf("trial %d, %s: got %v, but %v is possible", trial, goal, got, other[goal])
				}
			}
		}
	}
}

func TestAThresholdLiesMidwayOrStaysAtZero(t *testing.T) {
	var s Scored
	for _, step := range []struct {
		score, want float64
		positive    bool
	}{{5, 0, true}, {9, 0, true}, {1, 3, false}} {
		if s.Add(step.score, step.positive, 1); Threshold("f1", s) != step.want {
			t.Errorf("%v: got %v, want %v", s.scores, Threshold("f1", s), step.want)
		}
	}
}

func TestPooledAreasDoNotDependOnWhichGroupFinishesFirst(t *testing.T) {
	random, groups := rand.New(rand.NewPCG(3, 3)), make([]ranking, 30)
	for g := range groups {
		r := ranking{}.grown(1+random.IntN(50), true)
		for i := range r.scores {
			r.scores[i], r.positive[i], r.weights[i] = random.NormFloat64(), uint8(random.IntN(2)), random.ExpFloat64()
		}
		groups[g] = r
	}
	found := map[[2]float64]bool{}
	for range 20 {
		var pool ScorePool
		for _, g := range random.Perm(len(groups)) {
			if err := pool.Keep(dataset.Heap{}, strconv.Itoa(g), &Tally{binary: true, ranking: groups[g]}, nil); err != nil {
				t.Fatal(err)
			}
		}
		auc, averagePrecision, err := areas(dataset.Heap{}, pool.ordered()...)
		if err != nil {
			t.Fatal(err)
		}
		found[[2]float64{auc, averagePrecision}] = true
	}
	if len(found) != 1 {
		t.Errorf("the areas differ: %v", found)
	}
}

func BenchmarkTally(b *testing.B) {
	const rows = 1 << 18
	random := rand.New(rand.NewPCG(3, 3))
	all, _ := dataset.Sequence(dataset.Heap{}, rows)
	truths, predictions := make([]uint16, rows), &classify.Predictions{Rows: all, Classes: make([]uint16, rows), Scores: make([]float64, rows)}
	for i := range rows {
		score := random.NormFloat64()
		truths[i] = uint16(oneIf(score+random.NormFloat64()/4 > 0 != (random.IntN(100) == 0)))
		predictions.Classes[i], predictions.Scores[i] = uint16(oneIf(score >= 0)), score
	}
	var counted Tally
	_ = counted.Reset(dataset.Heap{}, &classify.Rule{Decision: classify.BySign, Classes: []int{0, 1}}, 2, rows, false)
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			counted.ranking = counted.ranking.first(0)
			counted.add(predictions, nil, Truth{Classes: truths})
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
	})
	b.Run("auc", func(b *testing.B) {
		for b.Loop() {
			_, _, _ = areas(dataset.Heap{}, counted.ranking)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
	})
}
