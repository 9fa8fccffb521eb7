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
	parts := make([]string, 0, 4)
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
func (f *Footer) ClassifierName(group Group, label string) string {
	if group.Fallback {
		return "fallback/" + namePart(label)
	} else if prefix := f.GroupName(group.File, group.Key); prefix != "" {
		return prefix + "/" + namePart(label)
	}
	return namePart(label)
}

// TaskName names a binary task, as in store=7/label=cat or label=dog-vs-cat. The models of a sweep share it.
func (f *Footer) TaskName(c *Classifier, t Task) string {
	name := c.Name + "=" + namePart(f.Classes(c)[t.Positive])
	if t.Negative != dataset.Rest && f.Multiclass(c.Label) == OneVsOne {
		name += "-vs-" + namePart(f.Classes(c)[t.Negative])
	}
	return name
}

// ModelName returns a model's unique name: its TaskName, then each setting that the run sweeps.
func (f *Footer) ModelName(c *Classifier, m *Model) string {
	name := f.TaskName(c, m.Task)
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

// quoteIf quotes text that has a special or an unprintable character.
func quoteIf(text, special string) string {
	unprintable := func(r rune) bool {
		return (r < ' ' || r > '~') && (!unicode.IsPrint(r) || r == unicode.ReplacementChar)
	}
	if strings.ContainsAny(text, special) || strings.ContainsFunc(text, unprintable) {
		return strconv.Quote(text)
	}
	return text
}
