package ingest

import (
	"encoding/binary"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// lookup turns the stored values of a chunk into the codes of a vocabulary. Formatting a value and finding its
// text is slow, so it does that once for each entry of a dictionary, and caches recent short values.
type lookup struct {
	*feature.Vocabulary
	*chunk
	valueType   scalar.Type // in the file
	isPartition bool

	text       []byte         // of the value being formatted
	dictionary *scalar.Values // of the last block
	entries    []uint32       // the code of each entry of the dictionary
	recent     *recentValues
	misses     int      // of recent
	formatted  []byte   // the memory of texts
	texts      [][]byte // of a block's values
	found      []uint32 // the code of each value of a block, or PendingCode

	matcher *Matcher          // set if the vocabulary was learnt from other files
	matched map[string]uint32 // the codes that the matcher has found; nil if it is not needed
	viaCSV  bool              // the matcher is needed only for texts that the vocabulary lacks
}

const (
	// maxMisses shows that a column has too many values for recentValues to hold.
	maxMisses = 4096
	// maxMatched bounds the memory of a lookup on a column whose values seldom repeat.
	maxMatched = 1 << 18
)

// recentValues is a direct-mapped cache of codes. It saves a tenth of a job whose integer label has no dictionary.
type recentValues [256]struct {
	bits  uint64
	code  uint32
	valid bool
}

func (c *chunk) newLookup(v *feature.Vocabulary) *lookup {
	l := &lookup{Vocabulary: v, chunk: c, valueType: valuesType(c.stored), matcher: c.matchers[v.Column]}
	_, l.isPartition = c.partition(c.column)
	switch m := l.matcher; {
	case m == nil:
	case !m.formatsAlike(l.valueType, l.isPartition):
		l.matched = map[string]uint32{}
	case l.valueType.Kind == scalar.Text && l.mayBeFromCSV():
		l.matched, l.viaCSV = map[string]uint32{}, true
	}
	return l
}

// mayBeFromCSV reports whether the column is text that a CSV file may have altered, in training or now.
func (l *lookup) mayBeFromCSV() bool {
	return l.matcher != nil && !l.matcher.exact && l.Type.Kind == scalar.Text && (l.stored.Inferred || l.matcher.trainedOnCSV)
}

// codeReader reads a scalar column as an entry a row.
type codeReader struct {
	columnar.Cursor
	lookup *lookup
	row    int64 // the next, in the file
	last   feature.Entries
}

// Codes implements feature.Chunk.
func (c *chunk) Codes(v *feature.Vocabulary) (feature.EntryReader, error) {
	cursor, err := c.cursor()
	return &codeReader{Cursor: cursor, lookup: c.newLookup(v), row: c.First}, err
}

func (r *codeReader) Read(n int, selected dataset.Mask) (*feature.Entries, error) {
	r.last = feature.Entries{Rows: n, Codes: scalar.Resize(r.last.Codes, n)}
	for done := 0; done < n; {
		block, err := r.Next(min(n-done, columnar.BlockSlots))
		if err == nil && block.Slots == 0 {
			err = columnar.ErrShort
		}
		if err != nil {
			return nil, inColumn(r.lookup.name, err)
		}
		if slot, err := r.lookup.encode(block, r.last.Codes[done:][:block.Slots], selected.From(done)); err != nil {
			return nil, inCell(r.row+int64(done+slot), r.lookup.name, err)
		}
		done += block.Slots
	}
	r.row += int64(n)
	return &r.last, nil
}

// encode sets the code of each slot of a block. With an error, it returns the slot.
func (l *lookup) encode(block *columnar.Block, to []uint32, selected dataset.Mask) (_ int, err error) {
	done := l.findKnown(block, to)
	if done == len(to) {
		return 0, nil
	}
	defer l.Lock()()
	for i, value := done, done; i < len(to); i++ {
		present := (block.States == nil || block.States[i] == columnar.Present) && l.valueType.Kind != scalar.Null
		switch {
		case !selected.Has(i):
			to[i] = feature.NullCode
		case !present:
			to[i], err = l.codeOfMissing()
		case block.Dictionary != nil:
			index := int(block.Indices[value])
			if index >= len(l.entries) {
				return i, columnar.ErrIndex
			}
			if l.entries[index] == feature.PendingCode {
				l.entries[index], err = l.format(block.Dictionary, index)
			}
			to[i] = l.entries[index]
		case len(l.found) > 0 && l.found[value] != feature.PendingCode:
			to[i] = l.found[value]
		default:
			to[i], err = l.plain(&block.Values, value)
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

// findKnown finds the values of a block that already have codes, without the vocabulary's lock. It returns
// how many slots it has set.
func (l *lookup) findKnown(block *columnar.Block, to []uint32) int {
	l.found = l.found[:0]
	texts := block.Values.Texts
	switch {
	case block.Dictionary != nil:
		if block.Dictionary != l.dictionary {
			// Entries are looked up as they are met, since one that no row uses is not a value.
			l.dictionary = block.Dictionary
			l.entries = slices.Repeat([]uint32{feature.PendingCode}, block.Dictionary.Len())
		}
		if block.States == nil {
			return knownEntries(to, l.entries, block.Indices)
		}
		return 0
	case l.matched != nil && !l.viaCSV:
		return 0
	case l.valueType.Kind == scalar.Text && l.Type.Kind == scalar.Text:
	case l.misses > maxMisses:
		texts = l.formatAll(&block.Values)
	default:
		return 0
	}
	l.found = scalar.Resize(l.found, len(texts))
	if l.FindAll(texts, l.found) && block.States == nil {
		return copy(to, l.found)
	}
	return 0
}

// formatAll returns the texts of some values, which are valid until the next call.
func (l *lookup) formatAll(values *scalar.Values) [][]byte {
	l.formatted, l.texts = l.formatted[:0], scalar.Resize(l.texts, values.Len())
	for i := range l.texts {
		from := len(l.formatted)
		l.formatted = l.valueType.AppendText(l.formatted, values, i, l.Type)
		l.texts[i] = l.formatted[from:]
	}
	return l.texts
}

// knownEntries translates indices until it meets one that has no code yet, and returns how many it did.
func knownEntries(to, entries, indices []uint32) int {
	to = to[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(entries) || entries[index] == feature.PendingCode {
			return i
		}
		to[i] = entries[index]
	}
	return len(to)
}

// plain returns the code of a value that is in no dictionary.
func (l *lookup) plain(values *scalar.Values, i int) (_ uint32, err error) {
	var bits uint64
	switch raw := values.At(i); values.Width {
	case 1:
		bits = uint64(raw[0])
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(raw))
	case 8:
		bits = binary.LittleEndian.Uint64(raw)
	default:
		return l.format(values, i)
	}
	if l.recent == nil {
		l.recent = new(recentValues)
	}
	entry := &l.recent[bits*0x9e3779b97f4a7c15>>56]
	if !entry.valid || entry.bits != bits {
		entry.bits, entry.valid = bits, true
		l.misses++
		entry.code, err = l.format(values, i)
	}
	return entry.code, err
}

// format returns the code of a value by way of its text.
func (l *lookup) format(values *scalar.Values, i int) (uint32, error) {
	as := l.valueType
	if l.matched == nil {
		as = l.Type
	}
	l.text = l.valueType.AppendText(l.text[:0], values, i, as)
	switch code, ok := l.matched[string(l.text)]; {
	case ok:
		return code, nil
	case l.isUnlabelled():
		return feature.NullCode, nil
	case l.Purpose != feature.OfKeys && l.IsNull(l.text):
		return l.NullCode(), nil
	case l.matched == nil:
		return l.code(l.text)
	}
	code, err := l.match(string(l.text))
	if len(l.matched) == maxMatched {
		clear(l.matched)
	}
	l.matched[string(l.text)] = code
	return code, err
}

// match returns the code of a text that the trained column may format differently.
func (l *lookup) match(text string) (uint32, error) {
	if l.viaCSV {
		value := l.matcher.restore(text, l.stored.Inferred)
		if value.Null {
			return l.NullCode(), nil
		}
		return l.code([]byte(value.Text))
	}
	if l.stored.Number != nil { // --keep must not change what the cell means
		text = l.stored.Number(text)
	}
	// A partition has no type to be wrong in: one that the trained type cannot read is a new value.
	text, err := l.matcher.match(l.valueType, text)
	if err != nil && !l.isPartition {
		return 0, err
	}
	if text == "" && l.Type.Kind != scalar.Text {
		return l.NullCode(), nil
	}
	return l.code([]byte(text))
}

// code is Vocabulary.Code, but refuses an unseen class unless the file allows those.
func (l *lookup) code(text []byte) (uint32, error) {
	code, err := l.Code(text)
	if code == feature.UnseenCode && l.Purpose == feature.OfClasses && !l.allowUnseen {
		return 0, &UnseenClass{Column: l.name, Value: string(text)}
	}
	return code, err
}

// codeOfMissing takes a null for the empty text if training saw only that, since CSV writers confuse the two.
func (l *lookup) codeOfMissing() (uint32, error) {
	if l.mayBeFromCSV() && !l.isPartition && !l.matcher.hasNull && l.matcher.hasEmpty() {
		return l.code(nil)
	}
	return l.NullCode(), nil
}

// isUnlabelled reports whether l.text is how the file's writer marks a row without a label.
func (l *lookup) isUnlabelled() bool {
	if l.Purpose != feature.OfClasses {
		return false
	}
	text := strings.TrimSpace(string(l.text))
	isMark := text == "" || l.stored.ClassLabel && text == "-1" || l.stored.Inferred && slices.Contains(nullWords, text)
	return isMark && l.IsUnlabelled(l.text)
}
