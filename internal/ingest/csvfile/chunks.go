package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/ianaindex"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"plabatch/internal/ingest/columnar"
)

const (
	// A chunk fits a core's cache, unless that would make each column's segment too small to read efficiently.
	chunkBytes     = 1 << 20
	columnBytes    = 2 << 10
	maxChunkBytes  = 16 << 20
	sampleBytes    = 16 << 10
	maxZstdHistory = 128 << 20
)

// ErrJSON is the error for text that is JSON.
var ErrJSON = errors.New("it is JSON, which is not supported")

// chunk is some whole records.
type chunk struct {
	text    []byte
	line    int // the number of its first line, from 1
	ordinal int
}

func (c chunk) lineAt(offset int) int { return c.line + bytes.Count(c.text[:offset], []byte("\n")) }

// checkEncoding finds the first byte that is not UTF-8 text, or that was not text in the named encoding.
func (c chunk) checkEncoding(encoding string) error {
	if encoding != "" { // a decoder replaces what it cannot read
		if at := bytes.IndexRune(c.text, utf8.RuneError); at >= 0 {
			return fmt.Errorf("line %d has a byte that is not %s: check --encoding", c.lineAt(at), encoding)
		}
	}
	if at := bytes.IndexByte(c.text, 0); at >= 0 {
		return fmt.Errorf("line %d has a NUL byte, so it is not text, or is UTF-16 without a byte-order mark: save it as UTF-8, or give --encoding UTF-16LE", c.lineAt(at))
	}
	if utf8.Valid(c.text) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(c.text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("line %d has the byte %#x, which is not UTF-8: save the file as CSV in UTF-8, or name its encoding, as in --encoding windows-1252", c.lineAt(at), c.text[at])
		}
		at += size
	}
}

// wholeRecords validates quotes, and returns the length of c's complete records. The last chunk must have no
// incomplete one.
func (d dialect) wholeRecords(c chunk, last bool) (end int, err error) {
	text := c.text
	for at := 0; ; {
		outside := bytes.IndexByte(text[at:], '"')
		if outside < 0 {
			outside = len(text) - at
		}
		if i := bytes.LastIndexByte(text[at:at+outside], '\n'); i >= 0 {
			end = at + i + 1
		}
		open := at + outside
		if open == len(text) {
			if last {
				return len(text), nil
			}
			return end, nil
		}
		at = open + 1
		if !d.startsCell(text[end:open]) {
			continue
		}
		for closed := false; !closed; {
			inside := bytes.IndexByte(text[at:], '"')
			if inside < 0 && last {
				return 0, fmt.Errorf("line %d opens a quote that is never closed%s", c.lineAt(open), d.quotingAdvice(text[open:]))
			}
			at += inside + 1
			switch rest := text[at:]; {
			case inside < 0, !last && len(rest) < len("\r\n"):
				return end, nil
			case len(rest) == 0, rest[0] == d.separator, rest[0] == '\n', rest[0] == '\r' && (len(rest) == 1 || rest[1] == '\n'):
				closed = true
			case rest[0] == '"':
				at++
			default:
				return 0, fmt.Errorf(`line %d opens a quote, and text follows the next one: within quotes, a quote must be written as ""%s`,
					c.lineAt(open), d.quotingAdvice(text[open:at]))
			}
		}
	}
}

const (
	backslashAdvice = `; it has a backslash before a quote, which is no escape in CSV: write it with option("escape", "\"") in Spark, or qmethod = "double" in R`
	unquotedAdvice  = "; if the file's writer does not quote cells, export it as CSV, as with COPY ... (FORMAT csv) in Postgres"
)

// quotingAdvice names the likely cause of a wrong quote in a cell.
func (d dialect) quotingAdvice(cell []byte) string {
	switch {
	case bytes.Contains(cell, []byte(`\"`)):
		return backslashAdvice
	case d.mayBeUnquoted():
		return unquotedAdvice
	}
	return ""
}

// mayBeUnquoted reports whether the separator is one that databases write without quoting any cell.
func (d dialect) mayBeUnquoted() bool { return d.separator == '\t' || d.separator == '|' }

// startsCell reports whether a cell starts after the given part of a record.
func (d dialect) startsCell(before []byte) bool {
	for len(before) > 0 && before[len(before)-1] == ' ' && d.separator != '\t' {
		before = before[:len(before)-1]
	}
	return len(before) == 0 || before[len(before)-1] == d.separator
}

// splitter cuts a file into chunks. Their boundaries depend only on its text, so a second pass gets the same
// ones.
type splitter struct {
	header
	from   io.Reader
	close  func()
	ended  bool
	bareCR bool  // its lines end in a carriage return alone
	ahead  chunk // read, and not yet returned
}

// openText returns the bytes of a file as UTF-8.
func openText(from columnar.Storage, encoding string) (text io.Reader, closeText func(), err error) {
	decode, err := Decoder(encoding)
	if err != nil {
		return nil, nil, err
	}
	buffered := bufio.NewReaderSize(io.NewSectionReader(from, 0, from.Size()), int(min(from.Size(), 256<<10)))
	magic, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	text, closeText, err = buffered, func() {}, nil
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		text, err = gzip.NewReader(buffered)
	case string(magic) == "\x28\xb5\x2f\xfd":
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdHistory))
		text, closeText = decoder, decoder.Close
	case string(magic) == "PK\x03\x04", string(magic) == "\xd0\xcf\x11\xe0":
		return nil, nil, errors.New("it is a workbook or a ZIP archive, not Parquet, Arrow or CSV: save the table as CSV, or unpack it")
	}
	if err != nil {
		return nil, nil, errUnpacking(err)
	}
	return transform.NewReader(text, textunicode.BOMOverride(decode)), closeText, nil
}

// Decoder returns the decoder of an encoding, given its IANA name. Without a name it changes nothing.
func Decoder(name string) (transform.Transformer, error) {
	if name == "" {
		return transform.Nop, nil
	}
	encoding, err := ianaindex.IANA.Encoding(name)
	if err != nil || encoding == nil {
		return nil, fmt.Errorf("%q is not the IANA name of a known encoding, such as windows-1252, ISO-8859-1, Shift_JIS or GBK", name)
	}
	return encoding.NewDecoder(), nil
}

func errUnpacking(err error) error { return fmt.Errorf("it is damaged or cut short: %w", err) }

// newSplitter reads a file's header. The splitter must be closed unless there is an error.
func newSplitter(from columnar.Storage, encoding string, o Options) (s *splitter, err error) {
	s = &splitter{ahead: chunk{line: 1}}
	if s.from, s.close, err = openText(from, encoding); err != nil {
		return nil, err
	}
	if err := s.start(encoding, o); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *splitter) start(encoding string, o Options) (err error) {
	sample := &s.ahead
	for size := sampleBytes; ; size *= 4 {
		if err := s.fill(sample, size); err != nil {
			return err
		}
		if i := bytes.IndexAny(sample.text, "\r\n"); i >= 0 && i+1 < len(sample.text) && sample.text[i] == '\r' && sample.text[i+1] != '\n' {
			s.bareCR = true
			returnsToNewlines(sample.text)
		}
		lines := bytes.Count(sample.text, []byte("\n"))
		if s.ended || size >= MaxRecordBytes || lines > sampleRecords || lines > 2 && size >= chunkBytes || bytes.IndexByte(sample.text, 0) >= 0 {
			break
		}
	}
	whole := *sample
	if first := whole.text[:min(len(whole.text), 64)]; isBinary(first) {
		return errors.New("it is not Parquet, Arrow or CSV: if it is text in UTF-16, save it as UTF-8, or give --encoding UTF-16LE")
	} else if isJSON(first) {
		return ErrJSON
	}
	if !s.ended {
		if whole.text = whole.text[:bytes.LastIndexByte(whole.text, '\n')+1]; len(whole.text) == 0 {
			return errLongRecord(1)
		}
	}
	if err := whole.checkEncoding(encoding); err != nil {
		return err
	}
	if s.header, err = readHeader(whole.text, o); err != nil {
		return err
	}
	s.encoding = encoding
	sample.text, sample.line = sample.text[s.size:], sample.lineAt(s.size)
	return nil
}

func isBinary(start []byte) bool {
	return slices.ContainsFunc(start, func(b byte) bool { return b < '\t' })
}

func isJSON(start []byte) bool {
	start = bytes.Join(bytes.Fields(start), nil)
	return slices.ContainsFunc([]string{`{"`, `[{`, `[[`, `{}`, `[]`}, func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) })
}

func errLongRecord(line int) error {
	return fmt.Errorf("the row at line %d is longer than the limit of %d bytes: is a quote left open?", line, MaxRecordBytes)
}

func returnsToNewlines(text []byte) {
	for i, b := range text {
		if b == '\r' {
			text[i] = '\n'
		}
	}
}

// fill reads until c has size bytes or the file ends.
func (s *splitter) fill(c *chunk, size int) error {
	for !s.ended && len(c.text) < size {
		c.text = slices.Grow(c.text, size+len(padding)-len(c.text))
		buffer := c.text[len(c.text):size]
		n, err := s.from.Read(buffer)
		c.text = c.text[:len(c.text)+n]
		if s.bareCR {
			returnsToNewlines(buffer[:n])
		}
		if s.ended = errors.Is(err, io.EOF); err != nil && !s.ended {
			return errUnpacking(err)
		}
	}
	return nil
}

// next returns the next chunk, in the given buffer. Its text is empty after the last.
func (s *splitter) next(buffer []byte) (chunk, error) {
	c := s.ahead
	c.text = append(buffer[:0], c.text...)
	for size := min(max(chunkBytes, columnBytes*len(s.names)), maxChunkBytes); ; size *= 2 {
		if err := s.fill(&c, size); err != nil {
			return c, err
		}
		end, err := s.wholeRecords(c, s.ended)
		switch {
		case err != nil:
			return c, err
		case end > 0 || s.ended:
			s.ahead = chunk{append(s.ahead.text[:0], c.text[end:]...), c.lineAt(end), c.ordinal + 1}
			c.text = c.text[:end]
			return c, nil
		case size >= MaxRecordBytes:
			return c, errLongRecord(c.line)
		}
	}
}
