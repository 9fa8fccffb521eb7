// Package finding collects what there is to say about a run's models, in bounded memory.
package finding

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const (
	// maxKept is how many findings a List keeps.
	maxKept = 100
	// maxQuoted is how many names a message lists.
	maxQuoted = 10
)

// Finding is something to say about a model or classifier, or about the run if Model is empty.
type Finding struct {
	Model  string `json:"model,omitempty"`
	Reason string `json:"reason"`
	Code   Code   `json:"code,omitempty"`

	severity float64
}

// List counts findings, and keeps the first few: the most severe, and then the earliest.
type List struct {
	Count int64     `json:"count"`
	First []Finding `json:"first,omitempty"`
}

// Addf adds a finding of severity 0.
func (l *List) Addf(code Code, name, format string, args ...any) {
	l.AddGradedf(0, code, name, format, args...)
}

// AddGradedf adds a finding that goes before those of less severity.
func (l *List) AddGradedf(severity float64, code Code, name, format string, args ...any) {
	l.Count++
	if at := sort.Search(len(l.First), func(i int) bool { return l.First[i].severity < severity }); at < maxKept {
		l.First = slices.Insert(l.First, at, Finding{name, fmt.Sprintf(format, args...), code, severity})[:min(l.Count, maxKept)]
	}
}

// Names counts names, and keeps the first few for a message.
type Names struct {
	Count int
	first []string
}

// Add counts a name.
func (n *Names) Add(name string) {
	n.Count++
	if n.Count <= maxQuoted {
		n.first = append(n.first, strconv.Quote(Shortened(name)))
	}
}

// String quotes the first names, and says how many more there are.
func (n Names) String() string {
	text := strings.Join(n.first, ", ")
	if n.Count > maxQuoted {
		text += fmt.Sprintf(", and %d more", n.Count-maxQuoted)
	}
	return text
}

// Quoted lists the first few of some names.
func Quoted(names []string) string {
	var list Names
	for _, name := range names {
		list.Add(name)
	}
	return list.String()
}

// Shortened cuts the middle out of text that is too long for a line or a table.
func Shortened(text string) string {
	const kept = 40 // at each end
	if runes := []rune(text); len(runes) > 2*kept+1 {
		return string(runes[:kept]) + "…" + string(runes[len(runes)-kept:])
	}
	return text
}
