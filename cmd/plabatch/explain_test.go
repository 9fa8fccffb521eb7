package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model/modelfile"
)

type reason struct {
	Column       string
	Contribution float64
}

// explained is predict's answer with --explain.
type explained struct {
	scoredPoint
	Reasons []reason `json:"label_reasons"`
}

// features returns a loan's features that are not 0, by name.
func (l loan) features() map[string]float64 {
	features := map[string]float64{"x": l.x, "y": l.y, "z": l.z, fmt.Sprint("town=town", l.town): 1}
	for word, amount := range l.amounts {
		features[fmt.Sprint("v[", word, "]")] = amount
	}
	return features
}

// scoresByColumn works out by hand what each column adds to a model's score. names are those of its terms.
func scoresByColumn(m *modelfile.Row, names []string, features map[string]float64) map[string]float64 {
	byColumn := map[string]float64{}
	for j, name := range names {
		name, ramp, isRamp := strings.Cut(name, "#")
		value := features[name]
		if math.IsNaN(value) {
			value = m.Fill[strings.Index("xyz", name)]
		}
		if isRamp {
			knots := m.Knots[7*strings.Index("xyz", name)+int(ramp[0]-'0'):]
			value = float64(float32(min(max((value-knots[0])/(knots[1]-knots[0]), 0), 1)))
		}
		byColumn[name[:strings.IndexAny(name+"=", "=[")]] += m.Predicting().W[j] * value
	}
	return byColumn
}

func TestScoresAndReasonsAreThoseOfTheWeightsAndKnots(t *testing.T) {
	t.Chdir(t.TempDir())
	for trial := range 12 {
		dense, basis, kind := trial%2 == 0, []string{"linear", "spline"}[trial/2%2], trial/4
		loans := writeLoans(t, "data", 1, min(2+kind, 3))
		flags := "--basis " + basis + []string{" --threshold f1", " --multiclass ovo", " --multiclass ovr"}[kind]
		trainAs(t, dense, "data --features x,y,z,town,v --missing mean --prove off --force "+flags)
		runLine(t, 0, "predict models.parquet data --explain 99 --out all")
		runLine(t, 0, "predict models.parquet data --explain 2 --out two")
		file, all, two := readModels(t, "models.parquet"), decodeRows[explained](t, "all"), decodeRows[explained](t, "two")
		if isDense := file.Models[0].Sparse == nil; isDense != dense {
			t.Fatalf("%s: dense is %v", flags, isDense)
		}
		means := map[string]map[string]float64{} // by model and column
		for i := 0; i < len(loans); i += 25 {
			got, class, score, want := all[i], fmt.Sprint(*all[i].Prediction), 0.0, map[string]float64{}
			for _, m := range file.Models {
				sign, names := 0.0, file.DenseTerms()
				if kind == 0 || m.Positive == class {
					sign = 1
				} else if m.Negative.Text == class {
					sign = -1
				}
				for j := len(names); j < len(m.W); j++ {
					names = append(names, file.TermName(names[:file.DenseWidth()], &m.Model, j))
				}
				if means[m.Name] == nil {
					means[m.Name] = map[string]float64{}
					for _, loan := range loans {
						for column, added := range scoresByColumn(m, names, loan.features()) {
							means[m.Name][column] += added / float64(len(loans))
						}
					}
				}
				atMean := means[m.Name]
				score += sign * m.Predicting().Bias
				for column, added := range scoresByColumn(m, names, loans[i].features()) {
					score, want[column] = score+sign*added, want[column]+sign*(added-atMean[column])
				}
			}
			// A ramp is a float32, which the last digit of a mean may tip.
			wrong := func(r reason) bool { return math.Abs(r.Contribution-want[r.Column]) > 1e-5 }
			largestFirst := func(a, b reason) int { return cmp.Compare(math.Abs(b.Contribution), math.Abs(a.Contribution)) }
			if math.Abs(*got.Score-score) > 1e-9 || len(got.Reasons) != 5 || slices.ContainsFunc(got.Reasons, wrong) ||
				!slices.IsSortedFunc(got.Reasons, largestFirst) || !slices.Equal(two[i].Reasons, got.Reasons[:2]) {
				t.Fatalf("%s, dense %v: row %d has %v for %v, want %v for %v", flags, dense, i, *got.Score, got.Reasons, score, want)
			}
		}
	}
}

func TestWithProductsAReasonIsTheScoreLessThatAtTheColumnsMean(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, mean := points(1, 200, 1, 2), 0.0
	writePoints(t, "data", rows)
	for _, p := range rows {
		mean += p.x / 200
	}
	for i := range rows {
		rows[i].x = mean
	}
	writePoints(t, "level", rows)
	for _, basis := range []string{"poly2", "relu --units 16"} {
		runLine(t, 0, "train data --features x,y --force --basis "+basis)
		runLine(t, 0, "predict models.parquet data --explain 2 --out all")
		level := predictPoints(t, "models.parquet", "level")
		for i, row := range decodeRows[explained](t, "all") {
			got := row.Reasons[slices.IndexFunc(row.Reasons, func(r reason) bool { return r.Column == "x" })].Contribution
			if want := *row.Score - *level[i].Score; math.Abs(got-want) > 1e-9 {
				t.Fatalf("%s: row %d has %v, want %v", basis, i, got, want)
			}
		}
	}
}

func TestRowsWithoutAScoreHaveNoReasons(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "known", points(1, 200, 2, 2))
	rows := points(2, 30, 3, 2) // shop 2 is new
	rows[0].x = math.NaN()
	writePoints(t, "new", rows)
	runLine(t, 0, "train known --features x,y --by shop --missing drop")
	runLine(t, 0, "predict models.parquet new --explain 1 --out all")
	for i, row := range decodeRows[explained](t, "all") {
		if null := i == 0 || rows[i].shop == 2; (row.Reasons == nil) != null || !null && len(row.Reasons) != 1 {
			t.Errorf("row %d has %v", i, row.Reasons)
		}
	}
}

func TestReasonsAreRefusedWhereTheyCannotBeGiven(t *testing.T) {
	inSamples(t)
	const predict = "predict --out out --explain "
	fails(t, exitUsage, finding.InvalidOptions, predict+"2 2/pairs.parquet input.parquet", "--explain", "train it again")
	fails(t, exitUsage, finding.InvalidOptions, predict+"0 3/pairs.parquet input.parquet", "--explain", "at least 1")
	fails(t, exitUsage, finding.InvalidOptions, predict+"2 3/blend.parquet input.parquet --model size=small", "--explain", "--model")
}

func TestPredictSaysWhichClassItsScoresAreFor(t *testing.T) {
	inSamples(t)
	for _, c := range [][3]string{
		{"--label sold", `"positive":"true"`, `sold: scores are for the class "true"`},
		{"--label sold --positive false --folds 2", `"positive":"false"`, `sold: scores and probabilities are for the class "false"`},
		{"--label size --positive small", `"positive":"small"`, `size: scores are for the class "small"`},
		{"--label size", "", "size: scores are for the predicted class"},
	} {
		runLine(t, 0, "train input.parquet --features x,y --missing mean --force "+c[0])
		stdout, stderr := runLine(t, 0, "predict models.parquet input.parquet --out out --json")
		if !strings.Contains(stdout, c[1]) || strings.Contains(stdout, `"positive":"`) != (c[1] != "") || !strings.Contains(stderr, c[2]) {
			t.Errorf("%s: printed %s%s", c[0], stdout, stderr)
		}
	}
}
