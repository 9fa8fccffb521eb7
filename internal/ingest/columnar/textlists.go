package columnar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// SplitList appends the elements of a list that is written as text, as Python, JSON, NumPy and DuckDB write them:
// [0.1, 0.2], [0.1 0.2], ['a', 'b'] or [a, b]. It reports false for any other text. The elements share the cell's memory.
func SplitList(elements [][]byte, cell []byte) ([][]byte, bool) {
	if cell = bytes.TrimSpace(cell); len(cell) < 2 || cell[0] != '[' || cell[len(cell)-1] != ']' {
		return elements, false
	}
	rest, separators := bytes.TrimSpace(cell[1:len(cell)-1]), ","
	if len(rest) > 0 && bytes.IndexByte(rest, ',') < 0 && strings.IndexByte("+-.0123456789", rest[0]) >= 0 {
		separators = " \r\n"
	}
	for len(rest) > 0 {
		end := bytes.IndexAny(rest, separators)
		if end < 0 {
			end = len(rest)
		}
		element := bytes.TrimSpace(rest[:end])
		if quote := rest[0]; quote == '"' || quote == '\'' {
			for end = 1; end < len(rest) && rest[end] != quote; end++ {
				if rest[end] == '\\' {
					end++
				}
			}
			if end >= len(rest) {
				return elements, false
			}
			element, end = unescaped(rest[1:end]), end+1
		}
		elements, rest = append(elements, element), bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(rest[end:]), []byte(",")))
	}
	return elements, true
}

func unescaped(element []byte) []byte {
	if bytes.IndexByte(element, '\\') >= 0 {
		if text, err := strconv.Unquote(`"` + strings.ReplaceAll(string(element), `\'`, "'") + `"`); err == nil {
			return []byte(text)
		}
	}
	return element
}

// ParseElement reads an element of a list of numbers. One that is missing is NaN.
func ParseElement(element []byte, bits int) (float64, bool) {
	x, err := strconv.ParseFloat(string(element), bits)
	if err != nil {
		x, known := elementWords[strings.ToLower(string(element))]
		return x, known
	}
	return x, true
}

var elementWords = map[string]float64{"none": math.NaN(), "null": math.NaN(), "na": math.NaN(), "false": 0, "true": 1}

// textLists reads a column of text as lists of text or of floats.
type textLists struct {
	Cursor
	element   scalar.Type
	isMissing func(cell string) bool
	block     Block
	start     [1]int32
	state     [1]State
	elements  [][]byte
	err       error // of the last row, which waits for the next call since readers look one row ahead
}

// Next returns one row, however many slots it has.
func (l *textLists) Next(int) (*Block, error) {
	if l.err != nil {
		return nil, l.err
	}
	cells, err := l.Cursor.Next(1)
	if err != nil || cells.Slots == 0 {
		return cells, err
	}
	b := &l.block
	l.state[0] = NullList
	*b = Block{Slots: 1, Starts: l.start[:], States: l.state[:], Values: scalar.Values{Data: b.Values.Data[:0], Width: l.element.Bits / 8}}
	if cells.States != nil {
		return b, nil
	}
	cell, isList := cells.Values.Texts[0], false
	if l.elements, isList = SplitList(l.elements[:0], cell); !isList {
		if text := string(bytes.TrimSpace(cell)); text != "" && !l.isMissing(text) {
			l.err = fmt.Errorf("%q is not a list in square brackets", finding.Shortened(text))
		}
		return b, nil
	} else if len(l.elements) == 0 {
		b.States[0] = EmptyList
		return b, nil
	}
	if b.Slots, b.States = len(l.elements), nil; l.element.Kind == scalar.Text {
		b.Values.Texts = l.elements
		return b, nil
	}
	for _, element := range l.elements {
		x, ok := ParseElement(element, l.element.Bits)
		if !ok {
			l.err = fmt.Errorf("the list %q holds %q, which is not a number", finding.Shortened(string(cell)), finding.Shortened(string(element)))
		}
		if l.element.Bits == 32 {
			b.Values.Data = binary.LittleEndian.AppendUint32(b.Values.Data, math.Float32bits(float32(x)))
		} else {
			b.Values.Data = binary.LittleEndian.AppendUint64(b.Values.Data, math.Float64bits(x))
		}
	}
	return b, nil
}

// listCursor opens the elements of a List at the given row. Every row before that has length of them. A scalar
// field stands for null lists, as a column without a type does.
func (r *Reader) listCursor(part, field, row, length int) (Cursor, error) {
	f := &r.file.Fields[field]
	if f.Shape == Scalar {
		return &textLists{Cursor: Constant(nil, r.file.Parts[part].Rows-row)}, nil
	}
	if r.file.open == nil {
		return r.cursor(part, f.leaves[0], row, length)
	}
	cells, err := r.file.open(part, field, row)
	return &textLists{Cursor: cells, element: f.Type, isMissing: f.IsMissing}, err
}

// ScalarType returns the type of the values of Reader.Cursor, which gives a list that was inferred as its text.
func (f *Field) ScalarType() scalar.Type {
	if f.Shape == List {
		return scalar.String
	}
	return f.Type
}
