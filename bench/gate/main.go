// Command gate benchmarks the working tree against a git revision, and fails if it is slower or
// makes a different number of updates.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/perf/benchfmt"
)

const usage = `usage: go run ./bench/gate [flags] REVISION

Runs the benchmarks of ./bench on one core, in turn for REVISION and for the working tree. Those
that look slower are run again alone, and only the new runs can fail the gate. A change in the
updates metric always fails it.

Standard output is in Go's benchmark format, for benchstat -col revision. The verdicts go to
standard error. The exit status is 1 if the gate fails, and 2 if it could not run.

`

var errFailed = errors.New("the gate failed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "gate:", err)
	if errors.Is(err, errFailed) {
		os.Exit(1)
	}
	os.Exit(2)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var g gate
	flags := pflag.NewFlagSet("gate", pflag.ContinueOnError)
	flags.StringVar(&g.pattern, "bench", ".", "the benchmarks to run, as for go test")
	flags.IntVar(&g.rounds, "rounds", 8, "pairs of runs of every benchmark")
	flags.IntVar(&g.retrials, "retrials", 40, "further pairs of runs of each that looks slower")
	percent := flags.Float64("threshold", 12, "the slowdown that fails, in per cent")
	benchtime := flags.String("benchtime", "20ms", "the length of each run, as for go test")
	flags.Usage = func() { fmt.Fprint(stderr, usage, flags.FlagUsages()) }
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() != 1 {
		flags.Usage()
		return errors.New("name one revision")
	}
	if g.threshold = *percent / 100; g.rounds < 1 || g.retrials < minRetrials || !(g.threshold >= 0) {
		return fmt.Errorf("--rounds must be at least 1, --retrials at least %d, and --threshold at least 0", minRetrials)
	}

	scratch, err := os.MkdirTemp("", "plabatch-gate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	suites, err := buildSuites(ctx, flags.Arg(0), scratch)
	if err != nil {
		return err
	}
	out := benchfmt.NewWriter(stdout)
	g.measure = func(s side, pattern string) ([]measurement, error) {
		return suites[s].run(ctx, pattern, *benchtime, out)
	}
	findings, err := g.compare()
	if err != nil {
		return err
	}
	return report(stderr, findings)
}
