// Command plabatch trains many perceptrons on Parquet, Arrow and CSV data, and audits every result.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/store"
	"plabatch/internal/store/s3"
)

const help = `plabatch trains many perceptrons on Parquet, Arrow and CSV data, and audits every result.

Usage:
  plabatch train INPUT...                       train, audit and write a models file
  plabatch predict MODELS INPUT... --out FILE   label new rows
  plabatch evaluate MODELS INPUT...             score the models on labelled rows
  plabatch suspects MODELS INPUT...             rank the rows whose labels are likely wrong
  plabatch audit MODELS INPUT...                check a models file's claims again
  plabatch show MODELS [MODEL]                  print the models, or one in full
  plabatch report MODELS [INPUT...] --out FILE  write one HTML page
  plabatch export MODELS --out DIR              write ONNX files
  plabatch merge MODELS... --out FILE           join the shards of a run
  plabatch --version

Example:
  plabatch train sales/ --label churned --by store --out models.parquet
  plabatch show models.parquet --verdict non-separable

Each command has its own --help.
`

func init() { store.RegisterS3(s3.Backend{}.Open) }

// console is where a command writes: results to out, and everything else to err.
type console struct{ out, err io.Writer }

type command func(ctx context.Context, c console, args []string) error

var commands = map[string]command{
	"train":    trainCommand,
	"predict":  predictCommand,
	"evaluate": evaluateCommand,
	"audit":    auditCommand,
	"suspects": suspectsCommand,
	"show":     showCommand,
	"report":   reportCommand,
	"export":   exportCommand,
	"merge":    mergeCommand,
}

// The exit codes.
const (
	exitError       = 1
	exitUsage       = 2
	exitRejected    = 3
	exitSomeFailed  = 4
	exitBusy        = 75
	exitInterrupted = 130
)

// codedError is an error with an exit code of its own.
type codedError struct {
	code int
	error
}

func (e codedError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return codedError{exitUsage, finding.InvalidOptions.Errorf(format, args...)}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	// A reader that goes away must not kill a run that has files to finish, nor hide that it succeeded.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(run(ctx, console{os.Stdout, os.Stderr}, os.Args[1:]))
}

func run(ctx context.Context, c console, args []string) int {
	err := dispatch(ctx, c, args)
	code := exitCode(ctx, err)
	switch code {
	case 0:
	case exitInterrupted:
		fmt.Fprintln(c.err, "plabatch: interrupted")
	default:
		fmt.Fprintln(c.err, "plabatch:", printableLines(err.Error()))
	}
	return code
}

func dispatch(ctx context.Context, c console, args []string) error {
	if len(args) == 0 {
		fmt.Fprint(c.err, help)
		return usagef("name a command")
	}
	switch name := args[0]; name {
	case "help", "--help", "-h":
		if len(args) > 1 && commands[args[1]] != nil {
			return commands[args[1]](ctx, c, []string{"--help"})
		}
		_, err := fmt.Fprint(c.out, help)
		return err
	case "version", "--version":
		_, err := fmt.Fprintln(c.out, versionLine())
		return err
	default:
		if do := commands[name]; do != nil {
			return do(ctx, c, args[1:])
		}
		names := slices.Sorted(maps.Keys(commands))
		return usagef("%q is not a command%s; see plabatch --help", name, didYouMean(finding.Nearest(name, names)))
	}
}

func exitCode(ctx context.Context, err error) int {
	var coded codedError
	switch {
	case err == nil || errors.Is(err, pflag.ErrHelp):
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.As(err, &coded):
		return coded.code
	case errors.Is(err, store.ErrBusy):
		return exitBusy
	}
	return exitError
}
