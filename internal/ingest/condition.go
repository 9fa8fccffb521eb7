package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a column's zone must be known in containers that have no zone files

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/csvfile"
	"plabatch/internal/ingest/scalar"
)

var (
	operatorPattern = regexp.MustCompile(`<=|>=|!=|<>|==|=|<|>`)
	synonyms        = map[string]string{"==": "=", "<>": "!="}
	// operators says whether each holds for a value that is less than, equal to or greater than the condition's.
	operators = map[string][3]bool{
		"<": {true, false, false}, "<=": {true, true, false}, "=": {false, true, false},
		">": {false, false, true}, ">=": {false, true, true}, "!=": {true, false, true},
	}
)

// CheckCondition refuses a text that is not of the form COL OP VALUE, whatever the input.
func CheckCondition(text string) error {
	_, err := readings(text)
	return err
}

// readings splits a condition at each operator in it, since a column's name or a value may hold one.
func readings(text string) (found []feature.Condition, err error) {
	for _, at := range operatorPattern.FindAllStringIndex(text, -1) {
		column := strings.TrimSpace(text[:at[0]])
		op := text[at[0]:at[1]]
		typed := strings.TrimSpace(text[at[1]:])
		if column != "" && typed != "" && !strings.ContainsAny(typed[:1], "<=>") {
			found = append(found, feature.Condition{Column: unquote(column), Op: cmp.Or(synonyms[op], op), Value: unquote(typed)})
		}
	}
	if found == nil {
		return nil, fmt.Errorf("%q is not of the form 'COL OP VALUE', where OP is one of = != < <= > >=", text)
	}
	return found, nil
}

func unquote(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && strings.ContainsAny(text[:1], "'\"`") && !strings.Contains(text[1:last], text[:1]) {
		return text[1:last]
	}
	return text
}

// parseCondition returns the first reading of a text that names a column of one of the files.
func parseCondition(text string, sources []*source) (feature.Condition, error) {
	found, err := readings(text)
	if err != nil {
		return feature.Condition{}, err
	}
	for _, s := range sources {
		for _, c := range found {
			if column, err := s.find(c.Column); err == nil {
				c.Column = s.field(column).Name
				return c, checkSingle(text, s)
			}
		}
	}
	_, err = sources[0].find(found[0].Column)
	return feature.Condition{}, &BadFile{sources[0].Path, err}
}

var joinedPattern = regexp.MustCompile(`(?i)\s(?:and|or|&&?|\|\|?)\s+([^<>=!]+)[<>=!]`)

// checkSingle refuses two conditions in one text, whose second would pass for part of a value.
func checkSingle(text string, s *source) error {
	if match := joinedPattern.FindStringSubmatch(text); match != nil && s.matches(match[1]) != nil {
		return fmt.Errorf("%q joins two conditions: repeat the flag for conditions that must all hold", text)
	}
	return nil
}

// predicate is a condition bound to a column of one file.
type predicate struct {
	name   string  // of the column, as the file has it
	holds  [3]bool // by the sign of a value's comparison, plus one
	stored scalar.Type
	typed  value
	// nearest is the typed value in the units that the column stores, unless that holds text.
	nearest float64
	// number is the field's Number, if its text is compared by value.
	number func(cell string) string
	// partitionMatches is the result for every row, if the column is a partition.
	partitionMatches bool
}

// newPredicate reads a condition's value in the type that a file has for its column. A partition has
// no type, so it is compared by value, unless asText is set and the condition is on equality.
func newPredicate(c feature.Condition, s *source, asText bool) (p predicate, err error) {
	var known bool
	if p.holds, known = operators[c.Op]; !known {
		return p, fmt.Errorf("%q is not an operator", c.Op)
	}
	column, err := s.find(c.Column)
	if err != nil {
		return p, err
	}
	field := s.field(column)
	p.name, p.stored, p.typed = field.Name, field.Type, value{text: c.Value}
	if x, ok := csvfile.ParseAmount(c.Value); ok && field.Inferred && field.Type.Kind == scalar.Float && strings.ContainsAny(c.Value, "%$€£¥") {
		p.typed.text = strconv.FormatFloat(x, 'g', -1, 64)
	}
	switch partition, isPartition := s.partitionNamed(c.Column); {
	case isPartition:
		p.partitionMatches, err = p.matchPartition(partition, asText)
	case field.Shape != columnar.Scalar:
		err = fmt.Errorf("its type, %s, cannot be compared with a value", typeName(field))
	case field.Doubt != "" && p.isOrdering():
		err = fmt.Errorf("it could be ordered only as text: %s", field.Doubt)
	case field.Number != nil && field.Doubt == "" && (p.isOrdering() || numberPattern.MatchString(c.Value)):
		p.stored, p.number = scalar.Type{Kind: scalar.Float, Bits: 64}, field.Number
		err = p.readTyped()
	default:
		err = p.readTyped()
	}
	return p, inColumn(c.Column, err)
}

// isOrdering is false for = and !=.
func (p *predicate) isOrdering() bool { return p.holds[0] != p.holds[2] }

func (p *predicate) matchPartition(partition dataset.Value, asText bool) (bool, error) {
	switch typed, found := valueOf(p.typed.text), valueOf(partition.Text); {
	case partition.Null:
		return false, nil
	case typed.kind == textValue, asText && !p.isOrdering():
		return p.holds[1+strings.Compare(partition.Text, p.typed.text)], nil
	case typed.kind == found.kind:
		return p.holds[1+found.number.Cmp(typed.number)], nil
	case p.isOrdering():
		return false, fmt.Errorf("the partition %q is not the same kind of value as %q, so the two have no order", partition.Text, p.typed.text)
	}
	return p.holds[0], nil
}

// readTyped sets typed and nearest.
func (p *predicate) readTyped() (err error) {
	t, text := p.stored, p.typed.text
	want, unit, zone := numberValue, math.Pow10(t.Scale), time.UTC
	switch t.Kind {
	case scalar.Null, scalar.Text, scalar.Binary:
		return nil
	case scalar.UUID:
		p.typed.text = strings.ToLower(text)
		return nil
	case scalar.Float:
		if p.nearest, err = strconv.ParseFloat(text, max(32, t.Bits)); err != nil || math.IsNaN(p.nearest) {
			return notOfType(text, t)
		}
		return nil
	case scalar.Decimal:
		unit = 1
	case scalar.Duration:
		text = strings.TrimSuffix(text, "s")
	case scalar.Time:
		want = clockValue
	case scalar.Date:
		want, unit = instantValue, 1e3
		if t.Bits == 32 {
			unit = 1 / (24 * time.Hour).Seconds()
		}
	case scalar.Timestamp:
		want = instantValue
		if zone, err = loadZone(t.Zone); err != nil {
			return err
		}
	}
	if p.typed = parseValue(text, zone); p.typed.kind != want {
		return notOfType(text, t)
	}
	p.nearest, _ = p.typed.number.Float64()
	p.nearest *= unit
	return nil
}

func notOfType(text string, t scalar.Type) error {
	return fmt.Errorf("%q is not a value of its type, %s", text, t)
}

// loadZone reads an Arrow time zone: a name, an offset such as +01:00, or nothing.
func loadZone(name string) (*time.Location, error) {
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errors.New("its time zone is unknown: " + strconv.Quote(name))
	}
	return zone, nil
}

// comparer applies a predicate to stored values, on one goroutine.
type comparer struct {
	*predicate
	numbers []float64
	text    []byte
	// The last value that had to be compared exactly, and its order.
	last      []byte
	lastOrder int
}

// match sets matches[i] for the value from+i.
func (c *comparer) match(v *scalar.Values, from int, matches []bool) {
	if c.number != nil {
		for i := range matches {
			x, err := strconv.ParseFloat(c.number(string(v.At(from+i))), 64)
			matches[i] = err == nil && c.holds[1+cmp.Compare(x, c.nearest)]
		}
		return
	}
	switch c.stored.Kind {
	case scalar.Null:
		clear(matches)
	case scalar.Text, scalar.Binary, scalar.UUID:
		typed := []byte(c.typed.text)
		for i := range matches {
			c.text = c.stored.AppendText(c.text[:0], v, from+i, c.stored)
			matches[i] = c.holds[1+bytes.Compare(c.text, typed)]
		}
	default:
		// Rounding cannot change the order of numbers that are further apart than this.
		tolerance := math.Abs(c.nearest) * 0x1p-40
		for i, x := range c.convert(v, from, from+len(matches)) {
			order := cmp.Compare(x, c.nearest)
			if c.stored.Kind != scalar.Float && math.Abs(x-c.nearest) <= tolerance {
				order = c.compareExactly(v, from+i)
			}
			matches[i] = c.holds[1+order] && !math.IsNaN(x)
		}
	}
}

// convert returns the nearest numbers to some values. A date or time counts its type's units.
func (c *comparer) convert(v *scalar.Values, from, to int) []float64 {
	c.numbers = scalar.Resize(c.numbers, to-from)
	run := scalar.Values{Width: v.Width, BigEndian: v.BigEndian, Data: v.Data[from*v.Width : to*v.Width]}
	if v.Width == 0 {
		run.Texts = v.Texts[from:to]
	}
	switch {
	case c.stored.Numeric():
		scalar.Convert(c.numbers, c.stored, &run)
	case v.Width == 12: // Parquet's INT96
		for i := range c.numbers {
			at := c.stored.TimeOf(run.At(i))
			c.numbers[i] = math.FMA(float64(at.Unix()), 1e9, float64(at.Nanosecond())) / math.Pow10(9-c.stored.Scale)
		}
	default:
		scalar.Convert(c.numbers, scalar.Type{Kind: scalar.Int, Bits: 8 * v.Width}, &run)
	}
	return c.numbers
}

func (c *comparer) compareExactly(v *scalar.Values, i int) int {
	if raw := v.At(i); c.last == nil || !bytes.Equal(raw, c.last) {
		c.text = c.stored.AppendText(c.text[:0], v, i, c.stored)
		number := valueOf(strings.TrimSuffix(string(c.text), "s")).number
		// Only a time past the last that can be typed has no number.
		c.last, c.lastOrder = append(c.last[:0], raw...), 1
		if number != nil {
			c.lastOrder = number.Cmp(c.typed.number)
		}
	}
	return c.lastOrder
}
