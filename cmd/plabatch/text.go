package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
)

// printable escapes whatever a terminal would act on, so that users' text stays text.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// printableLines is printable for text whose line breaks are our own.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// count returns a number with its noun, as in "1 row" and "2,000 rows".
func count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

func percent(share float64) string { return metrics.Percent(share) }

func shortened(text string) string { return finding.Shortened(text) }

// didYouMean returns a clause that offers the names, or nothing.
func didYouMean(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (did you mean " + english.WordSeries(names, "or") + "?)"
}

// weighed formats a count of rows, which --weight can make fractional.
func weighed(rows float64) string {
	if rows != math.Trunc(rows) && rows < 1000 {
		return strconv.FormatFloat(rows, 'g', 4, 64)
	}
	return humanize.Commaf(math.Round(rows))
}

// listed joins the first few of some names.
func listed(names []string, most int) string {
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Round(time.Millisecond).Milliseconds(), "ms")
	}
	return d.Round(10 * time.Millisecond).String()
}
