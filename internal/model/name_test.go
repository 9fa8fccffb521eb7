package model_test

import (
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
)

func TestNamesNeverCollide(t *testing.T) {
	f := modeltest.NewFooter(1, 3)
	f.Settings.Multiclass = model.OneVsOne
	f.Columns.By = []feature.Column{{Name: "k"}}
	values := []dataset.Value{modeltest.Null}
	for _, s := range []string{"", "null", `"null"`, "a", "a/k=a", "a-vs-a", "a-vs", "vs-a", "-", "\xff", "\uFFFD", "k=a", "a/"} {
		values = append(values, modeltest.Text(s))
	}
	seen := map[string]bool{}
	for _, file := range values[1:] {
		for _, key := range values {
			for _, positive := range values[1:] {
				for _, negative := range values {
					f.Columns.Labels[0].Values = []string{positive.Text, negative.Text}
					c, task := f.NewClassifier(model.Group{File: file, Key: []dataset.Value{key}}, 0), model.Task{Negative: 1}
					if negative.Null {
						task.Negative = dataset.Rest
					}
					name := f.TaskName(&c, task)
					if seen[name] {
						t.Fatalf("%s names two models", name)
					}
					seen[name] = true
				}
			}
		}
	}
}
