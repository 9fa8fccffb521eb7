package metrics

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

func attentionFooter(grouped bool) *model.Footer {
	label := feature.Column{Name: "label", Values: []string{"a", "b", "c"}}
	return &model.Footer{Settings: model.Settings{PerFile: grouped}, Columns: feature.Columns{Labels: []feature.Column{label}}}
}

// heldOut returns a classifier with the given confusion matrix, whose commonest class is the first.
func heldOut(auc float64, confusion ...[]float64) *model.Classifier {
	e := &model.Evaluation{On: model.OnHoldout, AUC: auc}
	for truth, predictions := range confusion {
		for prediction, rows := range predictions {
			if e.Rows += int64(rows); rows > 0 {
				e.Confusion = append(e.Confusion, model.Cell{True: int64(truth), Predicted: int64(prediction), Weight: rows})
			}
		}
	}
	e.SquaredWeights = float64(e.Rows)
	return &model.Classifier{Models: []*model.Model{{Best: true}}, Evaluation: e}
}

func TestAGroupAlarmsOnlyOnEvidence(t *testing.T) {
	type row = []float64
	baseline, lost := []Kind{AtBaseline}, []Kind{LostClass}
	for name, test := range map[string]struct {
		classifier    *model.Classifier
		alone, inMany []Kind
	}{
		"good":                   {heldOut(0.9, row{80, 10}, row{10, 50}), nil, nil},
		"too few rows":           {heldOut(0.5, row{16}, row{4}), nil, nil},
		"one class":              {heldOut(math.NaN(), row{500}), nil, nil},
		"majority, but it ranks": {heldOut(0.7, row{400}, row{100}), baseline, lost},
		"majority on few rows":   {heldOut(0.45, row{70}, row{8}), baseline, nil},
		"coin flips":             {heldOut(0.51, row{270, 240}, row{245, 255}), baseline, baseline},
		"worse than majority":    {heldOut(0.7, row{300, 100}, row{70, 30}), baseline, baseline},
		"a small lost class":     {heldOut(math.NaN(), row{200}, row{10, 190}, row{12}), lost, nil},
		"a large lost class":     {heldOut(math.NaN(), row{200}, row{10, 190}, row{50}), lost, lost},
	} {
		for grouped, want := range map[bool][]Kind{false: test.alone, true: test.inMany} {
			var got []Kind
			for _, concern := range Concerns(attentionFooter(grouped), test.classifier) {
				got = append(got, concern.Kind)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, grouped %v: got %v, want %v", name, grouped, got, want)
			}
		}
	}
}

func TestACommonCauseIsListedOnce(t *testing.T) {
	var attention Attention
	for i := range int64(100) {
		classifier := heldOut(0.7, []float64{395, 5}, []float64{95, 5})
		leaks := []model.Leak{{Kind: model.LeakNull, Column: "refund", Rule: "refund is null", Rows: 400 + i, Hits: 400 + i, OtherRows: 100}}
		if i < 2 {
			leaks = append(leaks, model.Leak{Kind: model.LeakOneSided, Column: "sign", Rule: "sign=1", Class: 1, Rows: 30, Hits: 30})
		}
		classifier.Name, classifier.Profile = fmt.Sprint(i), &model.Profile{Leaks: leaks}
		attention.Add(attentionFooter(true), classifier)
	}
	var list finding.List
	attention.AddTo(&list, nil)
	const want = `whether "refund" has a value gives a class away, which is often a leak: 499 of the 499 rows where refund is null are "a", ` +
		"against 0 of the other 100; likewise for 99 other classifiers"
	if list.Count != 3 || list.First[0].Model != "99" || list.First[0].Reason != want || list.First[2].Model != "1" {
		t.Errorf("got %+v", list)
	}
	if note := attention.Note(); !strings.HasPrefix(note, "100 of 100 classifiers do not beat their baselines") {
		t.Errorf("the note is %q", note)
	}
}
