package ingest

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

const (
	entityWords = `account|acct|customer|cust|client|user|member|patient|employee|order|invoice|ticket|transaction|serial|phone|row|record`
	numberWords = `no|nr|nbr|num|number|key|pk|code|ref|reference|seq`
)

// These patterns are for a name's words, in lower case and with a space on each side of each.
var (
	idName = regexp.MustCompile(` (id|uid|uuid|guid|identifier) $|^ pk $| (row|user|cust|customer|client|order|item|product|patient|record|obs|emp)id $`)
	// serialName is the name of an ID only if the values hardly repeat.
	serialName = regexp.MustCompile(` (` + entityWords + `) (` + numberWords + `) $| (sku|ean|isbn|ssn) $| id |^ (index|idx|row|rowname|rownames|record) $`)
	// weakName fits measurements too, such as votes_no and savings_account.
	weakName        = regexp.MustCompile(` (` + entityWords + `|` + numberWords + `) $`)
	measurementName = regexp.MustCompile(` (count|n|of|per|total|sum|amount|price|cost|income|salary|revenue|sales|balance|value|score|rank|size|bytes|` +
		`population|age|distance|duration|time|timestamp|ts|at|epoch|date|day|week|month|year|hour|minute|second|ms|` +
		`temperature|temp|pressure|dose|depth|height|length|width|weight|speed|rpm|angle|frequency|voltage|odometer|mileage)s? `)
	wordBoundary = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\pL)(\d)|[^\pL\d]+`)
)

func wordsOf(name string) string {
	return " " + fold(wordBoundary.ReplaceAllString(name, "$1$3 $2$4")) + " "
}

// edgeColumns is how many columns at each end of a wide table are tested without an ID's name. Each costs a page.
const edgeColumns = 16

// dropNumericIDs leaves out the automatic columns of whole numbers that only identify rows. It samples the first
// rows of the largest file, unless byNameAlone is set.
func (in *Input) dropNumericIDs(ctx context.Context, pool *work.Pool, byNameAlone bool) error {
	usable := in.usable()
	largest := slices.MaxFunc(usable, func(a, b *source) int { return cmp.Compare(a.layout.Rows, b.layout.Rows) })
	var before, total float64
	for _, s := range usable {
		if s == largest {
			before = total
		}
		total += float64(s.layout.Rows)
	}
	features := in.Columns.Features
	reasons := make([]*feature.Ignored, len(features))
	err := largest.read(ctx, func(file *openFile) error {
		return each(ctx, pool, len(features), func(i int) (err error) {
			column := &features[i]
			t := column.ValueType()
			if !column.Automatic || !column.Traits().IsNumber() || t.Kind == scalar.Bool {
				return nil
			}
			words := wordsOf(column.Name)
			named, nearEdge := idName.MatchString(words), len(features) > 1 && min(i, len(features)-1-i) < edgeColumns
			isID := byNameAlone && named
			suspect := serialName.MatchString(words) || weakName.MatchString(words) || nearEdge && t.Kind != scalar.Float
			if !byNameAlone && (named || suspect && !measurementName.MatchString(words)) {
				var sample []float64
				sample, err = sampleWholeNumbers(file, column.Name, named)
				isID = looksLikeID(words, sample, before, total)
			}
			if isID {
				reasons[i] = feature.LikeID(column.Name, "whole numbers that look like an ID", "give it to --id, or name it in --features to use it anyway")
			}
			return inColumn(column.Name, err)
		})
	})
	in.leaveOut(reasons)
	return in.tolerate(largest, err)
}

// sampleWholeNumbers returns a column's first values, sorted and without nulls. It returns none if one has a fraction
// or, unless repeats are allowed, if the first few often repeat.
func sampleWholeNumbers(file *openFile, name string, allowRepeats bool) (sample []float64, err error) {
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
		if values = slices.DeleteFunc(values, dataset.NotFinite); err != nil || repeats || slices.ContainsFunc(values, func(x float64) bool { return x != math.Trunc(x) }) {
			return nil, err
		}
		if sample = append(sample, values...); part.First+int64(part.Rows) >= int64(size) {
			break
		}
	}
	slices.Sort(sample)
	return sample, nil
}

// looksLikeID tests a column by the words of its name and a sorted sample. Of the input's total rows, some come
// before the sample.
func looksLikeID(words string, sample []float64, before, total float64) bool {
	rows, distinct := len(sample), len(slices.Compact(slices.Clone(sample)))
	if idName.MatchString(words) {
		// Past 2⁵³, neighbours round to one value.
		return !feature.SuitsCategory(int64(distinct), int64(rows)) || rows > 0 && sample[rows-1] > 1<<53
	}
	if rows <= feature.FewLevels || 20*(rows-distinct) > rows || sample[0] < 0 {
		return false
	}
	n, repeats, low, high := float64(rows), float64(rows-distinct), sample[0], sample[rows-1]
	if weakName.MatchString(words) {
		// Measurements this dense would repeat by chance, as birthdays do, unless they are swept in equal steps.
		span, step := 2*(sample[3*rows/4]-sample[rows/4]), sample[1]-low
		dense := span <= 8*total && n*n/(2*span) >= 10+10*repeats && (step == 1 || high-low != (n-1)*step)
		// Shorter numbers of one length are often counts.
		oneLength := low >= 1e6 && len(strconv.FormatFloat(low, 'f', 0, 64)) == len(strconv.FormatFloat(high, 'f', 0, 64))
		if dense || oneLength {
			return true
		}
	}
	// Row numbers start at 0 or 1 and have few gaps. If they are shuffled, a sample of them nearly reaches the last row.
	counts := (low <= 1 || low == before || low == before+1) && high-low < 1.25*n
	return serialName.MatchString(words) || repeats == 0 && (counts || 0.99*total <= high && high <= total)
}
