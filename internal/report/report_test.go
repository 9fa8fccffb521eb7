package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/model/modeltest"
	"plabatch/internal/perceptron"
)

// sound returns a group's only model, which has three features and needs no attention, after the changes.
func sound(store string, changes ...func(*modelfile.Row)) *modelfile.Row {
	m := &modelfile.Row{Group: model.Group{File: modeltest.Null, Key: []dataset.Value{modeltest.Text(store)}}, Model: model.Model{
		Task: model.Task{Positive: 1}, Verdict: model.Separable, Best: true, Rows: 100, Positives: 40,
		Plane: dataset.Plane{W: []float64{1, -3, 2}}, Epochs: 2, Mistakes: []int64{7, 0},
	}}
	for _, change := range append([]func(*modelfile.Row){wrong(0, 0)}, changes...) {
		change(m)
	}
	return m
}

// wrong gives a model errors among its 60 negative and 40 positive rows.
func wrong(negatives, positives float64) func(*modelfile.Row) {
	return func(m *modelfile.Row) {
		cells := []model.Cell{{Weight: 60 - negatives}, {Predicted: 1, Weight: negatives}, {True: 1, Weight: positives}, {True: 1, Predicted: 1, Weight: 40 - positives}}
		m.Evaluation = &model.Evaluation{
			On: model.OnTraining, Rows: 100, SquaredWeights: 100, AUC: math.NaN(), LogLoss: math.NaN(),
			Confusion: slices.DeleteFunc(cells, func(c model.Cell) bool { return c.Weight == 0 }),
		}
		if m.Errors = int64(negatives + positives); m.Errors > 0 {
			m.Verdict = model.NonSeparable
		}
	}
}

func failing(m *modelfile.Row) {
	m.Fail("no rows")
	m.Evaluation = nil
}

func reportOf(models ...*modelfile.Row) *Report {
	footer := modeltest.NewFooter(3, 2)
	footer.Columns.By = []feature.Column{{Name: "store"}}
	var all []model.Selection
	for _, m := range models {
		c := footer.NewClassifier(m.Group, 0)
		m.Name = footer.ModelName(&c, &m.Model)
		c.Models, c.Evaluation, c.Profile = []*model.Model{&m.Model}, m.Evaluation, m.Profile
		all = append(all, model.Selection{Classifier: &c, Selected: c.Models})
	}
	return New(footer, all)
}

func written(t *testing.T, r *Report, title string) string {
	t.Helper()
	var page bytes.Buffer
	if err := r.Write(&page, title); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestGravestConcernComesFirstAndThenTheLeastAccurate(t *testing.T) {
	r := reportOf(sound("fine"), sound("noisy", wrong(2, 3)), sound("noisier", wrong(9, 9)), sound("level", wrong(0, 40)), sound("broken", failing))
	var got []string
	for _, c := range r.content.Classifiers {
		got = append(got, fmt.Sprint(c.Name, " ", len(c.Concerns), " ", c.Accuracy))
	}
	want := []string{"store=broken/y 1 NaN", "store=level/y 1 0.6", "store=noisier/y 0 0.82", "store=noisy/y 0 0.95", "store=fine/y 0 1"}
	if _, flagged := r.Classifiers(); !slices.Equal(got, want) || flagged != 2 {
		t.Errorf("got %q and %d for attention, want %q and 2", got, flagged, want)
	}
	if got, want := fmt.Sprint(r.content.Verdicts), "[{separable 1} {non-separable 3} {likely-non-separable 0} {single-class 0} {failed 1}]"; got != want {
		t.Errorf("verdicts are %s, want %s", got, want)
	}
	if q := r.content.Labels[0].Quality; q.Rows != 400 || q.Accuracy != 337.0/400 || q.Baseline != 0.6 {
		t.Errorf("the label has %+v", q)
	}
}

func TestManyClassifiersLeaveRoomForTheWorst(t *testing.T) {
	history := slices.Repeat([]int64{123456}, 200)
	models := []*modelfile.Row{sound("fine")}
	for i := range maxListed + 100 {
		models = append(models, sound(fmt.Sprint(i), wrong(0, 40), func(m *modelfile.Row) { m.Epochs, m.Mistakes = 200, history }))
	}
	worst := sound("worst", wrong(50, 30))
	r := reportOf(append(models, worst, sound("broken", failing))...)

	if r.content.Total != maxListed+103 || len(r.content.Classifiers) != maxListed || r.content.Classifiers[0].Body == nil {
		t.Errorf("%d of %d classifiers are listed, and the first is %+v", len(r.content.Classifiers), r.content.Total, r.content.Classifiers[0])
	}
	if chosen := r.choosePlots(r.chooseAnalysed()); len(chosen) != maxAnalysed || chosen[&worst.Model] == nil || chosen[&models[0].Model] != nil {
		t.Errorf("%d models are plotted, and the worst has %v", len(chosen), chosen[&worst.Model])
	}
	if size := len(written(t, r, "many")); size > 16<<20 {
		t.Errorf("the page has %d bytes", size)
	}
}

func TestTextAndOddNumbersStayData(t *testing.T) {
	const markup = `</script></title><img src=x onerror=alert(1)><!--`
	page := written(t, reportOf(sound(markup, func(m *modelfile.Row) {
		m.Message, m.MinMargin, m.Bias = strings.Repeat("é", 1e6), math.MaxFloat64, math.Inf(1)
	})), markup)
	if strings.Contains(page, "<img") || strings.Count(page, "</script>") != 3 || !strings.HasPrefix(page, opening) {
		t.Error("a name changed the page's markup")
	}
	_, data, _ := strings.Cut(page, `type="application/json">`)
	var got content
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&got); err != nil {
		t.Fatal(err)
	}
	c := got.Classifiers[0]
	if m := c.Body.Models[0]; !strings.Contains(c.Name, markup) || len([]rune(m.Message)) != maxText+1 || m.Detail.MinMargin != math.MaxFloat64 ||
		!strings.Contains(data, `"bias":null`) {
		t.Errorf("the page holds %+v", m)
	}
}

func TestLongNamesStayDifferent(t *testing.T) {
	long := strings.Repeat("x", 35_000)
	listed := reportOf(sound(long+"a"+long), sound(long+"b"+long)).content.Classifiers
	if a, b := listed[0].Name, listed[1].Name; a == b || len(a) > maxText+20 {
		t.Errorf("the names are %q and %q", a, b)
	}
}

func TestLongHistoryKeepsItsEpochs(t *testing.T) {
	epochs := perceptron.HistoryEpochs(5000)
	d := reportOf().newDetail(&sound("long", func(m *modelfile.Row) { m.Epochs, m.Mistakes = 5000, epochs }).Model, new(model.Classifier))
	if !slices.Equal(d.MistakeEpochs, epochs) || !slices.Equal(d.Mistakes, epochs) {
		t.Errorf("got epochs %v and mistakes %v", d.MistakeEpochs, d.Mistakes)
	}
}

func TestLargestWeights(t *testing.T) {
	got := largest([]float64{0, 5, -5, 1, -12, 2, 11, 3, 0, -4, 6, 7, 0.5}, 10)
	if want := []int{4, 6, 11, 10, 1, 2, 9, 7, 5, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestQualityLeavesOutClassesThatPlayNoPart(t *testing.T) {
	q := newMetricsEntry(&metrics.Metrics{
		Accuracy: new(0.5), Baseline: new(0.5), BalancedAccuracy: new(0.5), Classes: []string{"a", "absent", "b", "answered"},
		Precision: make([]float64, 4), Recall: []float64{0.8, 0, 0.2, 0},
		Support: []float64{5, 0, 5, 0},
		Confusion: metrics.Confusion{Size: 4, Cells: []model.Cell{
			{Weight: 4}, {Predicted: 2, Weight: 1}, {True: 2, Predicted: 2, Weight: 1}, {True: 2, Predicted: 3, Weight: 4},
		}},
	})
	if got, want := fmt.Sprint(q.Classes, q.Weights, q.Recall, q.Cells), "[a b answered] [5 5 0] [0.8 0.2 NaN] [[0 0 4] [1 1 1] [1 2 4] [0 1 1]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
