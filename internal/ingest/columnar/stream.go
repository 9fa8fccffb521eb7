package columnar

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"plabatch/internal/sched/arena"
)

var errBuffer = damaged("a page or buffer is too short")

// stream reads a range of a file from front to back, a window at a time, and decompresses it on the way.
type stream struct {
	from         Storage
	start, size  int64 // with a decompressor, size is the uncompressed size
	minRead      int   // bytes to read at once
	decompressor io.ReadCloser
	consumed     int64

	window *buffer
	offset int // of the window
}

func newStream(from Storage, start, size int64, minRead int) *stream {
	return &stream{from: from, start: start, size: size, minRead: max(minRead, 64<<10)}
}

// decompress makes s return size bytes, decompressed from its range.
func (s *stream) decompress(size int64, open func(io.Reader) (io.ReadCloser, error)) (err error) {
	s.decompressor, err = open(bufio.NewReaderSize(io.NewSectionReader(s.from, s.start, s.size), int(min(s.size, int64(s.minRead)))))
	s.size = size
	return err
}

// decompressWhole is decompress in one step, which spares a small range the allocation of a decompressor's
// window.
func (s *stream) decompressWhole(size int, codec compress.Compression) error {
	raw := newBuffer(int(s.size))
	defer raw.release()
	if err := readAt(s.from, raw.bytes, s.start); err != nil {
		return err
	}
	s.window = newBuffer(size)
	s.from, s.start, s.size = bytes.NewReader(s.window.bytes), 0, int64(size)
	return decompress(codec, s.window.bytes, raw.bytes)
}

// close releases s, which may be nil.
func (s *stream) close() {
	if s == nil {
		return
	}
	s.detach().release()
	if s.decompressor != nil {
		_ = s.decompressor.Close()
	}
}

func (s *stream) readAt(buffer []byte, offset int64) error {
	if offset < s.consumed || int64(len(buffer)) > s.size-offset {
		return errBuffer
	}
	if s.decompressor == nil {
		return readAt(s.from, buffer, s.start+offset)
	}
	_, err := io.CopyN(io.Discard, s.decompressor, offset-s.consumed)
	if err == nil {
		_, err = io.ReadFull(s.decompressor, buffer)
	}
	if s.consumed = offset + int64(len(buffer)); err == nil && s.consumed == s.size {
		// Reading past the end lets the decompressor reach its checksum.
		if _, err = io.CopyN(io.Discard, s.decompressor, 1); errors.Is(err, io.EOF) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("the data cannot be decompressed: %w", err)
	}
	return nil
}

// slice returns the bytes from..to, which are valid until the next call.
func (s *stream) slice(from, to int) ([]byte, error) {
	if from < s.offset || int64(to) > s.size {
		return nil, errBuffer
	}
	if s.window == nil || to > s.offset+len(s.window.bytes) {
		window, have := newBuffer(min(max(to-from, s.minRead), int(s.size)-from)), 0
		if s.buffered(from) > 0 {
			have = copy(window.bytes, s.window.bytes[from-s.offset:])
		}
		s.window.release()
		s.window, s.offset = window, from
		if err := s.readAt(window.bytes[have:], int64(from+have)); err != nil {
			return nil, err
		}
	}
	return s.window.bytes[from-s.offset : to-s.offset], nil
}

// buffered returns how many bytes from an offset on are in the window.
func (s *stream) buffered(from int) int {
	if s.window == nil {
		return 0
	}
	return max(0, s.offset+len(s.window.bytes)-from)
}

// detach gives the window, which may be nil, to the caller.
func (s *stream) detach() (window *buffer) {
	window, s.window = s.window, nil
	return window
}

// readAll reads and closes s. It grows its result as bytes arrive, so that a damaged size allocates little.
func (s *stream) readAll() ([]byte, error) {
	defer s.close()
	if s.size < 0 || s.size > MaxPageBytes {
		return nil, fmt.Errorf("a buffer is damaged or over the limit of %d bytes: write smaller batches", MaxPageBytes)
	}
	var all []byte
	for at := 0; at < int(s.size); at = len(all) {
		all = append(all, make([]byte, min(int(s.size)-at, max(at, 16<<20)))...)
		if err := s.readAt(all[at:], int64(at)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// slack is the spare capacity of a buffer, which lets bit unpacking load whole words.
const slack = 16

// buffer is pooled memory: page faults on fresh memory cost more than decoding into it.
type buffer struct {
	bytes  []byte // a part of memory
	memory []byte
	class  int
}

// pools has eight size classes for each power of two.
var pools [8 * 40]sync.Pool

// newBuffer returns size bytes, not cleared.
func newBuffer(size int) *buffer {
	need := max(size+slack, 1024) - 1
	shift := bits.Len(uint(need)) - 4
	eighths := need >> shift // from 8 to 15
	class := 8*shift + eighths - 8
	b, ok := pools[class].Get().(*buffer)
	if !ok {
		b = &buffer{memory: allocate((eighths + 1) << shift), class: class}
	}
	b.bytes = b.memory[:size]
	return b
}

// slab is the unused part of the allocation that medium buffers are cut from, so that they share huge pages.
var slab struct {
	sync.Mutex
	rest []byte
}

func allocate(size int) []byte {
	const minSize, slabBytes = 128 << 10, 8 << 20
	if size < minSize || size > slabBytes/4 {
		return arena.MakeLarge[byte](size)
	}
	slab.Lock()
	defer slab.Unlock()
	if len(slab.rest) < size {
		slab.rest = arena.MakeLarge[byte](slabBytes)
	}
	bytes := slab.rest[:size:size]
	slab.rest = slab.rest[size:]
	return bytes
}

// release returns b, which may be nil, to its pool.
func (b *buffer) release() {
	if b != nil {
		pools[b.class].Put(b)
	}
}
