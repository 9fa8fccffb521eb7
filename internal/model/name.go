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
	return string(f.appendGroup(make([]byte, 0, 64), file, key))
}

func (f *Footer) appendGroup(name []byte, file dataset.Value, key []dataset.Value) []byte {
	if !file.Null {
		name = append(name, quoteIf(file.Text, `"`)...)
	}
	for i, value := range key {
		if i > 0 || !file.Null {
			name = append(name, '/')
		}
		text := "null"
		if !value.Null {
			text = namePart(value.Text)
		}
		name = append(append(append(name, namePart(f.Columns.By[i].Name)...), '='), text...)
	}
	return name
}

// ClassifierName names a label within a group, as in store=7/label.
func (f *Footer) ClassifierName(group Group, label string) string {
	if group.Fallback {
		return "fallback/" + namePart(label)
	}
	name := f.appendGroup(make([]byte, 0, 64), group.File, group.Key)
	if len(name) > 0 {
		name = append(name, '/')
	}
	return string(append(name, namePart(label)...))
}

// TaskName names what a model tells apart, as in store=7/label=cat or label=dog-vs-cat. The models
// of a sweep share it.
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

// isWord reports text of only ASCII letters, digits and underscores, as most is.
func isWord(text string) bool {
	for _, c := range []byte(text) {
		isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !isLetter && (c < '0' || c > '9') && c != '_' {
			return false
		}
	}
	return true
}

// namePart quotes text that could be mistaken for a name's own punctuation.
func namePart(text string) string {
	switch {
	case text != "" && text != "null" && isWord(text):
		return text
	case text == "" || text == "null" || strings.Contains(text, "-vs") || strings.Contains(text, "vs-"):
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
