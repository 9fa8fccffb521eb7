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
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// sound returns a separable model of three features that needs no attention, after the changes.
func sound(name string, changes ...func(*model.Model)) *model.Model {
	m := &model.Model{
		Name: name, Verdict: model.Separable, Best: true, Rows: 100, Positives: 40,
		Plane: dataset.Plane{W: []float64{1, -3, 2}}, Epochs: 2, Mistakes: []int64{7, 0},
	}
	for _, change := range changes {
		change(m)
	}
	return m
}

func inseparable(m *model.Model) { m.Verdict, m.Errors = model.NonSeparable, 5 }
func leaking(m *model.Model)     { m.SeparatingFeature = "x[1]" }

func reportOf(t *testing.T, models ...*model.Model) *Report {
	t.Helper()
	footer := &model.Footer{Settings: model.DefaultSettings(perceptron.Classic)}
	footer.Columns.Features = []dataset.Column{{Name: "x", Length: 3}}
	r, err := New(&model.File{Footer: footer, Models: models})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func written(t *testing.T, r *Report, title string) string {
	t.Helper()
	var page bytes.Buffer
	if err := r.Write(&page, title); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestGravestConcernComesFirst(t *testing.T) {
	r := reportOf(t,
		sound("fine"),
		sound("proved", inseparable),
		sound("constant", func(m *model.Model) { m.Verdict, m.Positives = model.SingleClass, 0 }),
		sound("capped", func(m *model.Model) { m.Verdict, m.Errors = model.LikelyNonSeparable, 39 }),
		sound("tiny", func(m *model.Model) { m.Rows, m.Positives = 4, 2 }),
		sound("level", inseparable, func(m *model.Model) { m.Errors = 40 }),
		sound("overfit", func(m *model.Model) { m.HoldoutRows, m.HoldoutErrors = 10, 5 }),
		sound("leaky", leaking),
		sound("broken", leaking, func(m *model.Model) { m.Fail("no rows") }),
	)
	var got []string
	for _, e := range r.content.Models {
		got = append(got, fmt.Sprint(e.Name, e.Concerns))
	}
	want := []string{
		"broken[failed]", "leaky[leak]", "level[baseline non-separable]", "overfit[baseline]", "tiny[few-rows]",
		"capped[likely-non-separable]", "proved[non-separable]", "fine[]", "constant[]",
	}
	if !slices.Equal(got, want) || r.Attention() != 7 {
		t.Errorf("got %q and %d for attention, want %q and 7", got, r.Attention(), want)
	}
	if got, want := fmt.Sprint(r.content.Verdicts), "[{separable 4} {non-separable 2} {likely-non-separable 1} {single-class 1} {failed 1}]"; got != want {
		t.Errorf("verdicts are %s, want %s", got, want)
	}
}

func TestManyModelsLeaveRoomForARareConcern(t *testing.T) {
	history := slices.Repeat([]int64{123456}, 200)
	models := []*model.Model{sound("fine")}
	for i := range 2 * maxListed {
		models = append(models, sound(fmt.Sprint("leak ", i), leaking, func(m *model.Model) { m.Epochs, m.Mistakes = 200, history }))
	}
	rare := sound("rare", inseparable)
	r := reportOf(t, append(models, rare)...)

	if r.content.Total != 2*maxListed+2 || len(r.content.Models) != maxListed {
		t.Errorf("%d of %d models are listed", len(r.content.Models), r.content.Total)
	}
	chosen := r.choosePlots()
	if e := chosen[rare]; e == nil || e.Detail == nil {
		t.Error("the one non-separable model has no plot or no detail")
	}
	if len(chosen) != maxPlots || chosen[models[0]] != nil || !r.content.PlotsLeftOut {
		t.Errorf("%d models are plotted, and the page is told of others: %v", len(chosen), r.content.PlotsLeftOut)
	}
	if size := len(written(t, r, "many")); size > 16<<20 {
		t.Errorf("the page has %d bytes", size)
	}
}

func TestTextAndOddNumbersStayData(t *testing.T) {
	const markup = `</script></title><img src=x onerror=alert(1)><!--`
	page := written(t, reportOf(t, sound(markup, func(m *model.Model) {
		m.Message, m.MinMargin, m.MarginBound = strings.Repeat("é", 1e6), math.MaxFloat64, math.Inf(1)
	})), markup)
	if strings.Contains(page, "<img") || strings.Count(page, "</script>") != 3 || !strings.HasPrefix(page, opening) {
		t.Error("a name changed the page's markup")
	}
	_, data, _ := strings.Cut(page, `type="application/json">`)
	var got struct {
		Models []struct {
			Name, Message          string
			MinMargin, MarginBound *float64
		}
	}
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&got); err != nil {
		t.Fatal(err)
	}
	if m := got.Models[0]; m.Name != markup || len([]rune(m.Message)) != maxText+1 || *m.MinMargin != math.MaxFloat64 || m.MarginBound != nil {
		t.Errorf("the page holds %+v", m)
	}
}

func TestLongHistoryKeepsItsEpochs(t *testing.T) {
	epochs := perceptron.HistoryEpochs(5000)
	d := newDetail(sound("long", func(m *model.Model) { m.Epochs, m.Mistakes = 5000, epochs }))
	if !slices.Equal(d.Epochs, epochs) || !slices.Equal(d.Mistakes, epochs) {
		t.Errorf("got epochs %v and mistakes %v", d.Epochs, d.Mistakes)
	}
}

func TestLargestWeights(t *testing.T) {
	w := []float64{0, 5, -5, 1, -12, 2, 11, 3, 0, -4, 6, 7, 0.5}
	got := largest(w, w)
	if want := []int{4, 6, 11, 10, 1, 2, 9, 7, 5, 3}; !slices.Equal(got.Terms, want) || got.Values[0] != -12 {
		t.Errorf("got %v, want the terms %v", got, want)
	}
}
