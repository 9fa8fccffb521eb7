package metrics

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

func TestAUCMatchesACountOfPairs(t *testing.T) {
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
		var ordered, pairs float64
		for i, high := range all.scores {
			for j, low := range all.scores {
				if weight := all.weights[i] * all.weights[j]; all.positive[i] > all.positive[j] {
					ordered, pairs = ordered+weight*float64(cmp.Compare(high, low)+1)/2, pairs+weight
				}
			}
		}
		got, err := auc(dataset.Heap{}, pool.ordered()...)
		if want := ordered / pairs; err != nil || math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-12 {
			t.Fatalf("trial %d: got %v, %v, want %v", trial, got, err, want)
		}
	}
}

func TestPooledAUCDoesNotDependOnWhichGroupFinishesFirst(t *testing.T) {
	random, groups := rand.New(rand.NewPCG(3, 3)), make([]ranking, 30)
	for g := range groups {
		r := ranking{}.grown(1+random.IntN(50), true)
		for i := range r.scores {
			r.scores[i], r.positive[i], r.weights[i] = random.NormFloat64(), uint8(random.IntN(2)), random.ExpFloat64()
		}
		groups[g] = r
	}
	found := map[float64]bool{}
	for range 20 {
		var pool ScorePool
		for _, g := range random.Perm(len(groups)) {
			if err := pool.Keep(dataset.Heap{}, strconv.Itoa(g), &Tally{binary: true, ranking: groups[g]}, nil); err != nil {
				t.Fatal(err)
			}
		}
		got, err := auc(dataset.Heap{}, pool.ordered()...)
		if err != nil {
			t.Fatal(err)
		}
		found[got] = true
	}
	if len(found) != 1 {
		t.Errorf("the AUCs differ: %v", found)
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
			_, _ = auc(dataset.Heap{}, counted.ranking)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
	})
}
