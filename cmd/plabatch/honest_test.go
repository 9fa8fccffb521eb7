package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"

	"github.com/apache/arrow-go/v18/arrow"
)

// coin returns 1 with the probability that a logit gives.
func coin(random *rand.Rand, logit float64) int64 {
	if random.Float64() < 1/(1+math.Exp(-logit)) {
		return 1
	}
	return 0
}

func TestRowsThatRepeatBecauseTheFeaturesAreFewAreSplit(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, plans := range []int{8, 150} {
		random := rand.New(rand.NewPCG(1, uint64(plans)))
		rows := make([]point, 3000)
		for i := range rows {
			plan := random.IntN(plans)
			rows[i] = point{id: fmt.Sprint("plan", plan), x: 9.99 + float64(plan), y: float64(random.IntN(2)), label: coin(random, float64(plan%2*4-2))}
		}
		writePoints(t, "data", rows)
		for _, flags := range []string{"id --folds 5", "id,x --folds 5", "id,x,y --holdout 0.3"} {
			if s := summaryOf(t, 0, "train data --force --features "+flags); math.Abs(*s.Accuracy-0.87) > 0.04 || s.HeldOut > 0 && math.Abs(float64(s.HeldOut)-900) > 90 {
				t.Errorf("%d plans, %s: the accuracy is %v, with %d rows held out", plans, flags, *s.Accuracy, s.HeldOut)
			}
		}
		if ranking := suspectsOf(t, "suspects models.parquet data"); ranking.Contradicted > 500 {
			t.Errorf("%d plans: %d labels are suspect", plans, ranking.Contradicted)
		}
	}
}

// noise is a row of many random features, with a coin flip for a label.
type noise struct {
	values []float64
	town   int
	label  int64
}

func noiseRows(seed uint64, rows int) []noise {
	random, made := rand.New(rand.NewPCG(seed, 4)), make([]noise, rows)
	for i := range made {
		made[i] = noise{make([]float64, 300), random.IntN(100), coin(random, 0)}
		for j := range made[i].values {
			made[i].values[j] = random.NormFloat64()
		}
	}
	return made
}

func writeNoise(t *testing.T, rows []noise) {
	writeTable(t, "data", typedColumn(t, "v", arrow.ListOf(arrow.PrimitiveTypes.Float64), rows, func(n noise) any { return n.values }),
		columnOf("town", rows, func(n noise) string { return fmt.Sprint("town", n.town) }), columnOf("label", rows, func(n noise) int64 { return n.label }))
}

func TestEqualRowsWhoseLabelsDisagreeAreSplit(t *testing.T) {
	t.Chdir(t.TempDir())
	random, rows := rand.New(rand.NewPCG(2, 2)), slices.Repeat(noiseRows(1, 60), 30)
	for i := range rows {
		rows[i].label = coin(random, float64(rows[i].label*4-2))
	}
	writeNoise(t, rows)
	if s := summaryOf(t, 0, "train data --features v --folds 5 --prove off"); *s.Accuracy < 0.8 {
		t.Errorf("an embedding for each product gets %v", *s.Accuracy)
	}
}

func TestTrueDuplicatesStayInOneFold(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := noiseRows(1, 200)
	for name, data := range map[string][]noise{"five copies": slices.Repeat(rows, 5), "few": slices.Repeat(rows[:60], 70), "oversampled": append(slices.Repeat(rows[:20], 50), rows...)} {
		writeNoise(t, data)
		if s := summaryOf(t, 0, "train data --features v,town --folds 5 --prove off --force"); *s.Accuracy > 0.75 {
			t.Errorf("%s: coin flips get %v", name, *s.Accuracy)
		}
	}
}

func TestAWarmStartThatHasSeenTheHoldoutIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const train, warm = "train data --features v --prove off ", "--warm-start models.parquet "
	writeNoise(t, noiseRows(1, 200))
	for _, earlier := range []string{"", "--holdout 0.1", "--holdout 0.3 --id town", "--holdout 0.3 --categorical town"} {
		runLine(t, 0, train+"--force "+earlier)
		refused(t, exitError, finding.Mismatch, train+warm+"--holdout 0.3", "--warm-start")
		refused(t, exitError, finding.Mismatch, train+warm+"--holdout-where town>town5 --force", "--warm-start")
	}
	for _, nights := range [][]string{{"--holdout 0.3", "--holdout 0.3", "--holdout 0.2"}, {"--holdout-where town>town3", "--holdout-where town>town6"}} {
		runLine(t, 0, train+"--force "+nights[0])
		for night, flags := range nights {
			writeNoise(t, noiseRows(1, 200+20*night))
			if s := summaryOf(t, 0, train+warm+flags); *s.Accuracy > 0.7 {
				t.Errorf("%s: coin flips get %v", flags, *s.Accuracy)
			}
		}
	}
	runLine(t, 0, train+"--force")
	writeNoise(t, noiseRows(2, 200))
	runLine(t, 0, train+warm+"--holdout 0.3")
	refused(t, exitError, finding.Mismatch, train+warm+"--holdout 0.5", "--warm-start")

	narrowed := noiseRows(3, 200)
	writeNoise(t, narrowed)
	runLine(t, 0, train+"--force")
	for _, row := range narrowed {
		for j, x := range row.values {
			row.values[j] = float64(float32(x))
		}
	}
	writeNoise(t, narrowed)
	refused(t, exitError, finding.Mismatch, train+warm+"--holdout 0.3", "--warm-start")

	for seed, flags := range []string{"--force", warm + "--holdout 0.2"} { // these rows match only by chance
		rows := points(uint64(seed), 3000, 20, 2)
		for i, p := range rows {
			rows[i].x, rows[i].y = math.Round(60*p.x), math.Round(9*p.y)
		}
		writePoints(t, "coarse", rows)
		runLine(t, 0, "train coarse --features x,y,shop "+flags)
	}

	inSamples(t) // older files hold no sample of their rows
	runLine(t, 0, "train input.parquet --features x,y --warm-start 2/sweep.parquet --out new "+samples[2]["sweep"])
	fails(t, exitError, finding.Mismatch, "train input.parquet --features x,y --warm-start 2/sweep.parquet --label sold --missing drop --holdout 0.5", "--warm-start")
}

func TestTheColumnThatPicksTheHoldoutIsNoFeature(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 200, 4, 2))
	for flags, want := range map[string]string{
		"": "x y z", "--features [sxy]*": "x y", "--features x,SHOP": "x shop", "--features x --categorical shop": "x shop=0 shop=1 shop=2 shop=3",
	} {
		s := summaryOf(t, 0, "train data --force --holdout-where Shop>=3 "+flags)
		if got := strings.Join(s.Columns.FeatureNames(), " "); got != want {
			t.Errorf("%s: the features are %s, want %s", flags, got, want)
		}
	}
}

func TestAClassThatNoGroupFindsNeedsAttention(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, groups := range []int{2, 40} {
		random, rows := rand.New(rand.NewPCG(5, 5)), points(1, 20_000, groups, 2)
		for i := range rows {
			rows[i].z = float64(i / groups % 3) // no boundary can then single out a row of the class
			rows[i].label = coin(random, 0.6*rows[i].z-5)
		}
		writePoints(t, "data", rows)
		s := summaryOf(t, 0, "train data --by shop --features z --force")
		shown, _ := runLine(t, 0, "show models.parquet")
		_, page := reportPage(t, "models.parquet")
		for command, text := range map[string]string{"train": fmt.Sprint(s.Suspicious.First), "show": shown, "report": page} {
			if !strings.Contains(text, "wrong on all the training rows of") || command == "train" && strings.Contains(fmt.Sprint(s.Notes), "usual") {
				t.Errorf("%d groups: %s does not raise the lost class; the notes are %v", groups, command, s.Notes)
			}
		}
	}
}

func TestEveryShardCountsItsHeldOutRows(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 400, 1, 2)
	writePoints(t, "data", rows, columnOf("other", rows, func(p point) bool { return p.x > 0.5 }))
	const train = "train data --features x,y --label label,other --holdout 0.3 --force"
	if got, want := summaryOf(t, 0, train+" --shard 1/2").HeldOut, summaryOf(t, 0, train).HeldOut; got != want || got == 0 {
		t.Errorf("the second shard holds out %d rows, want %d", got, want)
	}
}
