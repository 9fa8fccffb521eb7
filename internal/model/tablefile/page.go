package tablefile

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/s2"
)

// levels holds a page's repetition or definition levels as the runs of Parquet's RLE encoding.
type levels struct {
	runs  []byte
	level uint8
	run   int // the length of the current run, which is not yet in runs
}

func (l *levels) add(level uint8, count int) {
	if level != l.level && count > 0 {
		l.endRun()
		l.level = level
	}
	l.run += count
}

func (l *levels) endRun() {
	if l.run > 0 {
		l.runs, l.run = append(binary.AppendUvarint(l.runs, uint64(l.run)<<1), l.level), 0
	}
}

// moveTo appends the levels to a page, and resets them.
func (l *levels) moveTo(page []byte) []byte {
	l.endRun()
	page = append(binary.LittleEndian.AppendUint32(page, uint32(len(l.runs))), l.runs...)
	l.runs = l.runs[:0]
	return page
}

// pageEncoder encodes a leaf column as the body of a Parquet data page. It emits whole runs of levels and
// copies numbers in bulk, whereas Arrow's column writers handle each value in turn.
type pageEncoder struct {
	repetitions, definitions levels
	count                    int // of levels
	body                     []byte
	dictionary               dictionary // for the column with names
}

// encode takes the columns from a top-level one down to the leaf. It returns the page's dictionary, if it has one.
func (e *pageEncoder) encode(path []*Column, repeated bool) *storedPage {
	e.count, e.body = 0, e.body[:0]
	e.addLevels(path, 0, path[0].length, 0, 0, 0)
	e.body = e.repetitions.moveTo(e.body)
	if !repeated {
		e.body = e.body[:0]
	}
	e.body = e.definitions.moveTo(e.body)
	switch leaf := path[len(path)-1]; {
	case leaf.names != nil:
		e.addIndices(leaf)
		return &e.dictionary.page
	case leaf.sparse:
		return e.addSparse(leaf)
	case leaf.dataType.ID() == arrow.BOOL: // never null
		e.body = appendBits(e.body, leaf.length, func(i int) bool { return leaf.data[i] == 1 })
	case leaf.offsets != nil:
		for i := range leaf.length {
			if !leaf.isNull(i) {
				e.body = appendPlain(e.body, leaf.text(i))
			}
		}
	default:
		for from, to := 0, 0; from < leaf.length; from = to {
			to = leaf.runEnd(from, leaf.length)
			if !leaf.isNull(from) {
				e.body = append(e.body, leaf.data[from*leaf.width:to*leaf.width]...)
			}
		}
	}
	return nil
}

// addSparse adds a sparse column as runs of 32-bit dictionary indices. The dictionary has a zero, and then each other value.
func (e *pageEncoder) addSparse(leaf *Column) *storedPage {
	e.body = append(e.body, 32)
	end := 0
	addRun := func(index, to int) {
		if to > end {
			e.body = binary.LittleEndian.AppendUint32(binary.AppendUvarint(e.body, uint64(to-end)<<1), uint32(index))
			end = to
		}
	}
	for k, at := range leaf.nonzero {
		addRun(0, int(at))
		addRun(k+1, int(at)+1)
	}
	addRun(0, leaf.length)
	plain := append(make([]byte, leaf.width), leaf.data...)
	return &storedPage{s2.EncodeSnappy(nil, plain), len(plain), len(leaf.nonzero) + 1}
}

func appendPlain[T string | []byte](to []byte, text T) []byte {
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(text))), text...)
}

// addLevels adds the levels of the entries from..to of a path's first column, whose parents are defined.
// The first entry has its own repetition level. Every column may be null, and a list adds a level for
// having elements.
func (e *pageEncoder) addLevels(path []*Column, from, to int, first, repetition, definition uint8) {
	c := path[0]
	for ; from < to; first = repetition {
		null, end := c.isNull(from), from+1
		isList := len(path) > 1 && c.offsets != nil
		if null || !isList {
			end = c.runEnd(from, to)
		}
		switch {
		case null:
			e.add(end-from, first, repetition, definition)
		case len(path) == 1 || isList && c.offsets[from] == c.offsets[end]:
			e.add(end-from, first, repetition, definition+1)
		case isList && len(path) == 2 && len(path[1].nulls) == 0: // a fast path for short lists
			e.add(int(c.offsets[end]-c.offsets[from]), first, repetition+1, definition+3)
		case isList:
			e.addLevels(path[1:], int(c.offsets[from]), int(c.offsets[end]), first, repetition+1, definition+2)
		default:
			e.addLevels(path[1:], from, end, first, repetition, definition+1)
		}
		from = end
	}
}

func (e *pageEncoder) add(count int, first, repetition, definition uint8) {
	e.repetitions.add(first, 1)
	e.repetitions.add(repetition, count-1)
	e.definitions.add(definition, count)
	e.count += count
}

// addIndices adds the dictionary indices of a column's names, as one bit-packed run. The bit width is whole
// bytes, which compress better.
func (e *pageEncoder) addIndices(leaf *Column) {
	codes := arrow.GetData[uint32](leaf.data)
	e.dictionary.cover(leaf.names, codes)
	const group = 8
	width := (bits.Len(uint(e.dictionary.page.values)|1) + 7) / 8
	groups := (len(codes) + group - 1) / group
	e.body = binary.AppendUvarint(append(e.body, byte(8*width)), uint64(groups)<<1|1)
	e.body = slices.Grow(e.body, (groups+1)*group*width)
	body := e.body
	for _, term := range codes {
		body = binary.LittleEndian.AppendUint32(body, e.dictionary.indexOf(term))[:len(body)+width]
	}
	body = append(body, make([]byte, (groups*group-len(codes))*width)...)
	e.body = body
}

// dictionary is the dictionary page of the features' names in a row group.
type dictionary struct {
	page storedPage
	// If whole is set, it has every name in order. Otherwise it has those in terms, and indices maps a term to
	// its index there plus one.
	whole          bool
	terms, indices []uint32
}

// cover makes the dictionary hold some terms. A row group that needs much of the vocabulary gets all of it, so
// that the page is formatted and compressed only once.
func (d *dictionary) cover(names *Names, terms []uint32) {
	if 2*len(terms) >= names.Count {
		if !d.whole {
			d.format(names, names.Count, func(index int) uint32 { return uint32(index) })
		}
		d.whole = true
		return
	}
	if d.indices == nil {
		d.indices = make([]uint32, names.Count)
	}
	for _, term := range d.terms {
		d.indices[term] = 0
	}
	d.whole, d.terms = false, d.terms[:0]
	for _, term := range terms {
		if d.indices[term] == 0 {
			d.terms = append(d.terms, term)
			d.indices[term] = uint32(len(d.terms))
		}
	}
	d.format(names, len(d.terms), func(index int) uint32 { return d.terms[index] })
}

func (d *dictionary) indexOf(term uint32) uint32 {
	if d.whole {
		return term
	}
	return d.indices[term] - 1
}

func (d *dictionary) format(names *Names, count int, termAt func(index int) uint32) {
	const usualBytes = 20
	plain := make([]byte, 0, usualBytes*count)
	for index := range count {
		plain = appendPlain(plain, names.At(termAt(index)))
	}
	d.page = storedPage{s2.EncodeSnappy(d.page.body[:cap(d.page.body)], plain), len(plain), count}
}
