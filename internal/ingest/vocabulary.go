package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/work"
)

// Codes that stand for no value of a vocabulary.
const (
	nullCode   = math.MaxUint32 - iota // as a uint16, dataset.NoClass
	unseenCode                         // a value outside a closed vocabulary
	unknown                            // not yet looked up
)

// purpose is what a vocabulary holds.
type purpose uint8

const (
	classes purpose = iota // NaN is null, and an unseen value is an error
	levels                 // NaN is null
	keys                   // null is a value
)

// vocabulary numbers the distinct values of a column.
type vocabulary struct {
	column  *dataset.Column
	as      scalar.Type
	purpose purpose
	closed  bool // it no longer changes, and needs no lock

	mu     sync.Mutex
	values textSet
	null   uint32
}

// newVocabulary needs a column whose type is valid.
func newVocabulary(column *dataset.Column, p purpose) *vocabulary {
	as, _ := scalar.Parse(column.Type)
	return &vocabulary{column: column, as: as, purpose: p, values: newTextSet(), null: nullCode}
}

// closedVocabulary holds the column's Values.
func closedVocabulary(column *dataset.Column, p purpose) *vocabulary {
	v := newVocabulary(column, p)
	for _, text := range column.Values {
		v.values.add([]byte(text))
	}
	v.closed = true
	return v
}

func (in *Input) closeVocabularies() {
	c := &in.Columns
	in.classes, in.levels = make([]*vocabulary, len(c.Labels)), make([]*vocabulary, len(c.Features))
	for i := range c.Labels {
		in.classes[i] = closedVocabulary(&c.Labels[i], classes)
	}
	for i := range c.Features {
		if c.Features[i].Categorical {
			in.levels[i] = closedVocabulary(&c.Features[i], levels)
		}
	}
}

// lock returns the function that unlocks.
func (v *vocabulary) lock() func() {
	if v.closed {
		return func() {}
	}
	v.mu.Lock()
	return v.mu.Unlock
}

func (v *vocabulary) codeOfNull() uint32 {
	if v.purpose == keys && v.null == nullCode {
		v.null = v.values.addBlank()
	}
	return v.null
}

// code returns the number of a canonical text that was met in the given row.
func (v *vocabulary) code(text []byte, row int64) (uint32, error) {
	if code, ok := v.values.find(text); ok {
		return code, nil
	}
	name := v.column.Name
	switch {
	case v.purpose != keys && v.as.Numeric() && string(text) == "NaN":
		return nullCode, nil
	case v.closed && v.purpose == classes:
		return 0, &UnseenClass{name, string(text), row}
	case v.closed:
		return unseenCode, nil
	case !utf8.Valid(text):
		return 0, fmt.Errorf("row %d, column %q: the text is not valid UTF-8", row, name)
	case v.purpose == classes && v.values.len() == MaxClasses:
		return 0, fmt.Errorf("the label %q has more than the limit of %d classes: %s", name, MaxClasses, notClasses)
	case v.purpose == levels && v.values.len() == MaxFeatures:
		return 0, fmt.Errorf("the categorical column %q has more values than the limit of %d features", name, MaxFeatures)
	}
	return v.values.add(text), nil
}

// texts returns the values of a vocabulary that has no null, by code.
func (v *vocabulary) texts() []string {
	texts := make([]string, v.values.len())
	for code := range texts {
		texts[code] = string(v.values.At(int64(code)))
	}
	return texts
}

// settle sorts the values into the column, and returns the new code of each old one.
func (v *vocabulary) settle() []uint32 {
	v.column.Values = v.texts()
	slices.SortFunc(v.column.Values, func(a, b string) int { return v.column.Compare(dataset.Value{Text: a}, dataset.Value{Text: b}) })
	recoded := make([]uint32, v.values.len())
	for i, text := range v.column.Values {
		code, _ := v.values.find([]byte(text))
		recoded[code] = uint32(i)
	}
	return recoded
}

// coder reads a column of one part of a file as codes.
type coder struct {
	*vocabulary
	cursor   columnar.Cursor // nil for a partition
	constant dataset.Value
	stored   scalar.Type
	row      int64 // the next, in the file

	text       []byte
	dictionary *scalar.Values
	entries    []uint32 // the code of each entry of the dictionary
	recent     *recentValues
}

// recentValues spares short values from being spelt out again.
type recentValues [256]struct {
	bits  uint64
	code  uint32
	valid bool
}

func (v *vocabulary) coder(s *source, reader *columnar.Reader, part int) (c *coder, err error) {
	column := s.column(v.column.Name)
	c = &coder{vocabulary: v, stored: s.field(column).Type, row: s.layout.Parts[part].First}
	var isPartition bool
	if c.constant, isPartition = s.partition(column); !isPartition {
		c.cursor, err = reader.Cursor(part, column, 0)
	} else if text, ok := v.as.Canonical(c.constant.Text); ok {
		c.constant.Text = text
	}
	return c, inColumn(v.column.Name, err)
}

func (c *coder) close() {
	if c.cursor != nil {
		c.cursor.Close()
	}
}

// read fills to with the codes of the next rows.
func (c *coder) read(to []uint32) error {
	if c.cursor == nil {
		return c.repeat(to)
	}
	for len(to) > 0 {
		block, err := c.cursor.Next(min(len(to), columnar.BlockSlots))
		if err == nil && block.Slots == 0 {
			err = columnar.ErrShort
		}
		if err != nil {
			return inColumn(c.column.Name, err)
		}
		if err := c.encode(block, to[:block.Slots]); err != nil {
			return err
		}
		to, c.row = to[block.Slots:], c.row+int64(block.Slots)
	}
	return nil
}

func (c *coder) repeat(to []uint32) (err error) {
	defer c.lock()()
	var code uint32
	if c.constant.Null {
		code = c.codeOfNull()
	} else {
		code, err = c.code([]byte(c.constant.Text), c.row)
	}
	for i := range to {
		to[i] = code
	}
	return err
}

func (c *coder) encode(block *columnar.Block, to []uint32) (err error) {
	if block.Dictionary != nil && block.Dictionary != c.dictionary {
		// Entries are looked up as they are met, since one that no row uses is not a value.
		c.dictionary, c.entries = block.Dictionary, slices.Repeat([]uint32{unknown}, block.Dictionary.Len())
	}
	done := 0
	if block.Dictionary != nil && block.States == nil {
		if done = knownEntries(to, c.entries, block.Indices); done == len(to) {
			return nil
		}
	}
	defer c.lock()()
	for i, value := done, done; i < len(to) && err == nil; i++ {
		row := c.row + int64(i)
		switch {
		case block.States != nil && block.States[i] != columnar.Present, c.stored.Kind == scalar.Null:
			to[i] = c.codeOfNull()
			continue
		case block.Dictionary == nil:
			to[i], err = c.plain(&block.Values, value, row)
		default:
			index := int(block.Indices[value])
			if index >= len(c.entries) {
				return inColumn(c.column.Name, columnar.ErrIndex)
			}
			if c.entries[index] == unknown {
				c.entries[index], err = c.spell(block.Dictionary, index, row)
			}
			to[i] = c.entries[index]
		}
		value++
	}
	return err
}

// knownEntries translates indices until it meets one that has no code yet, and returns how many it did.
func knownEntries(to, entries, indices []uint32) int {
	to = to[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(entries) || entries[index] == unknown {
			return i
		}
		to[i] = entries[index]
	}
	return len(to)
}

func (c *coder) plain(values *scalar.Values, i int, row int64) (_ uint32, err error) {
	var bits uint64
	switch raw := values.At(i); values.Width {
	case 1:
		bits = uint64(raw[0])
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(raw))
	case 8:
		bits = binary.LittleEndian.Uint64(raw)
	default:
		return c.spell(values, i, row)
	}
	if c.recent == nil {
		c.recent = new(recentValues)
	}
	entry := &c.recent[bits*0x9e3779b97f4a7c15>>56]
	if !entry.valid || entry.bits != bits {
		entry.bits, entry.valid = bits, true
		entry.code, err = c.spell(values, i, row)
	}
	return entry.code, err
}

func (c *coder) spell(values *scalar.Values, i int, row int64) (uint32, error) {
	c.text = c.stored.AppendText(c.text[:0], values, i, c.as)
	return c.code(c.text, row)
}

// code is an index into a vocabulary.
type code interface{ uint16 | uint32 }

// scan reads a span's column into v, and its codes into to, by position, unless that is nil.
func scan[T code](ctx context.Context, s span, file *opened, v *vocabulary, to []T) error {
	reader := file.reader()
	var block [2048]uint32
	for part := s.from; part < s.to; part++ {
		c, err := v.coder(s.source, reader, part)
		if err != nil {
			return err
		}
		at := s.base + int(s.layout.Parts[part].First)
		for end := at + s.layout.Parts[part].Rows; at < end && err == nil; at += len(block) {
			codes := block[:min(len(block), end-at)]
			if err = cmp.Or(ctx.Err(), c.read(codes)); to != nil {
				stored := to[at:][:len(codes)]
				for i, code := range codes {
					stored[i] = T(code)
				}
			}
		}
		if c.close(); err != nil {
			return err
		}
	}
	return nil
}

// scanAll reads columns of some spans, and returns their codes by position. Nil vocabularies are passed over.
func scanAll[T code](ctx context.Context, pool *work.Pool, mem dataset.Allocator, spans []span, rows int, columns []*vocabulary) (codes [][]T, err error) {
	codes = make([][]T, len(columns))
	var present []int
	for i, v := range columns {
		if v != nil {
			present = append(present, i)
			if codes[i], err = dataset.Make[T](mem, rows); err != nil {
				return nil, err
			}
		}
	}
	return codes, eachColumn(ctx, pool, spans, len(present), func(s span, file *opened, i int) error {
		return scan(ctx, s, file, columns[present[i]], codes[present[i]])
	})
}
