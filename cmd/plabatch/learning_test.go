package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/perceptron"
)

// lesson is the perceptron in its plainest form, to check the flags against.
type lesson struct {
	unevenness       float64     // of the class weights
	z                [][]float64 // y·(φ(x), 1)
	steps            []float64   // by row
	start            []float64
	threshold        float64
	epochs, patience int
}

// newLesson leaves out the rows for which y gives 0.
func newLesson(rows []point, phi func(point) []float64, y func(point) float64) *lesson {
	l := &lesson{epochs: 9}
	for _, p := range rows {
		if z := append(phi(p), 1); y(p) != 0 {
			floats.Scale(y(p), z)
			l.z, l.steps, l.start = append(l.z, z), append(l.steps, 1), make([]float64, len(z))
		}
	}
	return l
}

func (l *lesson) errors(w []float64) (errors int64, loss float64) {
	for _, z := range l.z {
		if score := floats.Dot(w, z); score <= 0 {
			errors, loss = errors+1, loss-score
		}
	}
	return errors, loss
}

// learn returns the weights that each rule publishes, the bias last, and the mistakes by epoch.
func (l *lesson) learn() (byRule map[perceptron.Rule][]float64, mistakes []int64) {
	w, mean, pocket := slices.Clone(l.start), make([]float64, len(l.start)), []float64(nil)
	fewer := func(a, b []float64) bool {
		x, _ := l.errors(a)
		y, _ := l.errors(b)
		return x < y
	}
	visits, burnIn := 0, int(float64(min(l.epochs, 6)*len(l.z)/3)*(1-l.unevenness))
	for epoch := range l.epochs {
		mistakes = append(mistakes, 0)
		for i, z := range l.z {
			if floats.Dot(w, z) <= l.threshold {
				floats.AddScaled(w, l.steps[i], z)
				mistakes[epoch]++
			}
			if visits++; visits <= burnIn+1 {
				clear(mean)
			}
			floats.Add(mean, w)
		}
		if pocket == nil || fewer(w, pocket) {
			pocket = slices.Clone(w)
		}
		if mistakes[epoch] == 0 || l.patience > 0 && epoch-slices.Index(mistakes, slices.Min(mistakes)) >= l.patience {
			break
		}
	}
	floats.Scale(1/float64(max(visits-burnIn, 1)), mean)
	if errors, _ := l.errors(w); errors == 0 {
		mean = w
	}
	return map[perceptron.Rule][]float64{perceptron.Classic: w, perceptron.Averaged: mean, perceptron.Pocket: pocket}, mistakes
}

// check compares a model with the lesson.
func (l *lesson) check(t *testing.T, m *modelfile.Row, rule perceptron.Rule, flags string) {
	t.Helper()
	byRule, mistakes := l.learn()
	w := byRule[rule]
	errors, loss := l.errors(w)
	if !samePlane(m.Plane, planeOf(w), 1e-12) || !slices.Equal(m.Mistakes, mistakes) ||
		m.Rows != int64(len(l.z)) || m.Errors != errors || math.Abs(m.Loss-loss) > 1e-9*loss {
		t.Errorf("%s: got %+v, want weights %v, mistakes %v, %d errors and loss %v", flags, m, w, mistakes, errors, loss)
	}
}

func planeOf(w []float64) dataset.Plane { return dataset.Plane{W: w[:len(w)-1], Bias: w[len(w)-1]} }

func xy(p point) []float64 { return []float64{p.x, p.y} }

// against labels one class +1 and the given others -1.
func against(positive int64, negative ...int64) func(point) float64 {
	return func(p point) float64 {
		if p.label == positive {
			return 1
		} else if slices.Contains(negative, p.label) {
			return -1
		}
		return 0
	}
}

func TestFlagsAgainstThePlainLoop(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 120, 3, 2)
	weight := func(p point) float64 { return math.Floor(p.y*4) / 2 }
	writePoints(t, "data", rows, columnOf("w", rows, weight))
	plain := func() *lesson { return newLesson(rows, xy, against(1, 0)) }
	lessons := map[string]*lesson{
		"":             plain(),
		"--positive 0": newLesson(rows, xy, against(0, 1)),
		"--features z": newLesson(rows, func(p point) []float64 { return []float64{p.x, p.y, p.z} }, against(1, 0)),
		"--exclude x":  newLesson(rows, func(p point) []float64 { return []float64{p.y} }, against(1, 0)),
		"--basis poly2": newLesson(rows, func(p point) []float64 {
			return []float64{p.x, p.y, p.x * p.x, p.x * p.y, p.y * p.y}
		}, against(1, 0)),
		"--basis poly3 --exclude y": newLesson(rows, func(p point) []float64 { return []float64{p.x, p.x * p.x, p.x * p.x * p.x} }, against(1, 0)),
		"--categorical shop": newLesson(rows, func(p point) []float64 {
			x := []float64{p.x, p.y, 0, 0, 0}
			x[2+p.shop] = 1
			return x
		}, against(1, 0)),
	}
	vary := func(flags string) *lesson {
		lessons[flags] = plain()
		return lessons[flags]
	}
	vary("--epochs 2").epochs = 2
	patient := vary("--patience 3 --epochs 99")
	patient.patience, patient.epochs = 3, 99
	wide := vary("--margin 0.5 --eta 0.25")
	for i, z := range wide.z {
		wide.steps[i], wide.threshold = 0.25, wide.threshold+0.5*0.25*floats.Dot(z, z)/float64(len(rows))
	}
	balanced, sizes := vary("--class-weight balanced"), [2]float64{}
	for _, p := range rows {
		sizes[p.label]++
	}
	for i, p := range rows {
		balanced.steps[i] = float64(len(rows)) / 2 / sizes[p.label]
	}
	balanced.unevenness = 1 - min(sizes[0], sizes[1])/max(sizes[0], sizes[1])
	weighty := slices.DeleteFunc(slices.Clone(rows), func(p point) bool { return weight(p) == 0 })
	lessons["--weight w"] = newLesson(weighty, xy, against(1, 0))
	for i, p := range weighty {
		lessons["--weight w"].steps[i] = weight(p)
	}

	for flags, l := range lessons {
		for _, rule := range []perceptron.Rule{perceptron.Classic, perceptron.Averaged, perceptron.Pocket} {
			line := fmt.Sprint("data --features x,y --epochs 9", textbook, flags, " --rule ", rule)
			if !strings.Contains(flags, "--margin") {
				line += " --margin 0"
			}
			m := trained(t, line)[0]
			l.check(t, m, rule, line)
			if stalled := m.Stop == perceptron.Stalled; stalled != (l.patience > 0) || m.Verdict != model.LikelyNonSeparable {
				t.Errorf("%s: it is %s and %s", line, m.Stop, m.Verdict)
			}
		}
	}
}

func TestClassesBecomeModels(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 120, 1, 3)
	writePoints(t, "data", rows)
	type task struct {
		name string
		y    func(point) float64
	}
	for flags, want := range map[string][]task{
		"":                 {{"0", against(0, 1, 2)}, {"1", against(1, 0, 2)}, {"2", against(2, 0, 1)}},
		"--multiclass ovo": {{"1-vs-0", against(1, 0)}, {"2-vs-0", against(2, 0)}, {"2-vs-1", against(2, 1)}},
		"--positive 1":     {{"1", against(1, 0, 2)}},
	} {
		got := trained(t, "data --features x,y --epochs 9"+textbook+flags)
		if !slices.EqualFunc(got, want, func(m *modelfile.Row, w task) bool { return m.Name == "label="+w.name }) {
			t.Fatalf("%s: got %v", flags, got)
		}
		for i, m := range got {
			newLesson(rows, xy, want[i].y).check(t, m, perceptron.Classic, flags)
		}
	}
	if got := trained(t, "data --classes 7,2,1,0 --multiclass ovr"); len(got) != 4 || got[3].Verdict != model.SingleClass || got[3].Bias >= 0 {
		t.Errorf("a class with no rows gave %+v", got[len(got)-1])
	}
	fails(t, exitError, finding.BadLabel, "train data --classes 0,1", `"2"`)
}

func TestScalingIsInternal(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 120, 1, 2)
	var mean, deviation [2]float64
	for j := range 2 {
		var cells []float64
		for _, p := range rows {
			cells = append(cells, xy(p)[j])
		}
		mean[j], deviation[j] = stat.MeanStdDev(cells, nil)
	}
	byRule, mistakes := newLesson(rows, func(p point) []float64 {
		return []float64{(p.x - mean[0]) / deviation[0], (p.y - mean[1]) / deviation[1]}
	}, against(1, 0)).learn()
	w := byRule[perceptron.Classic]
	want := planeOf([]float64{w[0] / deviation[0], w[1] / deviation[1], w[2] - w[0]*mean[0]/deviation[0] - w[1]*mean[1]/deviation[1]})

	for _, unit := range []float64{1, 1e200, 1e-200} {
		writePoints(t, "data", rows, columnOf("u", rows, func(p point) float64 { return p.x * unit }))
		m := trained(t, "data --features u,y --epochs 9"+textbook+"--scale standard")[0]
		if m.W[0] *= unit; !samePlane(m.Plane, want, 1e-5) || !slices.Equal(m.Mistakes, mistakes) {
			t.Errorf("in units of %v: got %v, want %v", unit, m.Plane, want)
		}
	}
}

func TestOnlyRandomChoicesHeedTheSeed(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 200, 1, 2))
	for flags, want := range map[string]int{"": 1, "--order shuffle": 2, "--order random": 2, "--init random": 2} {
		planes := map[string]bool{}
		for _, seed := range []string{"1", "2", "1"} {
			planes[fmt.Sprint(trained(t, "data"+textbook+flags+" --seed "+seed)[0].Plane)] = true
		}
		if len(planes) != want {
			t.Errorf("%q gave %d planes, want %d", flags, len(planes), want)
		}
	}
}

func TestMissingPoliciesHoldInEveryCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	nan, labels := math.NaN(), values("label", false, false, true, true, false, true)
	writeTable(t, "gaps", values("x", -4, nan, 2, 6, math.Inf(1), 4), values("y", 0.0, -9, 1, 0, -9, 2), labels)
	writeTable(t, "mean", values("x", -4.0, 2, 2, 6, 2, 4), values("y", 0.0, -9, 1, 0, -9, 2), labels)
	writeTable(t, "drop", values("x", -4.0, 2, 6, 4), values("y", 0.0, 1, 0, 2), values("label", false, true, true, true))
	for policy, predictions := range map[string]string{"mean": "false false true true false true", "drop": "false (null) true true (null) true"} {
		// The rule averaged measures a plain feature's deviation without its imputed values, so its steps would differ.
		for _, basis := range []string{" --scale none", " --rule classic", " --basis poly2"} {
			s := summaryOf(t, 0, "train gaps --missing "+policy+basis)
			got, want := readModels(t, "models.parquet").Models[0], trained(t, policy+basis)[0]
			if !samePlane(got.Plane, want.Plane, 0) || got.Rows != want.Rows || got.Dropped != 6-got.Rows || s.Dropped != got.Dropped {
				t.Errorf("%s: got %+v, want %+v", policy, got, want)
			}
			runLine(t, 0, "audit models.parquet gaps")
			runLine(t, 0, "export models.parquet --out onnx")
			runLine(t, 0, "predict models.parquet gaps --out predictions")
			if got := readColumns(t, "predictions")["label_prediction"]; !strings.Contains(got, predictions) {
				t.Errorf("%s: predicted %s", policy, got)
			}
			fails(t, exitError, finding.MissingValue, "train gaps --missing error", `"gaps": row 1: column "x"`, ": 2)")
		}
	}
}

func TestProveAndMaxMargin(t *testing.T) {
	t.Chdir(t.TempDir())
	// The widest margin lies halfway between (101, 0) and (103, 0).
	writeTable(t, "data", values("x", 90.0, 101, 103, 140), values("y", 1.0, 0, 0, 7), values("label", false, false, true, true))
	const capped = "data --epochs 2 --scale none "
	if m := trained(t, capped+"--prove off")[0]; m.Verdict != model.LikelyNonSeparable || m.Errors == 0 || !(m.MarginBound > 0) {
		t.Errorf("got %+v", m)
	}
	for _, flags := range []string{"--prove auto", "--prove full"} {
		if m := trained(t, capped+flags)[0]; m.Verdict != model.Separable || m.Source != model.FromSolver || m.Stop != perceptron.Capped {
			t.Errorf("%s: got %+v", flags, m)
		}
	}
	m := trained(t, capped+"--max-margin")[0]
	if want := planeOf([]float64{m.W[0], 0, -102 * m.W[0]}); !samePlane(m.Plane, want, 1e-6) || math.Abs(m.MinMargin-1) > 1e-6 {
		t.Errorf("got %+v", m)
	}
}
