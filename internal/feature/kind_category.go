package feature

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/unicode/norm"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// category is a scalar that is one-hot encoded, as a feature COL=value for each level.
type category Column

// NullRule says what a null is in a category.
type NullRule string

// The rules.
const (
	NullIsMissing NullRule = ""       // in models files of version 1
	NullIsLevel   NullRule = "level"  // it has a feature, after those of Values
	NullIsUnseen  NullRule = "unseen" // training met none
)

func (*category) accepts(shape Shape, _ scalar.Type) bool { return shape == ScalarShape }
func (c *category) isValid() bool                         { return c.Form == "" }

func (c *category) init(Stored) error {
	c.Nulls = NullIsUnseen
	return nil
}

func (c *category) Traits() Traits {
	return Traits{Shape: ScalarShape, Unit: "level", Levels: true, Indicators: true, KeepsZeros: true, NullLevel: c.Nulls == NullIsLevel}
}

func (c *category) Width() int {
	if c.Nulls == NullIsLevel {
		return len(c.Values) + 1
	}
	return len(c.Values)
}

func (c *category) AppendSuffix(name []byte, i int) []byte {
	if i == len(c.Values) {
		return append(name, " is null"...)
	}
	return append(append(name, '='), c.Values[i]...)
}

func (*category) Encode(chunk Chunk, levels *Vocabulary) (EntryReader, error) {
	return chunk.Codes(levels)
}

func (c *category) Fit(limits Limits) *Fitter {
	if c.Automatic {
		limits.Levels = maxAutomaticLevels + 1 // one may be the empty text
	}
	f := newFitter(c.newLevels(limits.Levels), c.Automatic)
	f.observe = countFilled
	f.Finish = func(t Training) (ignored *Ignored, err error) {
		if ignored, err = c.check(f, t); ignored == nil && err == nil {
			f.Warnings = c.warnings(f.count.Load())
		}
		if c.Undecided = false; t.Disjoint { // another run may meet a null
			c.Nulls = NullIsLevel
		}
		return ignored, err
	}
	return f
}

func (c *category) newLevels(limit int) *Vocabulary {
	levels := NewVocabulary((*Column)(c), OfLevels, limit)
	levels.allowInvalid = c.Automatic // checkText leaves the column out
	return levels
}

// countFilled counts the selected rows that are neither null nor empty.
func countFilled(e *Entries, levels *Vocabulary, selected dataset.Mask) (count int64) {
	null, empty := levels.blankCodes()
	if null == NullCode && empty == NullCode {
		return int64(selected.Count(e.Rows))
	}
	for row, code := range e.Codes {
		if code != null && code != empty && selected.Has(row) {
			count++
		}
	}
	return count
}

// Screen rules out IDs and free text, with a reason that comes from the same rows on every run.
func (c *category) Screen(ctx context.Context, chunk Chunk, rows int, selected dataset.Mask, _ int64) (*Ignored, error) {
	const minDocuments = 50
	if !c.Automatic && !c.Undecided {
		return nil, nil
	}
	sample := *c
	levels := sample.newLevels(rows)
	r, err := chunk.Codes(levels)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	e, err := r.Read(rows, selected)
	if err != nil {
		return nil, err
	}
	filled, tooMany := countFilled(e, levels, selected), levels.count() > maxAutomaticLevels+1
	if !tooMany && (filled < minDocuments || 10*int64(levels.count()) < 9*filled) {
		return nil, nil
	}
	if _, err = levels.Sort(ctx); err != nil {
		return nil, err
	}
	if ignored := sample.checkText(filled); ignored != nil && (ignored.Suits != "" || tooMany && c.Automatic) {
		return ignored, nil
	}
	return nil, nil
}

// check leaves out an automatic column that does not suit a category, and refuses a named one that is a mistake.
func (c *category) check(f *Fitter, t Training) (*Ignored, error) {
	switch {
	case f.Abandoned():
		return c.tooManyLevels(), nil
	case c.Undecided && len(c.Values) > FewLevels && mostlyMatch(c.Values, amountPattern) && !mostlyMatch(c.Values, datePattern):
		return nil, finding.BadColumn.Errorf("the column %q holds numbers stored as text: store them as numbers, or name it in --categorical if they are codes", c.Name)
	case c.Undecided:
		if ignored := c.checkText(f.count.Load()); ignored != nil && ignored.Suits != "" {
			return ignored, nil
		}
		fallthrough
	case !c.Automatic:
		return requireLevels((*Column)(c))
	}
	if ignored := c.checkText(f.count.Load()); ignored != nil {
		return ignored, nil
	}
	label, err := t.CopiedLabel()
	if label == nil {
		return nil, err
	}
	return LeftOut(c.Name, fmt.Sprintf("the label %q under another name", label.Name), useCategorical), err
}

// Text is an automatic category if it has at most maxAutomaticLevels values, and enough rows for each: two
// while it has up to FewLevels, and otherwise rowsPerLevel.
const (
	maxAutomaticLevels = 1000
	FewLevels          = 20
	rowsPerLevel       = 10
)

// SuitsCategory reports whether so many rows are enough to learn a weight for each level.
func SuitsCategory(levels, rows int64) bool {
	return levels <= 1 || levels <= FewLevels && rows >= 2*levels || levels <= maxAutomaticLevels && rows >= rowsPerLevel*levels
}

const useCategorical = "name it in --categorical to use it anyway"

// UseCalendar is the remedy for a column of dates.
const UseCalendar = "name it in --features for its month, weekday and hour"

var (
	// amountPattern is a number as people write it, with a currency, separators or a per cent sign.
	amountPattern = regexp.MustCompile(`^[-+(]?\p{Sc}?\s?[-+]?(\d[\d,.'\x{a0}\x{202f} ]*|[.,]\d+)([eE][-+]?\d+)?\s?[%\p{Sc}]?\)?$`)
	isoPattern    = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:|$)`)
	datePattern   = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|\pL{3})[-/.]\d\d(\d\d)?)([ T].*)?$|^\d\d?:\d\d:\d\d`)
	// placeholders are common texts for a missing number.
	placeholders = []string{"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "unknown", "?", "-", "--", "."}
)

// mostlyMatch reports whether four in five of the values, ignoring placeholders, fit a pattern.
func mostlyMatch(values []string, pattern *regexp.Regexp) bool {
	const maxMatchedBytes = 64 // more than any date or amount
	var matching, counted int
	for _, text := range values[:min(len(values), maxAutomaticLevels)] {
		if len(text) > maxMatchedBytes {
			counted++
		} else if text = Fold(text); !slices.Contains(placeholders, text) {
			counted++
			if pattern.MatchString(strings.ToUpper(text)) {
				matching++
			}
		}
	}
	return counted > 0 && 5*matching >= 4*counted
}

// checkText says why a column of text should not be a category, if it should not. It is given the count
// of rows that are neither null nor empty.
func (c *category) checkText(filled int64) *Ignored {
	name := c.Name
	values := slices.DeleteFunc(slices.Clone(c.Values), func(text string) bool { return text == "" })
	levels := int64(len(values))
	switch {
	case levels == 0:
		return &Ignored{Name: name, Why: "all null or empty"}
	case slices.ContainsFunc(values, func(text string) bool { return !utf8.ValidString(text) }):
		return LeftOut(name, "text that is not valid UTF-8", "save it as UTF-8")
	case c.Width() == 1:
		return &Ignored{Name: name, Why: "the same text in every row"}
	case mostlyMatch(values, isoPattern):
		return &Ignored{Name: name, Why: "dates stored as text", Remedy: UseCalendar, Notable: true, Suits: Calendar}
	case mostlyMatch(values, datePattern):
		return LeftOut(name, "dates or times stored as text", "store them as dates, or write them as 2024-12-31")
	case mostlyMatch(values, amountPattern):
		return LeftOut(name, "numbers stored as text", "store them as numbers, or name it in --categorical if they are codes")
	case SuitsCategory(levels, filled):
		return nil
	case isProse(values) && filled < rowsPerLevel*levels:
		return &Ignored{Name: name, Why: "free text", Remedy: "name it in --text to use its words", Notable: true, Suits: Text}
	case filled < 2*levels:
		return LikeID(name, "almost every value is unique, as in an ID", "give it to --id, or "+useCategorical)
	case levels > maxAutomaticLevels:
		return c.tooManyLevels()
	}
	return LikeID(name, fmt.Sprintf("too many values: %s in %s rows", humanize.Comma(levels), humanize.Comma(filled)), useCategorical)
}

func (c *category) tooManyLevels() *Ignored {
	return LikeID(c.Name, "over "+humanize.Comma(maxAutomaticLevels)+" values", "name it in --categorical or --text to use it anyway")
}

// warnings describes levels that are probably misspelt, or too many to help.
func (c *category) warnings(filled int64) (warnings []string) {
	levels := int64(len(c.Values))
	if levels <= maxAutomaticLevels {
		if one, other, ok := lookalikes(c.Values); ok {
			warnings = append(warnings, fmt.Sprintf("the category %q has the values %+q and %+q, which differ only in case, spaces, "+
				"a final full stop or Unicode form, and count as two: write them identically if they are one", c.Name, one, other))
		}
	}
	if !c.Automatic && levels > FewLevels && filled < 2*levels {
		remedy := "it looks like an ID, so give it to --id or --exclude"
		if mostlyMatch(c.Values, amountPattern) {
			remedy = "if it is a measurement, store it as numbers and leave it out of --categorical"
		}
		warnings = append(warnings, fmt.Sprintf("the category %q is unique in almost every row (%s values in %s rows), so the models can only overfit it: %s",
			c.Name, humanize.Comma(levels), humanize.Comma(filled), remedy))
	}
	return warnings
}

// lookalikes returns two values that differ only in case, spaces, final punctuation or Unicode form.
func lookalikes(values []string) (one, other string, found bool) {
	variants := make(map[string]string, len(values))
	for _, text := range values {
		plain := strings.TrimRight(Fold(norm.NFKC.String(text)), ".,; ")
		if first, ok := variants[plain]; ok {
			return first, text, true
		}
		variants[plain] = text
	}
	return "", "", false
}

// Fold removes case and outer spaces, which a loose match ignores.
func Fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
