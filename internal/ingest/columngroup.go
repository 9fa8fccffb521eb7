package ingest

import (
	"math"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/numeric/exact"
)

// columnGroup is some neighbouring dense features that are decoded together: a few scalar columns, or
// one column of any other kind.
type columnGroup struct {
	columns       []feature.Column
	index         int // of the first among the feature columns
	offset, width int // within a row
	levels        *vocabulary
	codes         []uint32 // each position's level of a category, if InferSchema cached them
	unseen        *int64   // counts the values outside levels, unless it is nil
}

// scalarGroup is the group of a numeric column that has a matrix to itself.
func scalarGroup(column *feature.Column) *columnGroup {
	return &columnGroup{columns: []feature.Column{*column}, width: 1}
}

// groupColumns cuts up dense feature columns. Missing flags are in no group, since they are not read.
func groupColumns(features []feature.Column) (groups []columnGroup) {
	offset, afterScalar := 0, false
	for i := range features {
		width, isFlag := features[i].Width(), features[i].Form == feature.MissingFlag
		isScalar := features[i].Length <= 0 && !features[i].HasLevels() && !isFlag
		if last := len(groups) - 1; afterScalar && isScalar && groups[last].width < scalarGroupWidth {
			groups[last].width++
			groups[last].columns = features[groups[last].index : i+1]
		} else if !isFlag {
			groups = append(groups, columnGroup{columns: features[i : i+1], index: i, offset: offset, width: width})
		}
		offset, afterScalar = offset+width, isScalar
	}
	return groups
}

// columnGroups returns the groups of the dense part of the matrix.
func (in *Input) columnGroups() []columnGroup {
	groups := groupColumns(in.Columns.Features[:in.firstSparse()])
	for i := range groups {
		g := &groups[i]
		if cached := in.cachedEntries[g.columns[0].Name]; cached != nil {
			g.codes = cached.codes
		}
		g.levels = in.levels[g.index]
	}
	return groups
}

// divisible reports whether a part of the group may be opened at any row.
func (s *columnGroup) divisible(file *source, reader *columnar.Reader, part int) bool {
	if s.columns[0].KeepsZeros() {
		return s.codes != nil
	}
	for _, column := range s.columns {
		if !reader.Divisible(part, file.column(column.Name), column.Length) {
			return false
		}
	}
	return true
}

// filler decodes one part of a group into a target.
type filler interface {
	// fill decodes the next n rows, whose positions start at the given one.
	fill(position, n int) error
	close()
}

// open returns a filler that starts at the given row of a part.
func (s *columnGroup) open(to *target, file *source, reader *columnar.Reader, part, row int) (filler, error) {
	if to.IsFloat32() {
		return openFiller(cells[float32]{to, s, to.F32[s.offset:]}, file, reader, part, row)
	}
	return openFiller(cells[float64]{to, s, to.F64[s.offset:]}, file, reader, part, row)
}

// cells is a group's share of a target.
type cells[T exact.Float] struct {
	*target
	*columnGroup
	first []T // from the group's first cell onward
}

func (c *cells[T]) of(row uint32) []T { return c.first[int(row)*c.Width:][:c.width] }

// blank marks all of the group as missing in a row.
func (c *cells[T]) blank(row uint32) {
	cells := c.of(row)
	for i := range cells {
		cells[i] = T(math.NaN())
	}
	c.markIncomplete(row)
}

func openFiller[T exact.Float](to cells[T], file *source, reader *columnar.Reader, part, row int) (_ filler, err error) {
	switch column := &to.columns[0]; {
	case column.KeepsZeros():
		f := &entryFiller[T]{cells: to}
		if to.codes == nil {
			f.reader, err = openEntries(column, to.levels, file, reader, part)
		}
		return f, err
	case column.Length > 0:
		vectors, err := openVectorReader[T](file, reader, part, row, column.Name, column.Length)
		return &vectorFiller[T]{to, vectors}, err
	}
	return openScalars(to, file, reader, part, row)
}

// entryFiller writes a category, a bag, a map or a sparse vector with all its zeros.
type entryFiller[T exact.Float] struct {
	cells[T]
	reader entryReader // nil if the group has its codes
}

func (f *entryFiller[T]) close() {
	if f.reader != nil {
		f.reader.close()
	}
}

func (f *entryFiller[T]) fill(position, n int) error {
	if f.reader == nil {
		f.put(position, &entries{rows: n, codes: f.codes[position:][:n]})
		return nil
	}
	for end := position + n; position < end; position += entryRows {
		e, err := f.reader.read(min(entryRows, end-position), f.selected.from(position))
		if err != nil {
			return err
		}
		f.put(position, e)
		if f.unseen != nil {
			*f.unseen += e.countUnseen()
		}
	}
	return nil
}

func (f *entryFiller[T]) put(position int, e *entries) {
	for i := range e.rows {
		row := f.row(position + i)
		if row == noRow {
			continue
		}
		cells := f.of(row)
		clear(cells)
		for j, end := e.bounds(i); j < end; j++ {
			switch code := e.codes[j]; {
			case code == nullCode && e.starts == nil:
				f.blank(row)
			case int(code) >= len(cells):
			case e.values == nil:
				cells[code] = 1
			default:
				cells[code] = T(e.values[j]) + 0 // a sparse row has no negative zero either
			}
		}
	}
}
