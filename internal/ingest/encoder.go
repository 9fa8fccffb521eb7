package ingest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// encoder reads a column of one part of a file as codes of a vocabulary. A vocabulary knows values by
// their canonical texts. Spelling a value out and looking it up is slow, so the encoder does that once
// for each entry of a dictionary, remembers recent short values, and looks the rest up a block at a time.
type encoder struct {
	*vocabulary
	cursor    columnar.Cursor // nil for a partition
	partition dataset.Value
	field     columnar.Field
	stored    scalar.Type
	row       int64 // the next, in the file

	text       []byte         // of the value being spelt
	dictionary *scalar.Values // of the last block
	entries    []uint32       // the code of each entry of the dictionary
	recent     *recentValues
	misses     int               // of recent
	formatted  []byte            // the memory of texts
	texts      [][]byte          // of a block's values
	found      []uint32          // the code of each value of a block, or pendingCode
	matched    map[string]uint32 // the codes that the matcher has found; nil if it is not needed
	viaCSV     bool              // the matcher is needed only for texts that the vocabulary lacks
}

// manyMisses shows that a column has too many values for recentValues to hold.
const manyMisses = 4096

// recentValues spares short values from being spelt out again.
type recentValues [256]struct {
	bits  uint64
	code  uint32
	valid bool
}

// blockEncoder returns an encoder of a column's blocks, which the caller reads.
func (v *vocabulary) blockEncoder(s *source, column int) *encoder {
	if v.closed {
		v.index()
	}
	e := &encoder{vocabulary: v, field: s.field(column), stored: valuesType(s.field(column))}
	switch _, isPartition := s.partition(column); {
	case v.matcher == nil:
	case !v.matcher.formatsAlike(e.stored, isPartition):
		e.matched = map[string]uint32{}
	case e.stored.Kind == scalar.Text && e.as.Kind == scalar.Text && (e.field.Inferred || v.matcher.trainedOnCSV) && !v.matcher.exact:
		e.matched, e.viaCSV = map[string]uint32{}, true
	}
	return e
}

func (v *vocabulary) encoder(s *source, reader *columnar.Reader, part int) (e *encoder, err error) {
	column := s.column(v.column.Name)
	e = v.blockEncoder(s, column)
	e.row = s.layout.Parts[part].First
	var isPartition bool
	if e.partition, isPartition = s.partition(column); !isPartition {
		e.cursor, err = reader.Cursor(part, column, 0)
	}
	return e, inColumn(v.column.Name, err)
}

func (e *encoder) close() {
	if e.cursor != nil {
		e.cursor.Close()
	}
}

// read fills to with the codes of the next rows. A row that is not selected adds nothing to the
// vocabulary, and its code is arbitrary.
func (e *encoder) read(to []uint32, selected rowMask) error {
	if e.cursor == nil {
		return e.repeat(to, selected)
	}
	for len(to) > 0 {
		block, err := e.cursor.Next(min(len(to), columnar.BlockSlots))
		if err == nil && block.Slots == 0 {
			err = columnar.ErrShort
		}
		if err != nil {
			return inColumn(e.column.Name, err)
		}
		if slot, err := e.encode(block, to[:block.Slots], selected); err != nil {
			return inCell(e.row+int64(slot), e.column.Name, err)
		}
		to = to[block.Slots:]
		selected = selected.from(block.Slots)
		e.row += int64(block.Slots)
	}
	return nil
}

// repeat gives every row the partition's code.
func (e *encoder) repeat(to []uint32, selected rowMask) (err error) {
	defer e.lock()()
	code := uint32(nullCode)
	switch {
	case selected.count(len(to)) == 0:
	case e.partition.Null:
		code = e.codeOfNull()
	default:
		code, err = e.format(&scalar.Values{Texts: [][]byte{[]byte(e.partition.Text)}}, 0)
	}
	for i := range to {
		to[i] = code
	}
	return inCell(e.row, e.column.Name, err)
}

// encode sets the code of each slot of a block. With an error, it returns the slot.
func (e *encoder) encode(block *columnar.Block, to []uint32, selected rowMask) (_ int, err error) {
	done := e.lookUp(block, to)
	if done == len(to) {
		return 0, nil
	}
	defer e.lock()()
	for i, value := done, done; i < len(to); i++ {
		present := (block.States == nil || block.States[i] == columnar.Present) && e.stored.Kind != scalar.Null
		switch {
		case !selected.has(i):
			to[i] = nullCode
		case !present:
			to[i], err = e.codeOfMissing()
		case block.Dictionary != nil:
			index := int(block.Indices[value])
			if index >= len(e.entries) {
				return i, columnar.ErrIndex
			}
			if e.entries[index] == pendingCode {
				e.entries[index], err = e.format(block.Dictionary, index)
			}
			to[i] = e.entries[index]
		case len(e.found) > 0 && e.found[value] != pendingCode:
			to[i] = e.found[value]
		default:
			to[i], err = e.plain(&block.Values, value)
		}
		if err != nil {
			return i, err
		}
		if present {
			value++
		}
	}
	return 0, nil
}

// lookUp finds the values of a block that already have codes, without the vocabulary's lock. It returns
// how many slots it has set.
func (e *encoder) lookUp(block *columnar.Block, to []uint32) int {
	e.found = e.found[:0]
	texts := block.Values.Texts
	switch {
	case block.Dictionary != nil:
		if block.Dictionary != e.dictionary {
			// Entries are looked up as they are met, since one that no row uses is not a value.
			e.dictionary = block.Dictionary
			e.entries = slices.Repeat([]uint32{pendingCode}, block.Dictionary.Len())
		}
		if block.States == nil {
			return knownEntries(to, e.entries, block.Indices)
		}
		return 0
	case e.matched != nil && !e.viaCSV:
		return 0
	case e.stored.Kind == scalar.Text && e.as.Kind == scalar.Text:
	case e.misses > manyMisses:
		texts = e.formatAll(&block.Values)
	default:
		return 0
	}
	e.found = scalar.Resize(e.found, len(texts))
	if e.findAll(texts, e.found) && block.States == nil {
		return copy(to, e.found)
	}
	return 0
}

// formatAll returns the texts of some values, which last until the next call.
func (e *encoder) formatAll(values *scalar.Values) [][]byte {
	e.formatted, e.texts = e.formatted[:0], scalar.Resize(e.texts, values.Len())
	for i := range e.texts {
		from := len(e.formatted)
		e.formatted = e.stored.AppendText(e.formatted, values, i, e.as)
		e.texts[i] = e.formatted[from:]
	}
	return e.texts
}

// knownEntries translates indices until it meets one that has no code yet, and returns how many it did.
func knownEntries(to, entries, indices []uint32) int {
	to = to[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(entries) || entries[index] == pendingCode {
			return i
		}
		to[i] = entries[index]
	}
	return len(to)
}

// plain returns the code of a value that is in no dictionary.
func (e *encoder) plain(values *scalar.Values, i int) (_ uint32, err error) {
	var bits uint64
	switch raw := values.At(i); values.Width {
	case 1:
		bits = uint64(raw[0])
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(raw))
	case 8:
		bits = binary.LittleEndian.Uint64(raw)
	default:
		return e.format(values, i)
	}
	if e.recent == nil {
		e.recent = new(recentValues)
	}
	entry := &e.recent[bits*0x9e3779b97f4a7c15>>56]
	if !entry.valid || entry.bits != bits {
		entry.bits, entry.valid = bits, true
		e.misses++
		entry.code, err = e.format(values, i)
	}
	return entry.code, err
}

// format returns the code of a value by way of its text.
func (e *encoder) format(values *scalar.Values, i int) (uint32, error) {
	if e.matched == nil {
		e.text = e.stored.AppendText(e.text[:0], values, i, e.as)
		if e.isUnlabelled() {
			return nullCode, nil
		}
		return e.code(e.text)
	}
	e.text = e.stored.AppendText(e.text[:0], values, i, e.stored)
	if code, ok := e.matched[string(e.text)]; ok {
		return code, nil
	}
	if e.isUnlabelled() {
		return nullCode, nil
	}
	code, err := e.match(string(e.text))
	if len(e.matched) == maxMatched {
		clear(e.matched)
	}
	e.matched[string(e.text)] = code
	return code, err
}

// match returns the code of a text that the trained column may spell otherwise.
func (e *encoder) match(text string) (uint32, error) {
	if e.viaCSV {
		value := e.matcher.restore(text, e.field.Inferred)
		if value.Null {
			return e.codeOfNull(), nil
		}
		return e.code([]byte(value.Text))
	}
	if e.field.Number != nil { // --keep must not change what the cell means
		text = e.field.Number(text)
	}
	// A partition has no type to be wrong in: one that the trained type cannot read is a new value.
	text, err := e.matcher.match(e.stored, text)
	if err != nil && e.cursor != nil {
		return 0, err
	}
	if text == "" && e.as.Kind != scalar.Text {
		return e.codeOfNull(), nil
	}
	return e.code([]byte(text))
}

// codeOfMissing takes a null for the empty text if training saw only that, since CSV writers confuse the two.
func (e *encoder) codeOfMissing() (uint32, error) {
	m := e.matcher
	if m != nil && !m.exact && !m.hasNull && (e.field.Inferred || m.trainedOnCSV) && e.as.Kind == scalar.Text && m.hasEmpty() {
		return e.code(nil)
	}
	return e.codeOfNull(), nil
}

// isUnlabelled reports whether e.text marks a row without a label. Listed classes never do.
func (e *encoder) isUnlabelled() bool {
	if e.purpose != labelClasses || !meansNoLabel(&e.field, e.text) {
		return false
	}
	_, isClass := e.values.find(e.text)
	if !e.closed && string(e.text) == "NA" {
		e.metNA.Store(true)
	}
	return !isClass || !e.closed
}

// maxMatched bounds the memory of an encoder on a column whose values seldom repeat.
const maxMatched = 1 << 18

// inCell says where an error was met.
func inCell(row int64, column string, err error) error {
	if unseen, ok := errors.AsType[*UnseenClass](err); ok {
		return &UnseenClass{unseen.Column, unseen.Value, row}
	}
	if err == nil || errors.As(err, new(limitError)) {
		return err
	}
	return fmt.Errorf("row %d, column %q: %w", row, column, err)
}
