package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// metricsOf returns the metrics that evaluate gives for the first label.
func metricsOf(t *testing.T, line string) metrics.Metrics {
	t.Helper()
	stdout, _ := runLine(t, 0, "evaluate --json "+line)
	var result struct{ Evaluation []metrics.Metrics }
	check(t, json.Unmarshal([]byte(stdout), &result))
	return result.Evaluation[0]
}

// flattened lists rows, accuracy, balanced accuracy, baseline, any AUC and log loss, precision, recall and confusion.
func flattened(f metrics.Metrics) []float64 {
	all := []float64{float64(f.Rows)}
	for _, metric := range []*float64{f.Accuracy, f.BalancedAccuracy, f.Baseline, f.AUC, f.LogLoss} {
		if metric != nil {
			all = append(all, *metric)
		}
	}
	return slices.Concat(all, f.Precision, f.Recall, slices.Concat(f.Confusion.Dense()...))
}

// From 2,048 rows, train takes the scores of a binary label from its audit.
func TestTrainingMetricsOnManyRowsAreThoseOfEvaluate(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 7000, 2, 3)
	patchy := array.NewInt64Builder(memory.DefaultAllocator)
	for i, p := range rows {
		patchy.AppendValues([]int64{p.label / 2}, []bool{i%9 > 0})
	}
	writePoints(t, "data", rows, column{"patchy", patchy.NewArray()},
		columnOf("low", rows, func(p point) bool { return p.label == 0 }),
		columnOf("rare", rows, func(p point) bool { return p.label == 2 && p.z > 1.5 }),
		columnOf("clean", rows, func(p point) bool { return p.x > p.y }),
		columnOf("w", rows, func(p point) float64 { return math.Floor(p.y*8) / 2 }))
	for _, flags := range []string{
		"--label low", "--label low,label,rare,clean", "--label low,rare --weight w", "--label low,patchy", "--label patchy --weight w",
		"--label low,rare --by shop", "--label low --threshold f1", "--label label --positive 1", "--label low --seed 1,2", "--label low --prove off",
	} {
		got := summaryOf(t, 0, "train data --features x,y,z --force "+flags).Evaluation
		stdout, _ := runLine(t, 0, "evaluate --json models.parquet data")
		var want struct{ Evaluation []metrics.Metrics }
		check(t, json.Unmarshal([]byte(stdout), &want))
		if len(got) == 0 || !slices.EqualFunc(got, want.Evaluation, func(a, b metrics.Metrics) bool { return floats.EqualApprox(flattened(a), flattened(b), 1e-12) }) {
			t.Errorf("%s: got %+v, want %s", flags, got, stdout)
		}
	}
}

// The planes are set by hand, so that training may change. The metrics are those of scikit-learn's metrics on
// the output of predict --all-classes. Scores tie, since the features have one decimal.
func TestFiguresAreScikitLearns(t *testing.T) {
	inSamples(t)
	for flags, want := range map[string][]float64{
		"--label sold": {
			215, 0.725581395, 0.7317908, 0.613953488, 0.853824388,
			0.82300885, 0.617647059, 0.704545455, 0.759036145,
			93, 39, 20, 63,
		},
		"--label sold --by shop --weight w": {
			174, 0.658176944, 0.673331823, 0.609919571, 0.759605,
			0.785714286, 0.545454545, 0.604395604, 0.742268041,
			137.5, 90, 37.5, 108,
		},
		"--label sold --weight w --folds 3": {
			174, 0.72386059, 0.745138023, 0.609919571, 0.864329142, 0.532028775,
			0.865102639, 0.604938272, 0.648351648, 0.841924399,
			147.5, 80, 23, 122.5,
		},
		"--label size --positive small": {
			227, 0.440528634, 0.433373206, 0.581497797, 0.404266348,
			0.520661157, 0.349056604, 0.477272727, 0.389473684,
			63, 69, 58, 37,
		},
		"--label size --by shop --weight w --folds 3": {
			184, 0.593198992, 0.535362562, 0.445843829, 1.01666226,
			0.322033898, 0.435555556, 0.806122449, 0.308108108, 0.360294118, 0.93768546,
			28.5, 63.5, 0.5, 49.5, 49, 37.5, 10.5, 0, 158,
		},
		"--label size --multiclass ovr --folds 3": {
			227, 0.594713656, 0.592982456, 0.418502203, 0.745796453,
			0.548387097, 0, 0.626865672, 0.894736842, 0, 0.884210526,
			51, 0, 6, 31, 0, 44, 11, 0, 84,
		},
	} {
		runLine(t, 0, "train input.parquet --features x,y --missing drop --force "+flags)
		alterModels(t, "models.parquet", "models.parquet", func(f *model.File) {
			for i, m := range f.Models() {
				m.Plane, m.Predictor = dataset.Plane{W: []float64{float64(10 - 15*(i%3)), -10}, Bias: float64(i%4) - 1.5}, nil
				if m.Calibration != nil {
					m.Calibration = &model.Calibration{Slope: 0.125, Intercept: 0.25}
				}
			}
		})
		if got := flattened(metricsOf(t, "models.parquet input.parquet")); len(got) != len(want) || !floats.EqualApprox(got, want, 1e-7) {
			t.Errorf("%s: got %v, want %v", flags, got, want)
		}
	}
}

// sampleRow is a row of the samples' input, with predict's answer for size.
type sampleRow struct {
	ID            int
	Shop, Size    string
	W             float64
	Prediction    *string  `json:"size_prediction"`
	Probability   *float64 `json:"size_probability"`
	Probabilities []struct {
		Key   string
		Value float64
	} `json:"size_probabilities"`
}

// accuracyOf returns the weighted accuracy of the rows that have a prediction and a weight, and their count.
func accuracyOf(rows []sampleRow, keep func(sampleRow) bool) (accuracy float64, counted int64) {
	var right, all float64
	for _, row := range rows {
		if row.Prediction != nil && row.W > 0 && keep(row) {
			if counted, all = counted+1, all+row.W; *row.Prediction == row.Size {
				right += row.W
			}
		}
	}
	return right / all, counted
}

func TestEveryCommandJudgesByPredictsAnswers(t *testing.T) {
	inSamples(t)
	for _, flags := range []string{
		"--missing drop", "--missing mean --multiclass ovr --seed 1,2", "--missing flag --by shop --fallback 75 --categorical colour,tags",
		"--missing mean --by shop --basis poly2 --folds 3", "--missing drop --per-file --rule pocket --class-weight balanced",
	} {
		s := summaryOf(t, 0, "train input.parquet --features x,y --label size --weight w --where id>=20 --holdout-where id>=180 --force --metrics run.prom "+flags)
		runLine(t, 0, "predict models.parquet input.parquet --keep id,shop,size,w --out predictions")
		rows := decodeRows[sampleRow](t, "predictions")
		agrees := func(what string, got metrics.Metrics, keep func(sampleRow) bool) {
			if want, counted := accuracyOf(rows, keep); math.Abs(*got.Accuracy-want) > 1e-12 || got.Rows != counted {
				t.Errorf("%s: %s has %v of %d rows, want %v of %d", flags, what, *got.Accuracy, got.Rows, want, counted)
			}
		}
		agrees("the summary", s.Evaluation[0], func(r sampleRow) bool { return r.ID >= 180 })
		agrees("evaluate", metricsOf(t, "models.parquet input.parquet --out groups"), func(sampleRow) bool { return true })
		type groupRow struct {
			metrics.Metrics
			Key struct{ Shop *string }
		}
		groups := decodeRows[groupRow](t, "groups")
		for _, group := range groups {
			agrees("evaluate --out", group.Metrics, func(r sampleRow) bool {
				own := slices.IndexFunc(groups, func(g groupRow) bool { return g.Key.Shop != nil && *g.Key.Shop == r.Shop })
				return own < 0 && group.Key.Shop == nil || own >= 0 && groups[own].Key == group.Key
			})
		}
		shown, _ := runLine(t, 0, "show models.parquet")
		if !strings.Contains(shown, fmt.Sprintf("%s on %d held-out rows", percent(*s.Accuracy), s.Evaluation[0].Rows)) ||
			readMetrics(t, "models.parquet")["accuracy size holdout"] != *s.Accuracy || s.Filtered != 20 || s.Evaluation[0].On != model.OnHoldout {
			t.Errorf("%s: the summary has %v, but show has\n%s\nand the metrics\n%s", flags, *s.Accuracy, shown, readFile(t, "run.prom"))
		}
		runLine(t, 0, "audit models.parquet input.parquet")
	}
}

func TestChanceIsNotReportedAsSkill(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 4000, 400, 2)
	coin := func(p point) bool { return int(p.z*1e6)%2 == 0 }
	writePoints(t, "data", rows, columnOf("coin", rows, coin), columnOf("die", rows, func(p point) int64 { return int64(math.Abs(p.z)*1e6) % 20 }))
	for flags, want := range map[string]float64{
		"--label die --holdout 0.25": 0.05, "--label die --multiclass ovr --folds 3": 0.05,
		"--label coin --by shop --holdout 0.25": 0.5, "--label coin --by shop --folds 3": 0.5,
	} {
		s := summaryOf(t, exitRejected, "train data --features x,y --epochs 3 --prove off --min-accuracy 0.6 "+flags)
		if math.Abs(*s.Accuracy-want) > 0.05 {
			t.Errorf("%s: the accuracy is %v, want %v", flags, *s.Accuracy, want)
		}
	}
}

// Probabilities that were fitted to a small group's rows would seem to rank those rows well.
func TestAFoldsProbabilitiesHaveNotSeenItsRows(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 6000, 300, 2)
	writePoints(t, "data", rows, columnOf("coin", rows, func(p point) bool { return p.z > 0 }),
		columnOf("die", rows, func(p point) int64 { return int64(math.Abs(p.z)*1e6) % 3 }))
	for flags, classes := range map[string]float64{"--label coin": 2, "--label die": 3, "--label die --multiclass ovr": 3} {
		f := summaryOf(t, 0, "train data --features x,y --by shop --folds 4 --epochs 5 --prove off --force "+flags).Evaluation[0]
		if *f.LogLoss < math.Log(classes) || classes == 2 && math.Abs(*f.AUC-0.5) > 0.03 {
			t.Errorf("%s: random labels have the figures %v", flags, flattened(f))
		}
	}
}

// With more features than rows, a model knows the label of any row whose copy it has trained on.
func TestCopiesOfARowShareAFold(t *testing.T) {
	t.Chdir(t.TempDir())
	distinct := points(1, 200, 200, 2)
	rows := slices.Repeat(distinct, 4)
	jitter := 0.0
	writePoints(t, "data", rows, columnOf("coin", rows, func(p point) bool { return p.z > 0 }),
		columnOf("jitter", rows, func(point) float64 { jitter++; return math.Sin(jitter) }))
	for flags, leaks := range map[string]bool{"--features x": false, "--features jitter --id id": false, "--features jitter": true} {
		s := summaryOf(t, 0, "train data --label coin --categorical shop --folds 5 --force "+flags)
		if s.Evaluation[0].On != model.OnFolds || (*s.Accuracy > 0.7) != leaks {
			t.Errorf("%s: the accuracy is %v on %s", flags, *s.Accuracy, s.Evaluation[0].On)
		}
	}
}

func TestFoldsChangeNoWeight(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 300, 2, 3))
	plain := trained(t, "data --features x,y --by shop")
	for i, m := range trained(t, "data --features x,y --by shop --folds 4") {
		if !samePlane(m.Predicting(), plain[i].Predicting(), 0) || m.Rows != plain[i].Rows || m.Calibration == nil {
			t.Errorf("got %s, want %s", formatted(m), formatted(plain[i]))
		}
	}
}

func TestProbabilitiesMatchTheClassesShares(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 3000, 1, 2)
	size := func(p point) string { return []string{"common", "scarce", "rare"}[int(math.Abs(p.z+p.x)*0.8)%3] }
	writePoints(t, "three", rows, columnOf("size", rows, size))
	writePoints(t, "two", rows, columnOf("size", rows, func(p point) string { return strings.Replace(size(p), "scarce", "common", 1) }))
	for _, flags := range []string{"two", "three", "three --multiclass ovr"} {
		input := strings.Fields(flags)[0]
		runLine(t, 0, "train --label size --features x,y --folds 3 --class-weight balanced --epochs 5 --force "+flags)
		runLine(t, 0, "predict models.parquet "+input+" --keep size --all-classes --out predictions")
		excess := map[string]float64{}
		for _, row := range decodeRows[sampleRow](t, "predictions") {
			sum, named := 0.0, map[string]string{"two": "rare", "three": *row.Prediction}[input]
			for _, class := range row.Probabilities {
				if sum, excess[class.Key] = sum+class.Value, excess[class.Key]+class.Value; class.Key == named && class.Value != *row.Probability {
					t.Fatalf("%s: the probability is %v among %v", flags, *row.Probability, row.Probabilities)
				}
			}
			if excess[row.Size]--; math.Abs(sum-1) > 1e-9 {
				t.Fatalf("%s: the probabilities are %v", flags, row.Probabilities)
			}
		}
		for class, rows := range excess {
			if math.Abs(rows) > 30 {
				t.Errorf("%s: the probabilities of %s are off by %v of 3,000 rows", flags, class, rows)
			}
		}
	}
}

func TestPredictStreamsWhatItWrites(t *testing.T) {
	trainCorners(t, "--folds 2")
	const predict = "predict models.parquet shops.arrows --all-classes --keep id --out "
	runLine(t, 0, predict+"file")
	stream, _ := runLine(t, 0, predict+"-")
	batches, err := ipc.NewReader(strings.NewReader(stream))
	check(t, err)
	var got, want strings.Builder
	for batches.Next() {
		check(t, array.RecordToJSON(batches.RecordBatch(), &got))
	}
	for batches := array.NewTableReader(readTable(t, "file"), -1); batches.Next(); {
		check(t, array.RecordToJSON(batches.RecordBatch(), &want))
	}
	if check(t, batches.Err()); got.String() != want.String() || strings.Count(got.String(), "label_probabilities") != 12 {
		t.Errorf("streamed %s, but wrote %s", &got, &want)
	}
	fails(t, exitUsage, finding.InvalidOptions, predict+"- --json", "standard output")
	runLine(t, 0, "train shops.arrows --features x,y --by shop")
	fails(t, exitUsage, finding.InvalidOptions, predict+"file", "--folds")
}

func TestPredictCountsDriftByColumn(t *testing.T) {
	t.Chdir(t.TempDir())
	labels := values("label", true, false, true, false)
	writeTable(t, "old", values("x", 1.0, 2, 3, 4), values("mode", "air", "sea", "air", "air"), labels)
	writeTable(t, "new", values("x", math.NaN(), 2, 3, 4), values("mode", "AIR", "sea", "rail", "rail"), labels)
	runLine(t, 0, "train old --categorical mode --missing mean")
	for _, command := range []string{"predict --out out", "evaluate"} {
		stdout, stderr := runLine(t, 0, command+" models.parquet new --json")
		if !strings.Contains(stdout, `"unseen":{"mode":3},"filled":{"x":1}`) || !strings.Contains(stderr, "mode (3)") || !strings.Contains(stderr, "x (1)") {
			t.Errorf("%s printed %s%s", command, stdout, stderr)
		}
	}
}

func TestTheSummarySaysWhatIsAmissAndTheRemedy(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 2000, 4, 3)
	writePoints(t, "data", rows, columnOf("rare", rows, func(p point) bool { return p.z+p.x > 2.3 }), columnOf("late", rows, func(p point) bool { return p.label == 2 }))
	for flags, phrases := range map[string][]string{
		"--features x,y --label rare":                       {"AUC 0.", "average precision 0.", "and recall ", "--threshold"},
		"--features x,y":                                    {"most confused: ", "3 in 1 classifier", "conflicts "},
		"--features x --id shop --holdout 0.1":              {"--holdout 0.1 took", "--id"},
		"--features x,y --holdout-where late=true":          {`took every row of "2"`, "change --holdout-where"},
		"--features x,y --by shop --holdout 0.1 --seed 1,2": {"chosen on the same few held-out rows"},
		"--features x,y --holdout-where x>1":                {"no row meets --holdout-where"},
		"--features x,y --where shop!=3 --where late=false": {"after --where left out", "label (0, 1)"},
	} {
		says(t, 0, "train data --force "+flags, phrases...)
	}
	fails(t, exitRejected, finding.MinAccuracy, "train data --features x,y --force --holdout-where x>1 --min-accuracy 0.1", "no held-out")
}
