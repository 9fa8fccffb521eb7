package model

import (
	"strconv"
	"strings"
	"unicode"

	"plabatch/internal/dataset"
)

// GroupName names a file and key, as in sales.parquet/store=7. It is empty for a pooled run
// without --by, and different for any two groups of a run.
func (f *Footer) GroupName(file dataset.Value, key []dataset.Value) string {
	var parts []string
	if !file.Null {
		parts = append(parts, quoteIf(file.Text, `"`))
	}
	for i, value := range key {
		text := "null"
		if !value.Null {
			text = namePart(value.Text)
		}
		parts = append(parts, namePart(f.Columns.By[i].Name)+"="+text)
	}
	return strings.Join(parts, "/")
}

// ClassifierName names a label within a group, as in store=7/label.
func (f *Footer) ClassifierName(m *Model) string {
	if m.Fallback {
		return "fallback/" + namePart(m.Label)
	}
	if group := f.GroupName(m.File, m.Key); group != "" {
		return group + "/" + namePart(m.Label)
	}
	return namePart(m.Label)
}

// TaskName names what a model tells apart, as in store=7/label=cat or label=dog-vs-cat. The models
// of a sweep share it.
func (f *Footer) TaskName(m *Model) string {
	name := f.ClassifierName(m) + "=" + namePart(m.Positive)
	if !m.Negative.Null && f.Multiclass(f.LabelIndex(m.Label)) == OneVsOne {
		name += "-vs-" + namePart(m.Negative.Text)
	}
	return name
}

// Name returns the model's unique name: its TaskName, then each setting that the run sweeps.
func (f *Footer) Name(m *Model) string {
	name := f.TaskName(m)
	if len(f.Settings.Seeds) > 1 {
		name += "/seed=" + strconv.FormatInt(m.Seed, 10)
	}
	if len(f.Settings.Etas) > 1 {
		name += "/eta=" + strconv.FormatFloat(m.Eta, 'g', -1, 64)
	}
	if len(f.Settings.Margins) > 1 {
		name += "/margin=" + strconv.FormatFloat(m.Margin, 'g', -1, 64)
	}
	return name
}

// namePart quotes text that could be mistaken for a name's own punctuation.
func namePart(text string) string {
	if text == "" || text == "null" || strings.Contains(text, "-vs") || strings.Contains(text, "vs-") {
		return strconv.Quote(text)
	}
	return quoteIf(text, `"/=`)
}

func quoteIf(text, special string) string {
	if strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune(special, r)
	}) {
		return strconv.Quote(text)
	}
	return text
}
