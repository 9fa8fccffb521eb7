// Package csvfile reads CSV and TSV files, and gives them the columnar package's interface.
//
// A file is cut into chunks of whole records, which are parsed in parallel into a temporary file. Each
// column of a chunk takes the narrowest type that fits it. Once a column's type has been inferred over all
// chunks and files, the few chunks whose type cannot be converted to it are parsed again.
package csvfile

import (
	"cmp"
	"context"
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
	"plabatch/internal/store"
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
	Type         scalar.Type // in the models, or in files that state their types; of kind Other if there is none
	Values       []string    // in the models
	Format, Unit string      // as Learnt returned them in training
	// Verbatim makes the column text if some cell would not round-trip as a number.
	Verbatim bool
	// Label makes it text if two fractions, such as 1.1 and 1.10, would become one number.
	Label bool
	// List says that the cells are lists of Type.
	List bool
}

// Options holds what is known of some files before they are read.
type Options struct {
	Hint func(name string) Hint
	// Trained is set if the hints come from models, and Separator if those were trained on CSV files that share one.
	Trained       bool
	Separator     string
	SkipEmptyRows bool
	Null          []string // more words for a missing number, date or boolean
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
	encoding  string
	separator byte
	hints     []Hint // of each column
	columns   []column
	locale    []formatSet // of this file, and of all that have its separator
	parts     []part      // one for each chunk, until Layout drops those without rows

	formats []format          // of each column, set by Layout
	sources []fieldSource     // for each field
	learnt  map[string]string // the name of each column's convention
	units   map[string]string // the currency or percent sign of each that has one
}

type fieldSource struct {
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
	// next records the result of a worker's last chunk, and returns another.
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
		c, more := next(chunk{text: e.buffer}, nil)
		for more && ctx.Err() == nil {
			var err error
			if wanted(c.ordinal) {
				if err = e.split(s.header, c, &t.converter.options, t.hints); err == nil {
					err = do(e, c)
				}
			}
			c, more = next(c, err)
		}
		e.buffer = c.text
		return context.Cause(ctx)
	})
	return cmp.Or(err, first)
}

// write appends an encoder's output to the temporary file, and returns its offset.
func (t *Table) write(e *encoder) (int64, error) {
	offset := t.converter.size.Add(int64(len(e.out))) - int64(len(e.out))
	if _, err := t.scratch.WriteAt(e.out, offset); err != nil {
		return 0, ScratchError{arena.ScratchError(err)}
	}
	return offset, nil
}

// Parse reads a whole file. Its encoding is an IANA name, or empty for UTF-8.
func (c *Converter) Parse(ctx context.Context, name, encoding string, from columnar.Storage) (*Table, error) {
	s, err := newSplitter(from, encoding, c.options)
	if err != nil {
		return nil, err
	}
	defer s.close()
	t := &Table{converter: c, name: name, encoding: encoding, separator: s.separator}
	if t.scratch, err = c.scratch(); err != nil {
		return nil, ScratchError{err}
	}
	var (
		mu     sync.Mutex
		rows   int
		totals totalsRow
		found  = slices.Repeat([]evidence{{fits: allFormats, notation: notation{blank: true}}}, len(s.names))
		hints  = make([]Hint, len(s.names))
	)
	for i, name := range s.names {
		if hints[i] = c.options.Hint(name); hints[i].Verbatim || hints[i].Label {
			found[i].variants = variants{}
		}
	}
	t.hints = hints
	err = t.eachChunk(ctx, s, func(int) bool { return true }, func(e *encoder, at chunk) error {
		p := part{len(e.lines), make([]segment, len(e.columns)), e.emptyRows}
		for i := range e.columns {
			cells := &e.columns[i]
			more := evidence{fits: 1 << text}
			if hints[i].Type.Kind == scalar.Text && !hints[i].Verbatim && !cells.isBlank() {
				p.segments[i] = e.writeText(cells)
			} else {
				p.segments[i], more = e.infer(cells)
				more.rewritten = hints[i].Verbatim && more.fits.best().isNumber() && !cells.roundTrip()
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
		totals.observe(e)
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
	if c.options.Trained { // stray text fails later if its column is used, and a few rows are too little evidence
		found = nil
	}
	return t, cmp.Or(totals.check(hints[0].Values), checkStrayLine(found))
}

// indexName matches what pandas and readr call an index without a name, when they read it.
var indexName = regexp.MustCompile(`^(Unnamed: 0(\.\d+)*|\.\.\.1)$`)

// Layout infers the final types, and returns the table as a file. It may read from again.
func (t *Table) Layout(ctx context.Context, from columnar.Storage) (*columnar.File, error) {
	var fields []columnar.Field
	leading := true
	t.learnt, t.units = map[string]string{}, map[string]string{}
	for i := range t.columns {
		c := &t.columns[i]
		f, doubt := c.inferFormat(t.locale, t.separator)
		var number func(string) string
		if c.asText && f.isNumber() {
			number, f = f.reformat, text
		}
		t.formats, leading = append(t.formats, f), leading && c.name == ""
		field := columnar.Field{
			Name: c.name, Arrow: formats[f].Arrow(), Shape: columnar.Scalar, Type: formats[f].Type,
			Index: leading || indexName.MatchString(c.name), Inferred: true, Doubt: doubt.why, MeantNumeric: doubt.numbers, Number: number,
		}
		if c.isList && f == text {
			field.Shape, field.Type, field.IsMissing = columnar.List, c.element, (&cells{null: t.converter.options.Null}).isMissing
		}
		if c.unit.sign != 0 && f.isNumber() {
			t.units[c.name] = string(c.unit.sign)
		}
		// A float32 is written with the fewest digits that round-trip as a float32.
		isFloat32 := c.Type == float32Type && field.Type == floatType
		if isFloat32 {
			field.Type, field.Arrow = c.Type, c.Type.Arrow()
		}
		if r := conventions[f]; r.name != "" && (c.fits&r.conflicts == 0 || c.points || c.commas || f > decimalComma) {
			t.learnt[c.name] = r.name
		}
		if c.name == "" {
			field.Name = fmt.Sprint("Unnamed: ", i)
			if !leading {
				field.Doubt = "the header gives it no name"
			}
		}
		if c.name != "" || f != null {
			fields, t.sources = append(fields, field), append(t.sources, fieldSource{i, isFloat32})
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
	only := func(byName map[string]string) map[string]string {
		byName = maps.Clone(byName)
		maps.DeleteFunc(byName, func(name, _ string) bool { return !wanted(name) })
		return byName
	}
	return &feature.CSV{Separator: string(t.separator), Formats: only(t.learnt), Units: only(t.units)}
}

// reparse replaces the segments that cannot be converted to their column's final format.
func (t *Table) reparse(ctx context.Context, from columnar.Storage) error {
	stale := map[int][]int{} // the columns of each chunk
	for ordinal, p := range t.parts {
		for i, s := range p.segments {
			if !s.convertsTo(t.formats[i]) {
				stale[ordinal] = append(stale[ordinal], i)
			}
		}
	}
	if len(stale) == 0 {
		return nil
	}
	s, err := newSplitter(from, t.encoding, t.converter.options)
	if err != nil {
		return err
	}
	defer s.close()
	return t.eachChunk(ctx, s, func(ordinal int) bool { return stale[ordinal] != nil }, func(e *encoder, at chunk) error {
		p := t.parts[at.ordinal]
		if len(e.lines) != p.rows || len(e.columns) != len(p.segments) {
			return store.ErrChanged
		}
		for _, i := range stale[at.ordinal] {
			if f := t.formats[i]; f == text {
				p.segments[i] = e.writeText(&e.columns[i])
			} else if e.parse(&e.columns[i], f).line == 0 {
				p.segments[i] = e.writeValues(f)
			} else {
				return store.ErrChanged
			}
		}
		offset, err := t.write(e)
		for _, i := range stale[at.ordinal] {
			p.segments[i].offset += offset
		}
		return err
	})
}
