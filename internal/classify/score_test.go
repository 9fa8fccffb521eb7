package classify

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
)

// trueScore is a model's score at a row in rational arithmetic.
func trueScore(f *model.File, m *model.Model, x *dataset.Matrix, row int) *big.Rat {
	phi := slices.Clone(x.Row(row, make([]float64, x.Width)))
	for j, value := range phi {
		if math.IsNaN(value) {
			phi[j] = f.Classifiers[0].Transform.Fill[j]
		}
	}
	for i := 0; i < x.Width && f.Settings.Basis == feature.Poly2; i++ {
		for j := i; j < x.Width; j++ {
			phi = append(phi, phi[i]*phi[j])
		}
	}
	sum := new(big.Rat).SetFloat64(m.Bias)
	for j, value := range phi {
		term := new(big.Rat).SetFloat64(value)
		if rest := x.RowResidual(row); j < len(rest) {
			term.Add(term, big.NewRat(int64(rest[j]), 1))
		}
		sum.Add(sum, term.Mul(term, new(big.Rat).SetFloat64(m.W[j])))
	}
	return sum
}

// trueClasses returns the classes that lead, best first, and the score of each class.
func trueClasses(f *model.File, present func(int) bool, x *dataset.Matrix, row int) (leaders []int, scores []*big.Rat) {
	classes := len(f.Columns.Labels[0].Values)
	votes := make([]int, classes)
	for range classes {
		scores = append(scores, new(big.Rat))
	}
	for _, m := range f.Models() {
		score := trueScore(f, m, x, row)
		positive, negative := m.Positive, m.Negative
		switch {
		case classes == 2:
			return []int{min(score.Sign()+1, 1)}, []*big.Rat{score, score}
		case negative == dataset.Rest:
			scores[positive] = score
		case present(positive) && present(negative):
			scores[positive].Add(scores[positive], score)
			scores[negative].Sub(scores[negative], score)
			if score.Sign() >= 0 {
				votes[positive]++
			} else {
				votes[negative]++
			}
		}
	}
	for class := range classes {
		if present(class) && votes[class] == slices.Max(votes) {
			leaders = append(leaders, class)
		}
	}
	slices.SortStableFunc(leaders, func(a, b int) int { return scores[b].Cmp(scores[a]) })
	return leaders, scores
}

func TestPredictionsMatchRationalArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	small := func() float64 { return float64(random.IntN(5) - 2) }
	// Each pair draws weights and cells. With the first, sums are exact and ties are common.
	kinds := [][2]func() float64{
		{small, small},
		{random.NormFloat64, random.NormFloat64},
		{func() float64 { return 1 + small()*0x1p-52 }, small},
		{func() float64 { return small() * 0x1p-160 }, func() float64 { return small() * 0x1p60 }},
		{func() float64 { return small() * 0x1p130 }, func() float64 { return small() * 0x1p-140 }},
		{small, func() float64 { return 0x1p60 }},
	}
	for trial := range 400 {
		kind, width := trial%len(kinds), 1+random.IntN(6)+14*random.IntN(2)
		f := &model.File{Footer: modeltest.NewFooter(width, 2+random.IntN(4+7*(trial%7/6)))}
		f.Settings.Multiclass = []model.Multiclass{model.OneVsRest, model.OneVsOne}[random.IntN(2)]
		if width < 5 && random.IntN(2) == 0 {
			f.Settings.Basis = feature.Poly2
		}
		x, _ := dataset.NewMatrix(dataset.Heap{}, 6+24*random.IntN(2), width, kind < 5 && random.IntN(2) == 0)
		cells := modeltest.Draws(x.Rows*width, kinds[kind][1])
		if random.IntN(3) == 0 {
			f.Settings.Missing, cells[random.IntN(width)] = model.MissingMean, math.NaN()
		}
		for at, cell := range cells {
			if x.IsFloat32() {
				x.F32[at] = float32(cell)
			} else if x.F64[at] = cell; kind == 5 {
				x.Residual = append(x.Residual, int16(random.IntN(2)*min(at/width, 1)))
			}
		}
		absent := random.IntN(6)
		present := func(class int) bool { return class != absent }
		f.Classifiers = []*model.Classifier{modeltest.Classifier(f.Footer, nil, present, kinds[kind][0])}
		rules, err := Rules(f)
		if err != nil {
			t.Fatal(err)
		}
		checkPanel(t, rules[0], &x, random)
		for row := range 6 {
			prediction := predictOne(rules[0], &x, row)
			class, score := int(prediction.Class), prediction.Score
			leaders, scores := trueClasses(f, present, &x, row)
			// Summed scores are rounded, so only exact sums must break a tie of votes as the true ones do.
			rounded := rules[0].Decision == ByVote && kind > 1
			if class != leaders[0] && (!rounded || !slices.Contains(leaders, class)) {
				t.Fatalf("trial %d, row %d: got class %d, want %v of %v", trial, row, class, leaders, scores)
			}
			if want, _ := scores[class].Float64(); !rounded && math.Abs(score-want) > 1e-3*math.Abs(want) {
				t.Fatalf("trial %d, row %d: got score %v, want %v", trial, row, score, want)
			}
		}
	}
}

type prediction struct {
	Class uint16
	Score float64
}

func predictOne(r *Rule, x *dataset.Matrix, row int) (one prediction) {
	PredictRowByRow([]*Rule{r}, Want{Scores: true}, Input{X: x}, []int32{int32(row)}, func(p *Predictions) { one = prediction{p.Classes[0], p.Scores[0]} })
	return one
}

// checkPanel compares the predictions for blocks of rows with those for one row at a time.
func checkPanel(t *testing.T, r *Rule, x *dataset.Matrix, random *rand.Rand) {
	t.Helper()
	rows, _ := dataset.Sequence(dataset.Heap{}, x.Rows)
	rows = slices.Delete(rows, 2, 2+random.IntN(2))
	for _, want := range []Want{{}, {Scores: true}} {
		panel, given := &Panel{Rules: []*Rule{r, nil, r, r}, Want: want, Rows: 1 << random.IntN(20)}, 0
		err := panel.Predict(Input{X: x, Complete: !x.HasMissing(0)}, rows, func(_ int, p *Predictions) {
			for i := 0; i < len(p.Rows) && p.Rule != nil; i++ {
				got, single := prediction{p.Classes[i], p.Scores[i]}, predictOne(r, x, int(p.Rows[i]))
				if given++; got.Class != single.Class || (want.Scores || r.Decision == BySign) && got.Score != single.Score {
					t.Fatalf("%s, %+v, row %d: got %v, want %v", r.Decision, want, p.Rows[i], got, single)
				}
			}
		})
		if err != nil || given != 3*len(rows) {
			t.Fatalf("%d predictions for %d rows: %v", given, len(rows), err)
		}
	}
}

func TestGroupOfOneClassPredictsIt(t *testing.T) {
	for _, multiclass := range []model.Multiclass{model.OneVsRest, model.OneVsOne} {
		f := &model.File{Footer: modeltest.NewFooter(1, 4)}
		f.Settings.Multiclass = multiclass
		f.Classifiers = []*model.Classifier{modeltest.Classifier(f.Footer, nil, func(class int) bool { return class == 2 }, func() float64 { return 1 })}
		rules, err := Rules(f)
		if err != nil {
			t.Fatal(err)
		}
		x := dataset.Matrix{Rows: 1, Width: 1, F64: []float64{0}}
		if got := predictOne(rules[0], &x, 0); got.Class != 2 || got.Score != 1 {
			t.Errorf("%s gave %+v", multiclass, got)
		}
	}
}

func TestOverflowingBasisGivesNoClass(t *testing.T) {
	for _, shape := range []struct {
		classes    int
		multiclass model.Multiclass
	}{{2, model.OneVsRest}, {3, model.OneVsRest}, {3, model.OneVsOne}} {
		f := &model.File{Footer: modeltest.NewFooter(1, shape.classes)}
		f.Settings.Multiclass, f.Settings.Basis = shape.multiclass, feature.Poly2
		f.Classifiers = []*model.Classifier{modeltest.Classifier(f.Footer, nil, modeltest.Every, func() float64 { return 1 })}
		rules, _ := Rules(f)
		x := dataset.Matrix{Rows: 1, Width: 1, F64: []float64{1e200}}
		if got := predictOne(rules[0], &x, 0); got.Class != dataset.NoClass || !math.IsNaN(got.Score) {
			t.Errorf("%v gave %+v", shape, got)
		}
	}
}

func TestPicks(t *testing.T) {
	f := modeltest.Stores()
	f.Settings.Seeds = append(f.Settings.Seeds, 9)
	for _, m := range f.Models()[:2] {
		third := *m
		third.Best, third.Seed, third.Name = false, 9, m.Name+"9"
		f.Classifiers[0].Models = append(f.Classifiers[0].Models, &third)
	}
	for patterns, want := range map[string]string{
		"store=2":                       "top-score store=2/y=0/seed=5 store=2/y=1/seed=5 store=2/y=2/seed=5;",
		"store=1*/seed=1":               "top-score store=10/y=0/seed=1 store=10/y=1/seed=1 store=10/y=2/seed=1;",
		"store=2/y=1/seed=1":            "sign store=2/y=1/seed=1;",
		"y=2":                           "sign store=2/y=2/seed=5;sign store=10/y=2/seed=5;sign store=null/y=2/seed=5;",
		"store=null/y=0 store=2/y=1":    "sign store=2/y=1/seed=5;sign store=null/y=0/seed=5;",
		"store=2/y=0 store=2/y=1":       `--model picks 2 of the models of "store=2/y": pick one, or all of them`,
		"store=2/y=0/seed=?9":           `"store=2/y=0" has 2 models to choose from, and none is marked best: pick one with --model`,
		"store=2 store=1":               `no model is named "store=1"`,
		"store=2/y=0/seed=5 store=[0-9": `no model is named "store=[0-9"`,
	} {
		rules, err := Rules(f, strings.Fields(patterns)...)
		got := ""
		if err != nil {
			got = err.Error()
		}
		for _, c := range rules {
			got += string(c.Decision)
			for _, m := range c.Models {
				got += " " + m.Name
			}
			got += ";"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", patterns, got, want)
		}
	}
}

func TestPartOfAClassifierIsRefused(t *testing.T) {
	for _, multiclass := range []model.Multiclass{model.OneVsRest, model.OneVsOne} {
		f := &model.File{Footer: modeltest.NewFooter(1, 3)}
		f.Settings.Multiclass = multiclass
		c := modeltest.Classifier(f.Footer, nil, modeltest.Every, func() float64 { return 1 })
		f.Classifiers = []*model.Classifier{c}
		whole := c.Models
		for kept := 1; kept < len(whole); kept++ {
			c.Models = whole[:kept]
			if _, err := Rules(f); err == nil || !strings.Contains(err.Error(), "merge") {
				t.Errorf("%d models of %s gave %v", kept, multiclass, err)
			}
		}
		c.Models = whole
		whole[1].Fail("no")
		if rules, err := Rules(f); err != nil || rules[0].Failed != whole[1] {
			t.Errorf("a failed model of %s did not fail its classifier: %v", multiclass, err)
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, multiclass := range []model.Multiclass{model.OneVsRest, model.OneVsOne} {
		b.Run(string(multiclass), func(b *testing.B) {
			f := &model.File{Footer: modeltest.NewFooter(512, 8)}
			f.Settings.Multiclass = multiclass
			f.Classifiers = []*model.Classifier{modeltest.Classifier(f.Footer, nil, modeltest.Every, random.NormFloat64)}
			rules, _ := Rules(f)
			x, _ := dataset.NewMatrix(dataset.Heap{}, 256, f.Width(), true)
			for at := range x.F32 {
				x.F32[at] = random.Float32()
			}
			panel := &Panel{Rules: rules, Want: Want{Scores: true}}
			rows, _ := dataset.Sequence(dataset.Heap{}, x.Rows)
			for b.Loop() {
				_ = panel.Predict(Input{X: &x, Complete: true}, rows, func(int, *Predictions) {})
			}
		})
	}
}
