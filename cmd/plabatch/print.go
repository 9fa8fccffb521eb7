package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"plabatch/internal/diagnose/finding"
)

// shownFindings is how many models of each kind the summary names.
const shownFindings = 5

func printRow(to io.Writer, heading, format string, args ...any) {
	fmt.Fprintf(to, "%-9s %s\n", heading, printable(fmt.Sprintf(format, args...)))
}

func printAttention(to io.Writer, concerns finding.List, most int) {
	if concerns.Count > 0 {
		printRow(to, "attention", "%s", count(concerns.Count, "finding"))
		printFindings(to, concerns, most)
	}
}

func printFindings(to io.Writer, findings finding.List, most int) {
	shown := findings.First[:min(most, len(findings.First))]
	for _, f := range shown {
		fmt.Fprintf(to, "  %s\n", printable(strings.TrimPrefix(shortened(f.Model)+": "+f.Reason, ": ")))
	}
	if more := findings.Count - int64(len(shown)); more > 0 {
		fmt.Fprintf(to, "  and %s more\n", humanize.Comma(more))
	}
}

func findingsError(code int, cause string, findings finding.List) error {
	var text strings.Builder
	printFindings(&text, findings, 20)
	kind := map[int]finding.Code{exitRejected: finding.Rejected, exitSomeFailed: finding.FailedModel}[code]
	return codedError{code, kind.Errorf("%s\n%s", cause, strings.TrimSuffix(text.String(), "\n"))}
}

// printColumns prints rows of cells in aligned columns. The caller's buffer keeps any error.
func printColumns(out io.Writer, indent string, rows [][]string) {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = shortened(printable(cell)) // every row is padded to the longest
		}
		fmt.Fprintln(aligned, indent+strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}
