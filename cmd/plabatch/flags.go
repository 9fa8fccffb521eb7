package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/pflag"

	"plabatch/internal/ingest/csvfile"
	"plabatch/internal/store"
)

// many is the most arguments of a command that takes any number.
const many = math.MaxInt

// flagSet is a command's flags, with the text that --help prints around them.
type flagSet struct {
	*pflag.FlagSet
	synopsis, about, examples string
	// sections groups the flags for --help. Without any they are in one list.
	sections []section
}

// section is a heading of --help, and the names of the flags under it.
type section struct{ heading, names string }

func newFlags(synopsis, about, examples string) flagSet {
	set := pflag.NewFlagSet(synopsis, pflag.ContinueOnError)
	set.SortFlags = false
	set.SetOutput(io.Discard)
	return flagSet{FlagSet: set, synopsis: synopsis, about: about, examples: examples}
}

// parse returns the arguments that are not flags, of which there must be least to most.
func (f flagSet) parse(c console, args []string, least, most int) ([]string, error) {
	err := f.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprintf(c.out, "Usage: plabatch %s\n\n%s\n\n%sExamples:\n%s\n", f.synopsis, f.about, f.usages(), f.examples)
		return nil, err
	case err != nil:
		return nil, usagef("%w; see --help", err)
	case f.NArg() < least || f.NArg() > most:
		return nil, usagef("usage: plabatch %s; see --help", f.synopsis)
	}
	return f.Args(), nil
}

func (f flagSet) usages() (text string) {
	list := func(heading string, set *pflag.FlagSet) {
		const optional = "[=true|false]" // which pflag puts after every switch
		text += heading + ":\n" + strings.ReplaceAll(set.FlagUsagesWrapped(100), optional, strings.Repeat(" ", len(optional))) + "\n"
	}
	if f.sections == nil {
		list("Flags", f.FlagSet)
	}
	for _, s := range f.sections {
		some := newFlags("", "", "")
		for name := range strings.FieldsSeq(s.names) {
			some.AddFlag(f.Lookup(name))
		}
		list(s.heading, some.FlagSet)
	}
	return text
}

// choice defines a flag that takes one of a few names. Its default is the present value.
func (f flagSet) choice(value *string, name, usage string) { f.StringVar(value, name, *value, usage) }

// encodingValue is the name that --encoding gives.
type encodingValue string

func (e *encodingValue) String() string { return string(*e) }
func (*encodingValue) Type() string     { return "string" }

func (e *encodingValue) Set(name string) error {
	*e = encodingValue(name)
	_, err := csvfile.Decoder(name)
	return err
}

// encodingFlag defines the flag of a command that reads rows. The caller sets the inputs' paths.
func (f flagSet) encodingFlag(inputs *store.Inputs) {
	f.Var((*encodingValue)(&inputs.Encoding), "encoding", "the IANA `NAME` of CSV input's encoding, such as windows-1252 (default UTF-8)")
}
