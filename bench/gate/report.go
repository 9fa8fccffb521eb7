package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"golang.org/x/perf/benchunit"
)

type verdict string

const (
	passed  verdict = "ok"
	slower  verdict = "FAIL: slower"
	changed verdict = "FAIL: updates were"
	suspect verdict = "may be slower too"
	added   verdict = "only in the working tree"
	removed verdict = "only in the revision"
)

// finding is the result for one benchmark.
type finding struct {
	name    string
	verdict verdict
	detail  string
	pairs   int
	ratio   float64    // the median over the pairs
	fastest [2]float64 // seconds, by side
}

// report prints the findings, and returns errFailed unless they pass the gate.
func report(w io.Writer, findings []finding) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "benchmark\tbest before\tbest now\tmedian change\tpairs\tverdict")
	compared, failures := 0, 0
	for _, f := range findings {
		if f.pairs == 0 {
			fmt.Fprintf(table, "%s\t\t\t\t\t%s\n", f.name, f.verdict)
			continue
		}
		compared++
		if f.verdict == slower || f.verdict == changed {
			failures++
		}
		fmt.Fprintf(table, "%s\t%ss\t%ss\t%+.1f%%\t%d\t%s %s\n", f.name,
			benchunit.Scale(f.fastest[base], benchunit.Decimal), benchunit.Scale(f.fastest[tree], benchunit.Decimal),
			100*(f.ratio-1), f.pairs, f.verdict, f.detail)
	}
	switch err := table.Flush(); {
	case compared == 0:
		return fmt.Errorf("%w: no benchmark ran on both sides", errFailed)
	case failures > 0:
		return fmt.Errorf("%w on %d of %d benchmarks", errFailed, failures, compared)
	default:
		return err
	}
}
