package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/classify/predict"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

// everyCommand runs each command that reads a models file, with the data that it was trained on. It checks that
// their outputs agree with each other, and returns them.
func everyCommand(t *testing.T, models, input string) map[string]string {
	t.Helper()
	out, outputs := filepath.Join(t.TempDir(), "out"), map[string]string{}
	for _, line := range []string{
		"audit %[1]s %[2]s --json", "evaluate %[1]s %[2]s --json --out %[3]s.evaluation", "predict %[1]s %[2]s --json --out %[3]s.predictions",
		"suspects %[1]s %[2]s --json --top 50", "show %[1]s", "show %[1]s --json",
		"report %[1]s --out %[3]s.plain.html", "report %[1]s %[2]s --out %[3]s.html", "export %[1]s --out %[3]s",
	} {
		file := readModels(t, models)
		if strings.HasPrefix(line, "suspects") && slices.ContainsFunc(file.Models, func(m *modelfile.Row) bool { return m.Verdict == model.Failed }) {
			continue
		}
		stdout, _ := runLine(t, 0, fmt.Sprintf(line, models, input, out))
		outputs[strings.NewReplacer(" %[1]s", "", " %[2]s", "", "%[3]s.", "").Replace(line)] = stdout
	}
	outputs["predictions"], outputs["evaluation"] = fmt.Sprint(readColumns(t, out+".predictions")), fmt.Sprint(readColumns(t, out+".evaluation"))
	outputs["page"] = readFile(t, out+".html")

	file := readModels(t, models)
	var predicted predict.Summary
	var evaluated metrics.Result
	var shown []struct{ Model string }
	check(t, json.Unmarshal([]byte(outputs["predict --json --out predictions"]), &predicted))
	check(t, json.Unmarshal([]byte(outputs["evaluate --json --out evaluation"]), &evaluated))
	check(t, json.Unmarshal([]byte(outputs["show --json"]), &shown))
	if rows := readTable(t, out+".predictions").NumRows(); rows != predicted.Rows || !reflect.DeepEqual(evaluated.Labels, predicted.Labels) {
		t.Errorf("%s: predict wrote %d rows and counted %+v, and evaluate counted %+v", models, rows, predicted, evaluated.Summary)
	}
	if !slices.EqualFunc(shown, file.Models, func(s struct{ Model string }, m *modelfile.Row) bool { return s.Model == m.Name }) {
		t.Errorf("%s: show lists %v", models, shown)
	}
	for _, c := range file.Classifiers {
		name := c.Name
		outputs["show "+name], _ = runArgs(t, 0, "show", models, name)
		for _, m := range c.Models {
			if page, _ := runArgs(t, 0, "show", models, m.Name); !strings.Contains(page, string(m.Verdict)) {
				t.Errorf("the page of %s lacks its verdict: %s", m.Name, page)
			}
		}
	}
	return outputs
}

// loan is a row with a long-tailed amount, a missing value now and then, and wide categories.
type loan struct {
	document
	amount, weight float64
	town           int
}

func writeLoans(t *testing.T, path string, seed uint64, classes int) (loans []loan) {
	random := rand.New(rand.NewPCG(seed, 3))
	var points []point
	for i, d := range documents(seed, 900, 3, classes, 60) {
		l := loan{d, math.Exp(2 * random.NormFloat64()), float64(random.IntN(4)), 15*int(d.shop) + random.IntN(20)}
		if i%50 == 0 {
			l.z = math.NaN()
		}
		loans, points = append(loans, l), append(points, l.point)
	}
	whole := arrow.PrimitiveTypes.Int32
	writePoints(t, path, points,
		columnOf("amount", loans, func(l loan) float64 { return l.amount }),
		columnOf("weight", loans, func(l loan) float64 { return l.weight }),
		columnOf("town", loans, func(l loan) string { return fmt.Sprint("town", l.town) }),
		columnOf("leak", loans, func(l loan) bool { return l.town%7 == 0 }),
		typedColumn(t, "bag", arrow.ListOf(whole), loans, func(l loan) any { return l.words() }),
		typedColumn(t, "v", arrow.MapOf(whole, arrow.PrimitiveTypes.Float64), loans, func(l loan) any { return l.entries() }))
	return loans
}

// trainAs trains with the features held as dense or not, and returns the summary.
func trainAs(t *testing.T, dense bool, line string) string {
	t.Helper()
	var out bytes.Buffer
	c := console{&out, io.Discard}
	flags, err := parseTrain(c, strings.Fields(line+" --json"))
	check(t, err)
	flags.job.Dense = dense
	check(t, runTrain(t.Context(), c, flags))
	summary, _, _ := strings.Cut(out.String(), `"seconds"`)
	return regexp.MustCompile(`\s*"sparse": true,|,\s*"sparse": true`).ReplaceAllString(summary, "")
}

// formOutputs returns all that the commands say of one form of the data, but for what lists a model's features:
// a sparse model leaves out those that it has no weight for.
func formOutputs(t *testing.T, dense bool, flags string) map[string]string {
	check(t, os.RemoveAll("models.parquet"))
	summary := trainAs(t, dense, "monday "+flags)
	outputs, file := everyCommand(t, "models.parquet", "monday"), readModels(t, "models.parquet")
	if isDense := file.Models[0].Sparse == nil; isDense != dense {
		t.Fatalf("%s: dense is %v", flags, isDense)
	}
	outputs["train"], outputs["show --json"] = summary, ""
	runLine(t, 0, "predict models.parquet tuesday --explain 3 --out explained")
	outputs["reasons"] = fmt.Sprint(readColumns(t, "explained"))
	for _, m := range file.Models {
		if p := m.Profile; p != nil { // only dense features have these, and x, y, z and amount always are
			p.Centre, p.Deviation, p.Low, p.High, p.Spread = p.Centre[:4], p.Deviation[:4], p.Low[:4], p.High[:4], p.Spread[:4]
		}
		outputs["show --json"] += fmt.Sprintln(learnt(file.Footer, m), m.Verdict, m.SeparatingFeature, m.Profile, m.Witness)
	}
	for name, text := range outputs {
		text, _, _ = strings.Cut(text, "Weights, in the input's units")
		outputs[name] = regexp.MustCompile(`margin bound .*`).ReplaceAllString(text, "") // its allowance for rounding follows the width
	}
	outputs["page"] = regexp.MustCompile(`"(terms|marginBound)":[\d.]+|"(positive|negative|witness|ranges)":\[[[{].*?[]}]]`).ReplaceAllString(outputs["page"], "")
	outputs["new rows"], _ = runLine(t, 0, "evaluate models.parquet tuesday --json")
	// The solver's plane has rows right on its margin, where a last digit decides on an update.
	trainAs(t, dense, "monday "+flags+" --prove off")
	outputs["rerun"] = trainAs(t, dense, "tuesday --max-regression 0.5 --warm-start models.parquet "+flags+" --prove off")
	outputs["old rows"], _ = runLine(t, 0, "evaluate models.parquet monday --json")
	return outputs
}

// firstDifference returns about where in want two texts differ, or -1. It forgives the last digits of a number, which
// depend on the order of a sum.
func firstDifference(got, want string, tolerance float64) int {
	token := regexp.MustCompile(`\d+\.\d+(e-?\d+)?|[^\d]+|\d+`)
	gotTokens, at := token.FindAllString(got, -1), 0
	for i, wanted := range token.FindAllString(want, -1) {
		if i >= len(gotTokens) {
			return at
		}
		a, badA := strconv.ParseFloat(gotTokens[i], 64)
		b, badB := strconv.ParseFloat(wanted, 64)
		if gotTokens[i] != wanted && (badA != nil || badB != nil || !scalar.EqualWithinAbsOrRel(a, b, tolerance, tolerance)) {
			return at
		}
		at += len(wanted)
	}
	if len(gotTokens) != len(token.FindAllString(want, -1)) {
		return at
	}
	return -1
}

func TestEveryCommandGivesTheSameOutputOnDenseAndSparseForms(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed, flags := range []string{
		"", "--by shop", "--weight weight --holdout 0.3", "--label leak --by shop --folds 3",
		"--by shop --fallback 400 --class-weight balanced --seed 1,2",
		// Where a group lacks some levels, the solver may take another path to another separator.
		"--by shop --weight weight --folds 3 --multiclass ovr --prove off",
		"--basis spline --threshold f1 --folds 3 --prove off", "--basis spline --by shop --multiclass ovr --prove off",
	} {
		writeLoans(t, "monday", uint64(seed), 2+seed%2)
		writeLoans(t, "tuesday", uint64(seed+10), 2+seed%2)
		flags = "--features x,y,z,amount,town,v --categorical bag --missing mean --prove full " + flags
		dense, sparse := formOutputs(t, true, flags), formOutputs(t, false, flags)
		for name, want := range dense {
			got, tolerance := sparse[name], 1e-9
			// suspects squashes the ramps' tails in place, and only beside sparse values are ramps held as float32.
			if strings.Contains(flags, "spline") && (name == "page" || strings.HasPrefix(name, "suspects")) {
				tolerance = 1e-5
			}
			if at := firstDifference(got, want, tolerance); at >= 0 {
				from := min(max(at-150, 0), len(got))
				t.Errorf("%s: %s is\n…%.300s\nwhen sparse, and\n…%.300s\nwhen dense", flags, name, got[from:], want[from:])
			}
		}
	}
}
