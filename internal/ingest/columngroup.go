package ingest

import (
	"fmt"
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/ingest/columnar"
)

// columnGroup is some neighbouring features that are decoded together: a few scalar columns, a vector
// or a categorical column.
type columnGroup struct {
	columns       []dataset.Column
	offset, width int // within a row
	levels        *vocabulary
	codes         []uint32 // each position's level, if the survey read them
	unseen        *int64   // counts the values outside levels, unless it is nil
}

// scalarGroup is the group of a numeric column that has a matrix to itself.
func scalarGroup(column *dataset.Column) *columnGroup {
	return &columnGroup{columns: []dataset.Column{*column}, width: 1}
}

// columnGroups cuts up the features. The counts of unseen values, one for each column, may be nil.
func (in *Input) columnGroups(unseen []int64) (groups []columnGroup) {
	features, offset, afterScalar := in.Columns.Features, 0, false
	for i := range features {
		width, isScalar := features[i].Width(), features[i].Length <= 0 && !features[i].Categorical
		if last := len(groups) - 1; afterScalar && isScalar && groups[last].width < scalarGroupWidth {
			groups[last].width++
			groups[last].columns = features[i+1-groups[last].width : i+1]
		} else {
			g := columnGroup{columns: features[i : i+1], offset: offset, width: width, levels: in.levels[i]}
			if in.categories != nil {
				g.codes = in.categories[i]
			}
			if unseen != nil {
				g.unseen = &unseen[i]
			}
			groups = append(groups, g)
		}
		offset, afterScalar = offset+width, isScalar
	}
	return groups
}

// divisible reports whether a part of the group may be opened at any row.
func (s *columnGroup) divisible(file *source, reader *columnar.Reader, part int) bool {
	if s.levels != nil {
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
	case to.levels != nil:
		f := &oneHotFiller[T]{cells: to}
		if to.codes == nil {
			f.encoder, err = to.levels.encoder(file, reader, part)
		}
		return f, err
	case column.Length > 0:
		at := file.layout.Parts[part]
		f := &vectorFiller[T]{cells: to, next: at.First + int64(row), end: at.First + int64(at.Rows)}
		if field := file.column(column.Name); !allNull(file.field(field)) {
			f.vectors, err = columnar.OpenVectors[T](reader, part, field, row, column.Length)
		}
		return f, inColumn(column.Name, err)
	}
	return openScalars(to, file, reader, part, row)
}

type vectorFiller[T exact.Float] struct {
	cells[T]
	vectors   columnar.Vectors[T] // nil if the column has no type, and so only nulls
	next, end int64               // rows of the file
}

func (f *vectorFiller[T]) close() {
	if f.vectors != nil {
		f.vectors.Close()
	}
}

func (f *vectorFiller[T]) fill(position, n int) error {
	null := &columnar.Vector[T]{Null: true}
	for i := range n {
		v, err := null, error(nil)
		if f.vectors != nil {
			v, err = f.vectors.Next()
		}
		switch {
		case err != nil:
		case v == nil:
			err = columnar.ErrShort
		case f.row(position+i) == noRow:
		case !v.Null && len(v.Values) != f.width:
			err = fmt.Errorf("the vector has length %d, and the others %d; a list that is no vector can be left out with --exclude", len(v.Values), f.width)
		default:
			err = f.put(f.row(position+i), v)
		}
		if err != nil {
			return inCell(f.next, f.columns[0].Name, err)
		}
		f.next++
	}
	if f.next < f.end || f.vectors == nil {
		return nil
	}
	v, err := f.vectors.Next()
	if v != nil && err == nil {
		err = columnar.ErrLong
	}
	return inColumn(f.columns[0].Name, err)
}

func (f *vectorFiller[T]) put(row uint32, v *columnar.Vector[T]) error {
	if v.Null {
		f.blank(row)
		return nil
	}
	cells := f.of(row)
	if copy(cells, v.Values); !v.Finite && !columnar.Finite(cells) {
		for i, x := range cells {
			if missing(x) {
				cells[i] = T(math.NaN())
				f.markIncomplete(row)
			}
		}
	}
	if len(v.Rests) == 0 {
		return nil
	}
	return f.setRests(row, f.offset, v.Rests)
}

type oneHotFiller[T exact.Float] struct {
	cells[T]
	encoder *encoder // nil if the group has its codes
	block   [512]uint32
}

func (f *oneHotFiller[T]) close() {
	if f.encoder != nil {
		f.encoder.close()
	}
}

func (f *oneHotFiller[T]) fill(position, n int) error {
	for end := position + n; position < end; position += len(f.block) {
		codes := f.block[:min(len(f.block), end-position)]
		if f.encoder == nil {
			copy(codes, f.codes[position:])
		} else if err := f.encoder.read(codes, f.selected.from(position)); err != nil {
			return err
		}
		for i, code := range codes {
			switch row := f.row(position + i); {
			case row == noRow:
			case code == nullCode:
				f.blank(row)
			default:
				cells := f.of(row)
				if clear(cells); code != unseenCode {
					cells[code] = 1
				} else if f.unseen != nil {
					*f.unseen++
				}
			}
		}
	}
	return nil
}
