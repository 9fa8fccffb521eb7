package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"

	"plabatch/internal/dataset"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/model/modeltest"
)

// Each of 60 classes has about 25 rows of 384 correlated features, for which the nearest class mean is
// all but the best rule. A bias that starts from zero falls 14 points behind it.
func TestManySmallClassesComeNearTheNearestMean(t *testing.T) {
	t.Chdir(t.TempDir())
	const classes, directions, copies = 60, 48, 8
	type row struct {
		x     [directions]float64
		class int64
	}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(around row, spread float64) row {
		for j := range around.x {
			around.x[j] += spread * random.NormFloat64()
		}
		return around
	}
	var centres, means [classes]row
	for class := range centres {
		centres[class] = draw(row{class: int64(class)}, 0.5)
	}
	write := func(path string, each int) (rows []row) {
		for range classes * each {
			rows = append(rows, draw(centres[random.IntN(classes)], 1))
		}
		columns := []column{columnOf("label", rows, func(r row) int64 { return r.class })}
		for j := range directions * copies {
			columns = append(columns, columnOf(fmt.Sprint("x", j), rows, func(r row) float64 { return r.x[j%directions] }))
		}
		writeTable(t, path, columns...)
		return rows
	}
	var counts [classes]float64
	for _, r := range write("known", 25) {
		counts[r.class]++
		for j, x := range r.x {
			means[r.class].x[j] += (x - means[r.class].x[j]) / counts[r.class]
		}
	}
	unseen, right := write("unseen", 40), 0.0
	for _, r := range unseen {
		distances := make([]float64, classes)
		for class := range means {
			distances[class] = floats.Distance(r.x[:], means[class].x[:], 2)
		}
		if floats.MinIdx(distances) == int(r.class) {
			right++
		}
	}
	runLine(t, 0, "train known")
	if got, want := *summaryOf(t, 0, "evaluate models.parquet unseen").Accuracy, right/float64(len(unseen)); got < want-0.11 {
		t.Errorf("the accuracy is %.3f, and the nearest mean's %.3f", got, want)
	}
}

// sample is a row of numbers, with a class.
type sample struct {
	x     []float64
	label int64
}

// writeNumbers writes the columns x0, x1, ... and label, and then any others.
func writeNumbers(t *testing.T, path string, rows []sample, more ...column) {
	t.Helper()
	var columns []column
	for j := range rows[0].x {
		columns = append(columns, columnOf(fmt.Sprint("x", j), rows, func(r sample) float64 { return r.x[j] }))
	}
	writeTable(t, path, append(append(columns, columnOf("label", rows, func(r sample) int64 { return r.label })), more...)...)
}

// risk is the true log odds of a fraud, less a constant.
func (r sample) risk() float64 { return math.Log(r.x[0])/2 - r.x[1] + r.x[2]/2 }

// writeFrauds writes rows of ten features whose label follows their risk. An offset of -6 gives frauds in 0.7% of them.
func writeFrauds(t *testing.T, path string, seed uint64, count int, offset float64) []sample {
	random, rows := rand.New(rand.NewPCG(seed, 4)), make([]sample, count)
	for i := range rows {
		rows[i].x = modeltest.Draws(10, random.NormFloat64)
		rows[i].x[0] = math.Exp(2 * rows[i].x[0]) // an amount, with a long tail
		rows[i].label = coin(random, rows[i].risk()+offset)
	}
	writeNumbers(t, path, rows)
	return rows
}

// No plane reaches the true risk, which follows the logarithm of the amount.
func TestARareClassIsRankedNearlyAsByItsTrueRiskAndHasItsRate(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFrauds(t, "known", 1, 30_000, -6)
	var risks []float64
	var isFraud []bool
	frauds := 0.0
	for _, r := range writeFrauds(t, "unseen", 2, 30_000, -6) {
		risks, isFraud, frauds = append(risks, r.risk()), append(isFraud, r.label == 1), frauds+float64(r.label)
	}
	stat.SortWeightedLabeled(risks, isFraud, nil)
	recalls, alarms, _ := stat.ROC(nil, risks, isFraud, nil)
	runLine(t, 0, "train known --folds 3 --prove off")
	got, best := metricsOf(t, "models.parquet unseen"), integrate.Trapezoidal(alarms, recalls)
	if *got.AUC < best-0.07 || *got.Accuracy < *got.Baseline-0.001 {
		t.Errorf("the AUC is %v of a possible %v, and the accuracy %v against %v", *got.AUC, best, *got.Accuracy, *got.Baseline)
	}
	expected := 0.0
	for _, p := range predictPoints(t, "models.parquet", "unseen") {
		expected += *p.Probability
	}
	if math.Abs(expected/frauds-1) > 0.2 {
		t.Errorf("the probabilities expect %v frauds, and there are %v", expected, frauds)
	}
	runLine(t, 0, "audit models.parquet known")
}

// clusters returns so many rows of each class, around centres that are the same for every seed. Their noise has
// a strong part that all the features share.
func clusters(seed uint64, classes, width int, count func(class int) int) (rows []sample) {
	centres, random := rand.New(rand.NewPCG(0, 5)), rand.New(rand.NewPCG(seed, 6))
	for class := range classes {
		centre := modeltest.Draws(width, centres.NormFloat64)
		for range count(class) {
			x := modeltest.Draws(width, random.NormFloat64)
			floats.AddConst(3*random.NormFloat64(), x)
			rows = append(rows, sample{floats.AddTo(x, x, centre), int64(class)})
		}
	}
	return rows
}

// nearestMeanAccuracy is that of the rule which knows the shared noise, and takes it out.
func nearestMeanAccuracy(known, unseen []sample) (accuracy float64) {
	level := func(r sample) []float64 {
		x := slices.Clone(r.x)
		floats.AddConst(-stat.Mean(x, nil), x)
		return x
	}
	classes := known[len(known)-1].label + 1
	means, counts := make([][]float64, classes), make([]float64, classes)
	for _, r := range known {
		if counts[r.label]++; means[r.label] == nil {
			means[r.label] = level(r)
		}
		floats.AddScaled(means[r.label], 1/counts[r.label], floats.SubTo(level(r), level(r), means[r.label]))
	}
	for _, r := range unseen {
		x, distances := level(r), make([]float64, classes)
		for class, mean := range means {
			distances[class] = floats.Distance(x, mean, 2)
		}
		if floats.MinIdx(distances) == int(r.label) {
			accuracy += 1 / float64(len(unseen))
		}
	}
	return accuracy
}

func TestManyClassesOfFewRowsAreLearntAndFairlyJudged(t *testing.T) {
	t.Chdir(t.TempDir())
	five := func(int) int { return 5 }
	known, unseen := clusters(1, 200, 24, five), clusters(2, 200, 24, five)
	writeNumbers(t, "known", known)
	writeNumbers(t, "unseen", unseen)
	folds := *summaryOf(t, 0, "train known --label label --folds 5 --prove off").Accuracy
	if got, want := accuracyOn(t, "models.parquet", "unseen"), nearestMeanAccuracy(known, unseen); got < want-0.04 || math.Abs(folds-got) > 0.05 {
		t.Errorf("the accuracy is %v, by the folds %v, and the nearest mean's %v", got, folds, want)
	}
	runLine(t, 0, "audit models.parquet known")
}

func TestBalancedFindsALongTailOfClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	known, unseen := clusters(1, 60, 16, func(class int) int { return 600 / (1 + class) }), clusters(2, 60, 16, func(int) int { return 30 })
	writeNumbers(t, "known", known)
	writeNumbers(t, "unseen", unseen)
	runLine(t, 0, "train known --prove off --out plain")
	runLine(t, 0, "train known --prove off --class-weight balanced")
	got, plain := accuracyOn(t, "models.parquet", "unseen"), accuracyOn(t, "plain", "unseen")
	if want := nearestMeanAccuracy(known, unseen); got < want-0.04 || got <= plain {
		t.Errorf("the accuracy is %v, without the flag %v, and the nearest mean's %v", got, plain, want)
	}
}

func TestBalancedChangesNothingWhereClassesWeighTheSame(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, classes := range []int{2, 4} {
		// The second table's first class has a quarter of the rows, and each counts four times.
		uneven := clusters(1, classes, 3, func(class int) int { return 16 << min(2*class, 2) })
		writeNumbers(t, "even", clusters(1, classes, 3, func(int) int { return 50 }))
		writeNumbers(t, "uneven", uneven, columnOf("w", uneven, func(r sample) int64 { return 4 >> min(2*r.label, 2) }))
		for flags, same := range map[string]bool{"even": true, "uneven --weight w": true, "uneven --exclude w": false} {
			for _, more := range []string{" --multiclass ovo", " --multiclass ovr", " --rule classic"} {
				line := flags + more + " --label label --prove off"
				got := slices.EqualFunc(trained(t, line+" --class-weight balanced"), trained(t, line), func(a, b *modelfile.Row) bool {
					return samePlane(a.Plane, b.Plane, 0) && samePlane(dataset.Plane{W: a.Predicting().W}, dataset.Plane{W: b.Predicting().W}, 0)
				})
				if got != same {
					t.Errorf("%d classes, %s: the weights are the same: %v", classes, line, got)
				}
			}
		}
	}
}
