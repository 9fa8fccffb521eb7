package ingest

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/work"
)

// These patterns are for a name's words, in lower case and with a space on each side of each.
var (
	idName = regexp.MustCompile(` (id|uid|uuid|guid|pk|identifier) $| (row|user|cust|customer|client|order|item|product|patient|record|obs|emp)id $`)
	// serialName is the name of an ID only if the values hardly repeat.
	serialName = regexp.MustCompile(` (no|nr|nbr|num|number|key|code|ref|reference|serial|seq|sku|ean|isbn|ssn|phone|account|customer|client|` +
		`user|member|patient|employee|order|invoice|ticket|transaction) $| id |^ (index|idx|row|rowname|rownames|record) $`)
	measurementName = regexp.MustCompile(` (count|n|of|per|total|sum|amount|price|cost|income|salary|revenue|sales|balance|value|score|rank|size|bytes|` +
		`population|age|distance|duration|time|timestamp|ts|at|epoch|date|day|week|month|year|hour|minute|second|ms)s? `)
	wordBoundary = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\pL)(\d)|[^\pL\d]+`)
)

// edgeColumns is how many columns at each end of a wide table are tested without an ID's name. Each costs a page.
const edgeColumns = 16

// dropNumericIDs leaves out the automatic columns of whole numbers that only name their rows. It judges by the first
// rows of the largest file, or with byNameAlone by none.
func (in *Input) dropNumericIDs(ctx context.Context, pool *work.Pool, byNameAlone bool) error {
	usable, err := in.usable()
	if err != nil {
		return err
	}
	largest := slices.MaxFunc(usable, func(a, b *source) int { return cmp.Compare(a.layout.Rows, b.layout.Rows) })
	features := in.Columns.Features
	isID := make([]bool, len(features))
	err = largest.read(ctx, func(file *opened) error {
		return each(ctx, pool, len(features), func(i int) error {
			column := &features[i]
			t, _ := scalar.Parse(column.Type)
			if !column.Automatic || column.HasLevels() || column.Length > 0 || t.Kind == scalar.Bool {
				return nil
			}
			words := " " + fold(wordBoundary.ReplaceAllString(column.Name, "$1$3 $2$4")) + " "
			named, nearEdge := idName.MatchString(words), len(features) > 1 && min(i, len(features)-1-i) < edgeColumns
			switch {
			case byNameAlone:
				isID[i] = named
			case named, !measurementName.MatchString(words) && (serialName.MatchString(words) || nearEdge && t.Kind != scalar.Float):
				sample, err := sampleWholeNumbers(file, column.Name, named)
				isID[i] = looksLikeID(words, sample)
				return inColumn(column.Name, err)
			}
			return nil
		})
	})
	reasons := map[string]*dataset.Ignored{}
	for i, column := range features {
		if isID[i] {
			reasons[column.Name] = leftOut(column.Name, "whole numbers that look like an ID", "give it to --id, or name it in --features to use it anyway")
		}
	}
	in.leaveOut(reasons)
	return in.tolerate(largest, err)
}

// sampleWholeNumbers returns a column's first values, sorted and without nulls. It returns none if one has a fraction
// or, unless repeats are allowed, if the first few often repeat.
func sampleWholeNumbers(file *opened, name string, allowRepeats bool) (sample []float64, err error) {
	column, reader := file.column(name), file.reader()
	// Chance repeats grow with the square of the sample, and the span of shuffled IDs with the rows.
	size := max(4096, int(12*math.Sqrt(float64(file.layout.Rows))))
	for i, part := range file.layout.Parts {
		cursor, err := reader.Cursor(i, column, 0)
		if err != nil {
			return nil, err
		}
		values := make([]float64, min(part.Rows, size-int(part.First)))
		numbers, first := columnar.Numbers[float64]{Cursor: cursor, Type: file.field(column).Type}, values[:min(len(values), 1024)]
		_, err = numbers.Read(first)
		distinct := len(slices.Compact(slices.Sorted(slices.Values(first))))
		repeats := !allowRepeats && 10*distinct < 9*len(first)
		if err == nil && !repeats {
			_, err = numbers.Read(values[len(first):])
		}
		cursor.Close()
		if values = slices.DeleteFunc(values, missing); err != nil || repeats || slices.ContainsFunc(values, func(x float64) bool { return x != math.Trunc(x) }) {
			return nil, err
		}
		if sample = append(sample, values...); part.First+int64(part.Rows) >= int64(size) {
			break
		}
	}
	slices.Sort(sample)
	return sample, nil
}

// looksLikeID judges a column by the words of its name and a sorted sample.
func looksLikeID(words string, sample []float64) bool {
	rows, distinct := len(sample), len(slices.Compact(slices.Clone(sample)))
	switch repeats := rows - distinct; {
	case idName.MatchString(words):
		// Past 2⁵³, neighbours round to one value.
		return !suitsCategory(int64(distinct), int64(rows)) || rows > 0 && sample[rows-1] > 1<<53
	case rows <= fewLevels || 20*repeats > rows:
		return false
	case serialName.MatchString(words):
		return true
	case sample[0] < 0 || isTimeRange(sample[0], sample[rows-1]):
		return false
	default:
		// Measurements this close together would repeat by chance, as birthdays do. IDs never repeat.
		const leastExpected = 12
		span := 2 * (sample[3*rows/4] - sample[rows/4])
		expected := float64(rows) * float64(rows) / (2 * span)
		return expected >= leastExpected+10*float64(repeats)
	}
}

// isTimeRange reports whether numbers could be years, dates such as 20240131, or Unix times from 2004 to 2039.
func isTimeRange(least, most float64) bool {
	return slices.ContainsFunc([][2]float64{{1800, 2100}, {190001, 210012}, {19000101, 21001231}, {1.1e9, 2.2e9}, {1.1e12, 2.2e12}},
		func(r [2]float64) bool { return r[0] <= least && most <= r[1] })
}
