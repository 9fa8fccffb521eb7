package columnar

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
)

var errBuffer = damaged("a page or buffer is too short")

// stream reads a range of a file from front to back, a window at a time, and decompresses it on the way.
type stream struct {
	from        Storage
	start, size int64 // with an inflater, the size is that of its output
	least       int   // bytes to read at once
	inflater    io.ReadCloser
	inflated    int64

	window *buffer
	offset int // of the window
}

func newStream(from Storage, start, size int64, least int) *stream {
	return &stream{from: from, start: start, size: size, least: max(least, 64<<10)}
}

// inflate makes s the given number of bytes that come from a decompressor of its range.
func (s *stream) inflate(size int64, open func(io.Reader) (io.ReadCloser, error)) (err error) {
	s.inflater, err = open(bufio.NewReaderSize(io.NewSectionReader(s.from, s.start, s.size), int(min(s.size, int64(s.least)))))
	s.size = size
	return err
}

// inflateWhole is inflate in one step, which spares a small range the cost of a decompressor's history.
func (s *stream) inflateWhole(size int, codec compress.Compression) error {
	raw := newBuffer(int(s.size))
	defer raw.release()
	if err := readAt(s.from, raw.bytes, s.start); err != nil {
		return err
	}
	s.window = newBuffer(size)
	s.from, s.start, s.size = bytes.NewReader(s.window.bytes), 0, int64(size)
	return inflate(codec, s.window.bytes, raw.bytes)
}

func openZstd(from io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

// close ends the use of s, which may be nil.
func (s *stream) close() {
	if s == nil {
		return
	}
	s.detach().release()
	if s.inflater != nil {
		_ = s.inflater.Close()
	}
}

func (s *stream) readAt(buffer []byte, offset int64) error {
	if offset < s.inflated || int64(len(buffer)) > s.size-offset {
		return errBuffer
	}
	if s.inflater == nil {
		return readAt(s.from, buffer, s.start+offset)
	}
	_, err := io.CopyN(io.Discard, s.inflater, offset-s.inflated)
	if err == nil {
		_, err = io.ReadFull(s.inflater, buffer)
	}
	if s.inflated = offset + int64(len(buffer)); err == nil && s.inflated == s.size {
		// Reading past the end lets the decompressor reach its checksum.
		if _, err = io.CopyN(io.Discard, s.inflater, 1); errors.Is(err, io.EOF) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("the data cannot be decompressed: %w", err)
	}
	return nil
}

// slice returns the bytes from..to, which last until the next call.
func (s *stream) slice(from, to int) ([]byte, error) {
	if from < s.offset || int64(to) > s.size {
		return nil, errBuffer
	}
	if s.window == nil || to > s.offset+len(s.window.bytes) {
		window, have := newBuffer(min(max(to-from, s.least), int(s.size)-from)), 0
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

// readAll grows its result as bytes arrive, so that a false size costs little. It closes s.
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
