// Package csvfile reads CSV and TSV files, and gives them the columnar package's interface.
//
// A file is cut into chunks of whole records, which are parsed in parallel into a temporary file. Each
// column of a chunk takes the narrowest type that fits it. Once a column's type has been settled over all
// chunks and files, the few chunks that took a type which cannot become that one are parsed again.
package csvfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
)

// The limits.
const (
	MaxRecordBytes = 64 << 20
	MaxColumns     = 1 << 17
)

// ScratchError is a failure to write the temporary file, which says nothing about the input.
type ScratchError struct{ error }

func (e ScratchError) Unwrap() error { return e.error }

// Hint is what is known of a column before its cells are read.
type Hint struct {
	Type   scalar.Type // in the models, or in files that state their types; of kind Other if there is none
	Values []string    // in the models
	Format string      // as Learnt gave it in training
	// Verbatim makes the column text if a number would not keep some cell as it is written.
	Verbatim bool
	// Label makes it text if two fractions, such as 1.1 and 1.10, would become one number.
	Label bool
}

// Options holds what is known of some files before they are read.
type Options struct {
	Hint func(name string) Hint
	// Trained is set if the hints come from models, and Separator if those were trained on CSV files that share one.
	Trained       bool
	Separator     string
	SkipEmptyRows bool
}

// Converter parses files into one temporary file, which the garbage collector closes with the last of
// their layouts. It may be used concurrently.
type Converter struct {
	pool    *work.Pool
	options Options
	scratch func() (*os.File, error)
	size    atomic.Int64
}

// NewConverter returns a converter for the files of one run.
func NewConverter(pool *work.Pool, options Options) *Converter {
	return &Converter{pool: pool, options: options, scratch: sync.OnceValues(arena.ScratchFile)}
}

// Table is a file that has been parsed once.
type Table struct {
	converter *Converter
	scratch   *os.File
	name      string // for messages about other files
	separator byte
	columns   []column
	locale    []formatSet // of this file, and of all that have its separator
	parts     []part      // one for each chunk, until Layout drops those without rows

	formats []format          // of each column, once settled
	shown   []shownColumn     // for each field
	learnt  map[string]string // the names of the formats that have rivals, by column
}

type shownColumn struct {
	index     int
	isFloat32 bool
}

type part struct {
	rows      int
	segments  []segment
	emptyRows []int
}

// eachChunk splits the chunks that are wanted into columns, and calls do for them in parallel. The error
// is that of the first chunk that has one.
func (t *Table) eachChunk(ctx context.Context, s *splitter, wanted func(ordinal int) bool, do func(*encoder, chunk) error) error {
	var (
		mu     sync.Mutex
		failed int
		first  error
	)
	// next notes how a worker's last chunk went, and gives it another.
	next := func(last chunk, err error) (c chunk, more bool) {
		mu.Lock()
		defer mu.Unlock()
		c = last
		if err == nil && first == nil {
			c, err = s.next(last.text)
		}
		if err != nil && (first == nil || c.ordinal < failed) {
			failed, first = c.ordinal, err
		}
		return c, first == nil && len(c.text) > 0
	}
	err := t.converter.pool.Each(ctx, t.converter.pool.Workers(), func(ctx context.Context, _ int) error {
		e := encoders.Get().(*encoder)
		defer encoders.Put(e)
		c, more := next(chunk{text: e.memory}, nil)
		for more && ctx.Err() == nil {
			var err error
			if wanted(c.ordinal) {
				if err = e.split(s.header, c, t.converter.options.SkipEmptyRows); err == nil {
					err = do(e, c)
				}
			}
			c, more = next(c, err)
		}
		e.memory = c.text
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	return first
}

// write appends what an encoder has made to the temporary file, and returns where it starts.
func (t *Table) write(e *encoder) (int64, error) {
	offset := t.converter.size.Add(int64(len(e.out))) - int64(len(e.out))
	if _, err := t.scratch.WriteAt(e.out, offset); err != nil {
		return 0, ScratchError{arena.ScratchError(err)}
	}
	return offset, nil
}

// Parse reads a whole file.
func (c *Converter) Parse(ctx context.Context, name string, from columnar.Storage) (*Table, error) {
	s, err := newSplitter(from, c.options)
	if err != nil {
		return nil, err
	}
	defer s.close()
	t := &Table{converter: c, name: name, separator: s.separator}
	if t.scratch, err = c.scratch(); err != nil {
		return nil, ScratchError{err}
	}
	var (
		mu     sync.Mutex
		rows   int
		totals totalsRow
		found  = slices.Repeat([]evidence{{fits: allFormats, blank: true}}, len(s.names))
		hints  = make([]Hint, len(s.names))
	)
	for i, name := range s.names {
		if hints[i] = c.options.Hint(name); hints[i].Verbatim || hints[i].Label {
			found[i].variants = variants{}
		}
	}
	err = t.eachChunk(ctx, s, func(int) bool { return true }, func(e *encoder, at chunk) error {
		p := part{len(e.lines), make([]segment, len(e.columns)), e.emptyRows}
		for i := range e.columns {
			cells := &e.columns[i]
			more := evidence{fits: 1 << text}
			if hints[i].Type.Kind == scalar.Text && !hints[i].Verbatim && !cells.isBlank() {
				p.segments[i] = e.writeText(cells)
			} else {
				p.segments[i], more = e.infer(cells)
				more.rewritten = hints[i].Verbatim && more.fits.best().isNumber() && !cells.survive()
			}
			mu.Lock()
			found[i].add(&more)
			if f := more.fits.best(); found[i].variants != nil && f.isNumber() && f != integer {
				for _, at := range cells.spans {
					found[i].variants.add(strings.Replace(strings.TrimPrefix(at.in(cells.text), "+"), ",", ".", 1))
				}
			}
			mu.Unlock()
		}
		offset, err := t.write(e)
		for i := range p.segments {
			p.segments[i].offset += offset
		}
		mu.Lock()
		defer mu.Unlock()
		totals.look(e)
		t.parts = append(t.parts, make([]part, max(0, at.ordinal+1-len(t.parts)))...)
		t.parts[at.ordinal], rows = p, rows+p.rows
		if rows > columnar.MaxRows {
			return fmt.Errorf("it has more rows than the limit of %d", columnar.MaxRows)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// A file of one column shows no separator.
	sameSeparator := c.options.Separator == string(t.separator) || len(s.names) == 1
	for i, name := range s.names {
		t.columns = append(t.columns, newColumn(name, &found[i], hints[i], sameSeparator))
	}
	if c.options.Trained { // stray text is an error where a column is used, and few rows cannot show more
		found = nil
	}
	return t, cmp.Or(totals.check(hints[0].Values), checkStrayLine(found))
}

// indexName matches what pandas and readr call an index without a name, when they read it.
var indexName = regexp.MustCompile(`^(Unnamed: 0(\.\d+)*|\.\.\.1)$`)

// Layout settles the types, and returns the table as a file. It reads from again if it must.
func (t *Table) Layout(ctx context.Context, from columnar.Storage) (*columnar.File, error) {
	var fields []columnar.Field
	leading := true
	t.learnt = map[string]string{}
	for i := range t.columns {
		c := &t.columns[i]
		f, doubt := c.sortValues(t.locale, t.separator)
		var number func(string) string
		if c.asText && f.isNumber() {
			number, f = f.reformat, text
		}
		t.formats, leading = append(t.formats, f), leading && c.name == ""
		field := columnar.Field{
			Name: c.name, Arrow: formats[f].Arrow(), Shape: columnar.Scalar, Type: formats[f].Type,
			Index: leading || indexName.MatchString(c.name), Inferred: true, Doubt: doubt.why, MeantNumeric: doubt.numbers, Number: number,
		}
		// A float32 is written with the fewest digits that give it back as one.
		isFloat32 := c.Type == float32Type && field.Type == floatType
		if isFloat32 {
			field.Type, field.Arrow = c.Type, c.Type.Arrow()
		}
		if r := rivalries[f]; r.name != "" && (c.fits&r.rival == 0 || c.points || c.commas || f > decimalComma) {
			t.learnt[c.name] = r.name
		}
		if c.name == "" {
			field.Name = fmt.Sprint("Unnamed: ", i)
			if !leading {
				field.Doubt = "the header gives it no name"
			}
		}
		if c.name != "" || f != null {
			fields, t.shown = append(fields, field), append(t.shown, shownColumn{i, isFloat32})
		}
	}
	if err := t.reparse(ctx, from); err != nil {
		return nil, err
	}
	t.columns, t.parts = nil, slices.DeleteFunc(t.parts, func(p part) bool { return p.rows == 0 })
	rows := make([]int, len(t.parts))
	for i, p := range t.parts {
		rows[i] = p.rows
	}
	return columnar.NewFile(fields, rows, t.open)
}

// EmptyRows lists the rows in which every cell is empty.
func (t *Table) EmptyRows() (rows []int) {
	first := 0
	for _, p := range t.parts {
		for _, row := range p.emptyRows {
			rows = append(rows, first+row)
		}
		first += p.rows
	}
	return rows
}

// Learnt returns how Layout read the file, for the wanted columns.
func (t *Table) Learnt(wanted func(name string) bool) *feature.CSV {
	formats := maps.Clone(t.learnt)
	maps.DeleteFunc(formats, func(name, _ string) bool { return !wanted(name) })
	return &feature.CSV{Separator: string(t.separator), Formats: formats}
}

// reparse replaces the segments that cannot give their column's settled format.
func (t *Table) reparse(ctx context.Context, from columnar.Storage) error {
	stale := make([][]int, len(t.parts))
	for ordinal, p := range t.parts {
		for i, s := range p.segments {
			if !s.serves(t.formats[i]) {
				stale[ordinal] = append(stale[ordinal], i)
			}
		}
	}
	if !slices.ContainsFunc(stale, func(columns []int) bool { return columns != nil }) {
		return nil
	}
	s, err := newSplitter(from, t.converter.options)
	if err != nil {
		return err
	}
	defer s.close()
	errChanged := errors.New("it changed during the run")
	return t.eachChunk(ctx, s, func(ordinal int) bool { return ordinal < len(stale) && stale[ordinal] != nil }, func(e *encoder, at chunk) error {
		p := t.parts[at.ordinal]
		fits := len(e.lines) == p.rows && len(e.columns) == len(p.segments)
		for _, i := range stale[at.ordinal] {
			if fits {
				p.segments[i], fits = e.encode(&e.columns[i], t.formats[i])
			}
		}
		if !fits {
			return errChanged
		}
		offset, err := t.write(e)
		for _, i := range stale[at.ordinal] {
			p.segments[i].offset += offset
		}
		return err
	})
}
