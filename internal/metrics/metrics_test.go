package metrics_test

import (
	"encoding/json"
	"math"
	"testing"

	"plabatch/internal/feature"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
)

// evaluated returns an evaluation of rows of weight 1, from triples of a true class, an answer and a count.
func evaluated(majority int64, cells ...[3]int64) *model.Evaluation {
	e := &model.Evaluation{On: model.OnHoldout, Majority: majority, AUC: math.NaN(), LogLoss: math.NaN()}
	for _, cell := range cells {
		e.Confusion = append(e.Confusion, model.Cell{True: cell[0], Predicted: cell[1], Weight: float64(cell[2])})
		e.Rows, e.SquaredWeights = e.Rows+cell[2], e.SquaredWeights+float64(cell[2])
	}
	return e
}

func TestATotalPoolsRowsAndKeepsEachGroupsBaseline(t *testing.T) {
	footer := &model.Footer{Columns: feature.Columns{Labels: []feature.Column{{Name: "size", Values: []string{"l", "m", "s"}}}}}
	models := []*model.Model{{Task: model.Task{Positive: 1}}, {Task: model.Task{Positive: 2}}}
	totals := metrics.NewTotals(footer, model.OnHoldout)
	totals[0].Add(&model.Classifier{Models: models, Evaluation: evaluated(0, [3]int64{model.OtherClass, 0, 1}, [3]int64{0, 0, 3}, [3]int64{1, 0, 1})})
	totals[0].Add(&model.Classifier{Models: models, Evaluation: evaluated(1, [3]int64{0, 1, 1}, [3]int64{1, 1, 3}, [3]int64{1, 2, 1})})
	totals[0].Add(&model.Classifier{Models: models, Evaluation: evaluated(2)})
	got, err := json.Marshal(metrics.OfTotals(totals))
	const want = `[{"label":"size","on":"holdout","rows":10,"accuracy":0.6,"balanced_accuracy":0.45,"baseline":0.7,` +
		`"classes":["l","m","s","(other)"],"precision":[0.6,0.75,0,0],"recall":[0.75,0.6,0,0],` +
		`"confusion":[[3,1,0,0],[1,3,1,0],[0,0,0,0],[1,0,0,0]]}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, want %s: %v", got, want, err)
	}
}

func TestMetricsWithoutRowsAreLeftOutOfTheMeans(t *testing.T) {
	empty := ofBinary(evaluated(0))
	if accuracy, _ := metrics.Means([]metrics.Metrics{empty}); accuracy != nil || empty.Baseline != nil {
		t.Errorf("got %+v", empty)
	}
	accuracy, baseline := metrics.Means([]metrics.Metrics{
		empty, ofBinary(evaluated(0, [3]int64{1, 1, 99})), ofBinary(evaluated(0, [3]int64{0, 0, 1}, [3]int64{1, 0, 1})),
	})
	if *accuracy != 0.75 || *baseline != 0.25 {
		t.Errorf("the means are %v and %v", *accuracy, *baseline)
	}
}

func TestOnlyARareClassWithEnoughRowsIsBarelyRecalled(t *testing.T) {
	for counts, want := range map[[2]int64]bool{{18, 2}: true, {10, 10}: false, {5, 0}: false, {450, 50}: false} {
		f := ofBinary(evaluated(0, [3]int64{0, 0, 500}, [3]int64{1, 0, counts[0]}, [3]int64{1, 1, counts[1]}))
		if class, found := f.BarelyRecalled(); found != want || found && class != 1 {
			t.Errorf("missing %d and finding %d gives class %d, %v", counts[0], counts[1], class, found)
		}
	}
}

func ofBinary(e *model.Evaluation) metrics.Metrics {
	return metrics.Of(modeltest.NewFooter(1, 2), &model.Classifier{Models: []*model.Model{{Task: model.Task{Positive: 1}}}, Evaluation: e})
}
