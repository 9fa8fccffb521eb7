// Package store deals with local and S3 files: listing, reading, locking, atomic publishing,
// and telling our own outputs from data.
package store

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"plabatch/internal/store/delta"
)

// File is an input file.
type File struct {
	Path string // as the user would open it, for messages
	// Base is the slash path within its input. It seeds random choices, so it is the same
	// wherever the input is copied to.
	Base       string
	Name       string // Base, with enough parent folders to make it unique; both are UTF-8
	Size       int64
	Named      bool // given by name, not found in a folder or by a glob
	Partitions []Partition
	Schema     *delta.Schema // of the Delta table that it is in, if any
	Records    *Records      // set in place of any bytes, if its rows are in memory

	content content
}

// content is where a file's bytes are: on disk, in a bucket or in memory.
type content interface {
	open(ctx context.Context, path string) (handle, error)
}

// handle is open content.
type handle interface {
	io.Closer
	// readFull fills p from a range that lies within the file.
	readFull(p []byte, offset int64) error
}

// InMemory returns a file with the given content, which must not change while the file is in use.
func InMemory(name string, data []byte) File {
	escaped := EscapeName(name)
	return File{Path: name, Base: escaped, Name: escaped, Size: int64(len(data)), Named: true, content: private{bytes.NewReader(data)}}
}

// private is content that nothing else can change: memory, or the temporary copy of a pipe. It stays
// open for all its readers.
type private struct{ from io.ReaderAt }

func (c private) open(context.Context, string) (handle, error) { return c, nil }
func (private) Close() error                                   { return nil }

func (c private) readFull(p []byte, offset int64) error {
	_, err := c.from.ReadAt(p, offset)
	return err
}

// Reader reads a file. ReadAt may be called concurrently, and fails with io.EOF or a *ReadError.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// ReadError is a failure of the disk or the network, which says nothing about a file's content.
type ReadError struct {
	Path string
	Err  error
}

func (e *ReadError) Error() string { return fmt.Sprintf("cannot read %q: %v", e.Path, e.Err) }
func (e *ReadError) Unwrap() error { return e.Err }

// ErrChanged means that an input was written to, replaced or deleted after it was listed.
var ErrChanged = errors.New("it changed during the run")

func readError(path string, err error) error { return &ReadError{path, withoutPath(err)} }

func writeError(path string, err error) error {
	return fmt.Errorf("cannot write %q: %w", path, withoutPath(err))
}

// withoutPath drops the operating system's mention of a path, which is unquoted and may be that of
// a hidden file.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return failure.Err
	}
	return err
}

// Open returns a reader of the file as it was listed. A file that has changed since is an error.
func (f File) Open(ctx context.Context) (Reader, error) {
	h, err := f.content.open(ctx, f.Path)
	if err != nil {
		return nil, readError(f.Path, err)
	}
	return fileReader{h, f.Path, f.Size}, nil
}

// fileReader adds the bounds and the errors of a Reader to a handle.
type fileReader struct {
	handle
	path string
	size int64
}

func (r fileReader) Size() int64 { return r.size }

func (r fileReader) ReadAt(p []byte, offset int64) (int, error) {
	// An offset outside the file comes from damaged content, so it is not a ReadError.
	if offset < 0 || offset > r.size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), r.size-offset))
	if n > 0 {
		if err := r.readFull(p[:n], offset); err != nil {
			return 0, readError(r.path, err)
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Remote reports whether reading the file costs network requests.
func (f File) Remote() bool {
	_, remote := f.content.(object)
	return remote
}

// digestBuffers are small enough to stay in the CPU's cache between the read and the hash.
var digestBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// Digest returns a string that changes whenever the file's content does.
func (f File) Digest(ctx context.Context) (string, error) {
	if o, remote := f.content.(object); remote {
		return o.digest(f.Path)
	}
	hash := xxh3.New()
	if err := f.writeTo(ctx, hash); err != nil {
		return "", err
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), nil
}

func (f File) writeTo(ctx context.Context, w io.Writer) error {
	if f.Records != nil {
		return f.Records.writeTo(w)
	}
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	buffer := digestBuffers.Get().(*[256 << 10]byte)
	defer digestBuffers.Put(buffer)
	for at := int64(0); at < f.Size && err == nil; at += int64(len(buffer)) {
		if err = context.Cause(ctx); err == nil {
			_, err = io.CopyBuffer(w, io.NewSectionReader(r, at, int64(len(buffer))), buffer[:])
		}
	}
	return err
}

// onDisk is a local file, as it was when listed.
type onDisk struct {
	listed     fs.FileInfo
	attributes uint64
}

func newOnDisk(path string, info fs.FileInfo) onDisk { return onDisk{info, hashAttributes(path)} }

// hashAttributes hashes a file's extended attributes. Those that cannot be read count as absent.
func hashAttributes(path string) (hash uint64) {
	buffer := digestBuffers.Get().(*[256 << 10]byte)
	defer digestBuffers.Put(buffer)
	n, _ := unix.Listxattr(path, buffer[:])
	for name := range strings.FieldsFuncSeq(string(buffer[:max(n, 0)]), func(r rune) bool { return r == 0 }) {
		n, _ := unix.Getxattr(path, name, buffer[:])
		hash += xxh3.HashSeed(buffer[:max(n, 0)], xxh3.HashString(name))
	}
	return hash
}

func (d onDisk) open(_ context.Context, path string) (handle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := diskReader{file, d}
	if err := r.checkUnchanged(); err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

// sameContent reports whether the file has not been replaced or written to since it was listed.
func (d onDisk) sameContent(path string, now fs.FileInfo) bool {
	before := d.listed
	if !os.SameFile(before, now) || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime()) {
		return false
	}
	// A writer can put the modification time back, but not the change time. That also moves with
	// the file's links, mode, owner and extended attributes.
	a, b := before.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t)
	return changeTime(a) == changeTime(b) || a.Nlink != b.Nlink || a.Mode != b.Mode || a.Uid != b.Uid || a.Gid != b.Gid ||
		d.attributes != hashAttributes(path)
}

type diskReader struct {
	*os.File
	onDisk
}

func (r diskReader) readFull(p []byte, offset int64) error {
	_, err := r.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return ErrChanged
	}
	if err != nil {
		return err
	}
	// A write updates the file's times before its bytes, so one check after the read is enough.
	return r.checkUnchanged()
}

func (r diskReader) checkUnchanged() error {
	now, err := r.Stat()
	if err == nil && !r.sameContent(r.Name(), now) {
		return ErrChanged
	}
	return err
}
