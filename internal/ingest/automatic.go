package ingest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/unicode/norm"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// A column of text becomes a category by itself if it has at most maxAutomaticLevels values, and enough
// rows for each: two while it has up to fewLevels, and otherwise rowsPerLevel.
const (
	maxAutomaticLevels = 1000
	fewLevels          = 20
	rowsPerLevel       = 10
)

func suitsCategory(levels, rows int64) bool {
	return levels <= 1 || levels <= fewLevels && rows >= 2*levels || levels <= maxAutomaticLevels && rows >= rowsPerLevel*levels
}

const useCategorical = "name it in --categorical to use it anyway"

// isCandidate reports whether a column is text that is a category only if its values suit one.
func isCandidate(column *feature.Column) bool { return column.Automatic && column.Categorical }

func leftOut(name, why, remedy string) *feature.Ignored {
	return &feature.Ignored{Name: name, Why: why, Remedy: remedy, Notable: true}
}

var (
	// amountPattern is a number as people write it, with a currency, separators or a per cent sign.
	amountPattern = regexp.MustCompile(`^[-+(]?\p{Sc}?\s?[-+]?(\d[\d,.'\x{a0}\x{202f} ]*|[.,]\d+)([eE][-+]?\d+)?\s?[%\p{Sc}]?\)?$`)
	datePattern   = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|\pL{3})[-/.]\d\d(\d\d)?)([ T].*)?$|^\d\d?:\d\d:\d\d`)
	// fillers are what people put in place of a number that they lack.
	fillers = []string{"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "unknown", "?", "-", "--", "."}
)

// mostlyMatch reports whether four in five of the values, less fillers, fit a pattern.
func mostlyMatch(values []string, pattern *regexp.Regexp) bool {
	var matching, counted int
	for _, text := range values[:min(len(values), maxAutomaticLevels)] {
		if text = fold(text); !slices.Contains(fillers, text) {
			counted++
			if pattern.MatchString(strings.ToUpper(text)) {
				matching++
			}
		}
	}
	return counted > 0 && 5*matching >= 4*counted
}

// screenText says why a column of text should not be a category, if it should not. It is given the count
// of rows that are neither null nor empty.
func screenText(column *feature.Column, filled int64) *feature.Ignored {
	name := column.Name
	values := slices.DeleteFunc(slices.Clone(column.Values), func(text string) bool { return text == "" })
	levels, spaces := int64(len(values)), 0
	for _, text := range values {
		spaces += strings.Count(strings.TrimSpace(text), " ")
	}
	switch {
	case levels == 0:
		return &feature.Ignored{Name: name, Why: "all null or empty"}
	case slices.ContainsFunc(values, func(text string) bool { return !utf8.ValidString(text) }):
		return leftOut(name, "text that is not valid UTF-8", "save it as UTF-8")
	case column.Width() == 1:
		return &feature.Ignored{Name: name, Why: "the same text in every row"}
	case mostlyMatch(values, datePattern):
		return leftOut(name, "dates or times stored as text", "make features of their parts, such as the month")
	case mostlyMatch(values, amountPattern):
		return leftOut(name, "numbers stored as text", "store them as numbers, or name it in --categorical if they are codes")
	case suitsCategory(levels, filled):
		return nil
	case spaces >= 3*len(values):
		return leftOut(name, "free text", "split it into a list of words, and name that in --categorical")
	case filled < 2*levels:
		return leftOut(name, "nearly a value a row, like an ID", "give it to --id, or "+useCategorical)
	case levels > maxAutomaticLevels:
		return tooManyLevels(name)
	}
	return leftOut(name, fmt.Sprintf("too many values: %s in %s rows", humanize.Comma(levels), humanize.Comma(filled)), useCategorical)
}

func tooManyLevels(name string) *feature.Ignored {
	return leftOut(name, "over "+humanize.Comma(maxAutomaticLevels)+" values", useCategorical)
}

// warnOfCategory describes a category that the user named and that probably does not help, or returns nothing.
func warnOfCategory(column *feature.Column, filled int64) string {
	if levels := int64(len(column.Values)); levels > fewLevels && filled < 2*levels {
		remedy := "it looks like an ID, so give it to --id or --exclude"
		if mostlyMatch(column.Values, amountPattern) {
			remedy = "if it is a measurement, store it as numbers and leave it out of --categorical"
		}
		return fmt.Sprintf("the category %q has nearly a value a row (%s in %s), so the models can only memorise it: %s",
			column.Name, humanize.Comma(levels), humanize.Comma(filled), remedy)
	}
	return ""
}

// lookalikes returns two values that are the same to a reader, if there are such.
func lookalikes(values []string) (one, other string, found bool) {
	variants := make(map[string]string, len(values))
	for _, text := range values {
		plain := strings.TrimRight(fold(norm.NFKC.String(text)), ".,; ")
		if first, ok := variants[plain]; ok {
			return first, text, true
		}
		variants[plain] = text
	}
	return "", "", false
}

// warnOfVariants describes a category of few values in which one is probably spelt in two ways.
func warnOfVariants(column *feature.Column) []string {
	if len(column.Values) <= maxAutomaticLevels {
		if one, other, ok := lookalikes(column.Values); ok {
			return []string{fmt.Sprintf("the category %q has the values %+q and %+q, which differ only in case, spaces, a final full stop or Unicode form, "+
				"and count as two: spell them alike if they are one", column.Name, one, other)}
		}
	}
	return nil
}

// dropByFirstRows leaves out the candidates whose first rows already have too many values. That spares
// IDs and free text a full scan, and names the reason from the same rows on every run.
func (in *Input) dropByFirstRows(ctx context.Context, pool *work.Pool) error {
	features := in.Columns.Features
	usable, err := in.usable()
	if err != nil || !slices.ContainsFunc(features, func(c feature.Column) bool { return isCandidate(&c) }) {
		return err
	}
	first, found := usable[0], make([]*feature.Ignored, len(features))
	e, err := in.extentOf(ctx, pool, dataset.Heap{}, usable[:1])
	if err != nil {
		return in.tolerate(first, err)
	}
	err = eachColumn(ctx, pool, e.spans[:1], len(features), func(_ span, file *opened, i int) error {
		column := features[i]
		if !isCandidate(&column) {
			return nil
		}
		levels := newVocabulary(&column, featureLevels, entryRows)
		r, err := openEntries(&column, levels, first, file.reader(), 0)
		if err != nil {
			return err
		}
		defer r.close()
		sample, err := r.read(min(entryRows, first.layout.Parts[0].Rows), e.selected)
		if err != nil || levels.count() <= maxAutomaticLevels+1 {
			return err
		}
		if _, err = levels.sortValues(ctx); err == nil {
			found[i] = screenText(&column, levels.countFilled(sample, e.selected))
		}
		return err
	})
	if err != nil {
		return in.tolerate(first, err)
	}
	reasons := map[string]*feature.Ignored{}
	for i, reason := range found {
		reasons[features[i].Name] = reason
	}
	in.leaveOut(reasons)
	return nil
}

// leaveOut moves the feature columns that have a reason, by name, to the ignored ones.
func (in *Input) leaveOut(reasons map[string]*feature.Ignored) {
	var kept []feature.Column
	for _, column := range in.Columns.Features {
		if reason := reasons[column.Name]; reason == nil {
			kept = append(kept, column)
		} else {
			in.Columns.Ignored = append(in.Columns.Ignored, *reason)
		}
	}
	in.Columns.Features = kept
}

// pairing tests whether a category's values and a label's classes name the same sets of rows.
type pairing struct {
	mu        sync.Mutex
	classOf   []uint16 // for each level and then for null: its one class so far, or dataset.NoClass
	mixed     bool     // some level has two classes
	nullMixed bool
}

func (p *pairing) add(levels []uint32, classes []uint16, selected rowMask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	null := uint32(len(p.classOf) - 1)
	for i := 0; i < len(classes) && !p.mixed; i++ {
		if level, class := min(levels[i], null), classes[i]; class != dataset.NoClass && selected.has(i) {
			if known := p.classOf[level]; known != dataset.NoClass && known != class {
				p.mixed, p.nullMixed = level != null, p.nullMixed || level == null
			}
			p.classOf[level] = class
		}
	}
}

func (p *pairing) isMixed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mixed
}

// isOneToOne lets nulls be of any class, unless they are all that sets a lone value apart.
func (p *pairing) isOneToOne() bool {
	null := len(p.classOf) - 1
	classes := slices.DeleteFunc(slices.Clone(p.classOf[:null]), func(class uint16) bool { return class == dataset.NoClass })
	if len(classes) == 1 && !p.nullMixed && p.classOf[null] != dataset.NoClass {
		classes = append(classes, p.classOf[null])
	}
	slices.Sort(classes)
	return !p.mixed && len(classes) > 1 && len(slices.Compact(classes)) == len(classes)
}

// renamesLabel reports whether a category is only a label under another name.
func (in *Input) renamesLabel(ctx context.Context, pool *work.Pool, column *feature.Column, label int) (bool, error) {
	// One more value may stand for the rows that have no label.
	if l := &in.Columns.Labels[label]; l.Form == feature.ListElement || len(column.Values) > len(l.Values)+1 {
		return false, nil
	}
	p := pairing{classOf: slices.Repeat([]uint16{dataset.NoClass}, len(column.Values)+1)}
	if in.pooled != nil && in.cachedLabels[label] != nil {
		p.add(in.cachedEntries[column.Name].codes, in.cachedLabels[label], in.pooled.selected)
		return p.isOneToOne(), nil
	}
	levels := closedVocabulary(column, featureLevels)
	classes := closedVocabulary(&in.Columns.Labels[label], labelClasses)
	err := in.eachExtent(ctx, pool, func(pool *work.Pool, e extent) error {
		if p.isMixed() {
			return nil
		}
		levelCodes, err := scanAll[uint32](ctx, pool, dataset.Heap{}, e, []*vocabulary{levels})
		if err != nil {
			return err
		}
		classCodes, err := scanAll[uint16](ctx, pool, dataset.Heap{}, e, []*vocabulary{classes})
		if err == nil {
			p.add(levelCodes[0], classCodes[0], e.selected)
		}
		return err
	})
	return p.isOneToOne(), err
}
