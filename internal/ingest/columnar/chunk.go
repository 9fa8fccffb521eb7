package columnar

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"

	"plabatch/internal/ingest/scalar"
)

// BlockSlots is the usual number of slots to ask a cursor for.
const BlockSlots = 4096

// booleans is the dictionary that turns bits into bytes.
var booleans = &scalar.Values{Width: 1, Data: []byte{0, 1}}

// scratch is the memory of a cursor's blocks.
type scratch struct {
	numbers []uint32
	states  []State
	starts  []int32
	values  scalar.Values
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) release() {
	clear(s.values.Texts[:cap(s.values.Texts)])
	scratches.Put(s)
}

// chunkCursor reads a Parquet column chunk.
type chunkCursor struct {
	pages *pageReader
	leaf  *parquetColumn
	block Block
	*scratch
	// With keepLevels, the repetition and definition levels of a block stand in for its Starts and States.
	keepLevels bool
	levels     [2][]uint8

	dictionary      *scalar.Values
	dictionaryBytes *buffer

	// The current data page. Its values are dictionary indices into pageDictionary, or come from the decoder
	// of another encoding, from the stream of a large page, or else from plain.
	body                     *buffer
	left                     int
	definitions, repetitions rleDecoder
	pageDictionary           *scalar.Values
	indices                  rleDecoder
	decoder                  decoder
	large                    *stream
	largeOffset              int // bytes of large
	plain                    []byte
}

func (r *Reader) chunkCursor(part int, leaf *node) *chunkCursor {
	return &chunkCursor{pages: r.pages(part, leaf.column), leaf: &leaf.parquetColumn, scratch: scratches.Get().(*scratch)}
}

// skip discards n slots.
func (c *chunkCursor) skip(n int) (err error) {
	for n > 0 && err == nil {
		if c.left == 0 {
			n, err = c.nextPage(n)
		} else if _, err = c.Next(min(n, BlockSlots)); err == nil {
			n -= c.block.Slots
		}
	}
	return err
}

func (c *chunkCursor) Close() {
	c.pages.close()
	c.body.release()
	c.large.close()
	c.dictionaryBytes.release()
	c.release()
}

// nextPage skips whole pages of up to skip slots, and starts the next data page. It returns how many slots
// remain to be skipped.
func (c *chunkCursor) nextPage(skip int) (int, error) {
	c.body.release()
	c.large.close()
	c.body, c.large = nil, nil
	for {
		header, err := c.pages.next()
		switch {
		case err != nil:
			return 0, err
		case header.kind == file.PageTypeDictionaryPage && skip == 0:
			if err := c.readDictionary(c.pages, &header); err != nil {
				return 0, err
			}
		case !header.isData():
			c.pages.skip(header.size)
		case header.numValues <= skip:
			skip -= header.numValues
			c.pages.skip(header.size)
		default:
			return skip, c.startPage(&header)
		}
	}
}

func (c *chunkCursor) readDictionary(from *pageReader, header *pageHeader) (err error) {
	c.dictionaryBytes.release()
	if c.dictionaryBytes, err = from.read(header); err != nil {
		return err
	}
	c.dictionary = new(scalar.Values)
	_, err = c.leaf.decodePlain(c.dictionary, c.dictionaryBytes.bytes, header.numValues)
	return err
}

// findDictionary reads a dictionary page that was skipped or released.
func (c *chunkCursor) findDictionary() error {
	from := c.pages.rewound()
	defer from.close()
	header, err := from.next()
	if err != nil {
		return err
	}
	if header.kind != file.PageTypeDictionaryPage {
		return damaged("a column lacks its dictionary")
	}
	return c.readDictionary(from, &header)
}

// decodePlain sets v to the first n PLAIN values of data, and returns the rest.
func (l *parquetColumn) decodePlain(v *scalar.Values, data []byte, n int) (rest []byte, err error) {
	v.Width, v.BigEndian = l.width, l.bigEndian
	if l.width > 0 {
		if n*l.width > len(data) {
			return nil, errTooFewValues
		}
		v.Data = data[:n*l.width]
		return data[n*l.width:], nil
	}
	if 4*n > len(data) {
		return nil, errTooFewValues
	}
	v.Texts = scalar.Resize(v.Texts, n)
	for i := range v.Texts {
		if v.Texts[i], data, err = cutPrefixed(data); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// cutPrefixed splits off a byte array that has a four-byte length prefix.
func cutPrefixed(data []byte) (first, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errTooFewValues
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// cutLevels splits off a page's repetition or definition levels.
func cutLevels(header *pageHeader, data []byte, maxLevel uint32, encoding parquet.Encoding, size int) (levels rleDecoder, rest []byte, err error) {
	levels.width = uint(bits.Len32(maxLevel))
	switch {
	case header.kind == file.PageTypeDataPageV2:
		levels.data, rest = data[:size], data[size:]
	case maxLevel == 0:
		rest = data
	case encoding == parquet.Encodings.RLE:
		levels.data, rest, err = cutPrefixed(data)
	default:
		err = fmt.Errorf("levels in the encoding %s are not supported", encoding)
	}
	return levels, rest, err
}

func (c *chunkCursor) startPage(header *pageHeader) (err error) {
	indexed := header.encoding == parquet.Encodings.RLEDict || header.encoding == parquet.Encodings.PlainDict
	if !indexed { // writers seldom return to a dictionary after falling back
		c.dictionaryBytes.release()
		c.dictionary, c.dictionaryBytes = nil, nil
	} else if c.dictionary == nil {
		if err := c.findDictionary(); err != nil {
			return err
		}
	}
	if c.shouldStream(header) {
		err = c.startStream(header)
	} else {
		c.body, err = c.pages.read(header)
	}
	if err != nil {
		return err
	}
	data := c.body.bytes
	if c.repetitions, data, err = cutLevels(header, data, c.leaf.repetitionLevel, header.repetitionEncoding, header.repetitionBytes); err != nil {
		return err
	}
	if c.definitions, data, err = cutLevels(header, data, c.leaf.definitionLevel, header.definitionEncoding, header.definitionBytes); err != nil {
		return err
	}

	c.left, c.pageDictionary, c.decoder, c.plain = header.numValues, nil, nil, nil
	switch boolean := c.leaf.physical == parquet.Types.Boolean; {
	case len(data) == 0: // every slot is null, or the values are in c.large
	case indexed && data[0] > 32:
		return ErrIndex
	case indexed:
		c.pageDictionary, c.indices = c.dictionary, rleDecoder{data: data[1:], width: uint(data[0])}
	case boolean && header.encoding == parquet.Encodings.Plain:
		c.pageDictionary, c.indices = booleans, packedRun(data)
	case boolean && header.encoding == parquet.Encodings.RLE:
		c.pageDictionary, c.indices = booleans, rleDecoder{width: 1}
		c.indices.data, _, err = cutPrefixed(data)
	case header.encoding == parquet.Encodings.Plain:
		c.plain = data
	default:
		c.decoder, err = c.leaf.newDecoder(header, data)
	}
	return err
}

func (c *chunkCursor) Next(n int) (_ *Block, err error) {
	b := &c.block
	if c.left == 0 {
		if c.pages.left == 0 {
			*b = Block{}
			return b, nil
		}
		if _, err := c.nextPage(0); err != nil {
			return nil, err
		}
	}
	n = min(n, c.left, maxValueBytes/max(1, c.leaf.width))
	b.Slots, b.States, b.Dictionary, c.left = n, nil, c.pageDictionary, c.left-n
	if c.keepLevels {
		n, err = c.readLevels(n)
	} else {
		n, err = c.readSlots(n)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case c.pageDictionary != nil:
		c.numbers = scalar.Resize(c.numbers, n)
		b.Indices, err = c.numbers, c.indices.decode(c.numbers)
	case c.decoder != nil:
		v := &c.values
		v.Width, v.BigEndian, v.Data = c.leaf.width, c.leaf.bigEndian, scalar.Resize(v.Data, n*c.leaf.width)
		if v.Width == 0 {
			v.Texts = scalar.Resize(v.Texts, n)
		}
		b.Values, err = *v, c.decoder.decode(v, n)
	case c.large != nil:
		b.Values.Width, b.Values.BigEndian = c.leaf.width, c.leaf.bigEndian
		b.Values.Data, err = c.large.slice(c.largeOffset, c.largeOffset+n*c.leaf.width)
		c.largeOffset += n * c.leaf.width
	default:
		b.Values.Texts = c.values.Texts
		c.plain, err = c.leaf.decodePlain(&b.Values, c.plain, n)
		c.values.Texts = b.Values.Texts
	}
	return b, err
}

var errLevel = damaged("a repetition or definition level is out of range")

// readLevels decodes the levels of n slots, and returns how many of them have values.
func (c *chunkCursor) readLevels(n int) (int, error) {
	c.numbers = scalar.Resize(c.numbers, n)
	for i, encoded := range []*rleDecoder{&c.repetitions, &c.definitions} {
		maxLevel := []uint32{c.leaf.repetitionLevel, c.leaf.definitionLevel}[i]
		c.levels[i] = scalar.Resize(c.levels[i], n)
		if maxLevel == 0 {
			clear(c.levels[i])
			continue
		}
		if err := encoded.decode(c.numbers); err != nil {
			return 0, err
		}
		for k, level := range c.numbers {
			c.levels[i][k] = uint8(level)
			if level > maxLevel {
				return 0, errLevel
			}
		}
	}
	return bytes.Count(c.levels[1], []byte{uint8(c.leaf.definitionLevel)}), nil
}

// readSlots sets the Starts and States of n slots, and returns how many of them have values.
func (c *chunkCursor) readSlots(n int) (_ int, err error) {
	if c.leaf.repetitionLevel > 0 {
		if c.starts, err = c.repetitions.appendZeroIndices(c.starts[:0], n); err != nil {
			return 0, err
		}
		c.block.Starts = c.starts
	}
	if c.leaf.definitionLevel == 0 || c.definitions.skipRepeated(c.leaf.definitionLevel, n) {
		return n, nil
	}
	return c.readStates(n)
}

// readStates decodes n definition levels, and returns how many of the slots have values.
func (c *chunkCursor) readStates(n int) (int, error) {
	c.numbers = scalar.Resize(c.numbers, n)
	if err := c.definitions.decode(c.numbers); err != nil {
		return 0, err
	}
	present, element := c.leaf.definitionLevel, c.leaf.elementLevel
	var differs uint32
	for _, level := range c.numbers {
		differs |= level ^ present
	}
	if differs == 0 {
		return n, nil
	}
	c.states = scalar.Resize(c.states, n)
	c.block.States = c.states
	values := 0
	for i, level := range c.numbers {
		switch {
		case level == present:
			c.states[i] = Present
			values++
		case level > present:
			return 0, errLevel
		case level >= element:
			c.states[i] = Null
		case level == element-1:
			c.states[i] = EmptyList
		default:
			c.states[i] = NullList
		}
	}
	return values, nil
}

// largePage is the size from which a page of plain numbers is streamed. DuckDB writes pages of 100 MB.
const largePage = 4 << 20

// shouldStream reports whether a page is large, and can be decoded incrementally.
func (c *chunkCursor) shouldStream(header *pageHeader) bool {
	switch c.pages.codec {
	case compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd:
		return header.uncompressedSize >= largePage && header.encoding == parquet.Encodings.Plain &&
			c.leaf.width > 0 && c.leaf.physical != parquet.Types.Boolean
	}
	return false
}

// startStream reads a page's levels into c.body, and leaves its values in c.large.
func (c *chunkCursor) startStream(header *pageHeader) (err error) {
	p := c.pages
	from, start, size := p.data.from, p.data.start+int64(p.at), int64(header.size)
	p.skip(header.size)
	if header.hasChecksum {
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(from, start, size), make([]byte, remoteRead)); err != nil {
			return err
		}
		if sum.Sum32() != header.checksum {
			return errChecksum
		}
	}

	levelBytes := header.levelBytes()
	c.body = newBuffer(levelBytes)
	if err := readAt(from, c.body.bytes, start); err != nil {
		return err
	}
	start, size = start+int64(levelBytes), size-int64(levelBytes)
	uncompressedSize := header.uncompressedSize - levelBytes
	c.large, c.largeOffset = newStream(from, start, size, p.data.minRead), 0
	switch {
	case header.uncompressed:
	case p.codec == compress.Codecs.Zstd:
		err = c.large.decompress(int64(uncompressedSize), openZstd)
	case p.codec == compress.Codecs.Snappy:
		block := io.NewSectionReader(from, start, size)
		c.large.size = int64(uncompressedSize)
		c.large.decompressor = io.NopCloser(&snappyReader{source: block, from: bufio.NewReaderSize(block, c.large.minRead), size: uncompressedSize, history: 64 << 10})
	}
	if err != nil || header.kind == file.PageTypeDataPageV2 {
		return err
	}

	for range min(c.leaf.repetitionLevel, 1) + min(c.leaf.definitionLevel, 1) {
		prefixed, err := c.large.slice(0, c.largeOffset+4)
		if err != nil {
			return err
		}
		c.largeOffset += 4 + int(binary.LittleEndian.Uint32(prefixed[c.largeOffset:]))
	}
	levels, err := c.large.slice(0, c.largeOffset)
	c.body.release()
	c.body = newBuffer(len(levels))
	copy(c.body.bytes, levels)
	return err
}
