// Package store deals with local and S3 files: listing, reading, locking, atomic publishing,
// and telling our own outputs from data.
package store

import (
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

	content content
}

// content is where a file's bytes are.
type content interface {
	open(ctx context.Context, f File) (Reader, error)
	digest(ctx context.Context, f File) (string, error)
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

var errChanged = errors.New("it changed during the run")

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
func (f File) Open(ctx context.Context) (Reader, error) { return f.content.open(ctx, f) }

// Remote reports whether reading the file costs network requests.
func (f File) Remote() bool {
	_, remote := f.content.(object)
	return remote
}

// Digest returns a text that changes whenever the file's content does.
func (f File) Digest(ctx context.Context) (string, error) { return f.content.digest(ctx, f) }

// digestBuffers are small enough to stay in the CPU's cache between the read and the hash.
var digestBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func hashContent(ctx context.Context, f File) (string, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	buffer := digestBuffers.Get().(*[256 << 10]byte)
	defer digestBuffers.Put(buffer)
	hash := xxh3.New()
	for at := int64(0); at < r.Size(); at += int64(len(buffer)) {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		part := buffer[:min(int64(len(buffer)), r.Size()-at)]
		if _, err := r.ReadAt(part, at); err != nil {
			return "", err
		}
		_, _ = hash.Write(part)
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), nil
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

func (d onDisk) open(_ context.Context, f File) (Reader, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, readError(f.Path, err)
	}
	r := diskReader{file, f.Path, f.Size, d}
	if err := r.checkUnchanged(); err != nil {
		file.Close()
		return nil, readError(f.Path, err)
	}
	return r, nil
}

func (onDisk) digest(ctx context.Context, f File) (string, error) { return hashContent(ctx, f) }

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
	file   *os.File
	path   string
	size   int64
	onDisk // zero for a file that nothing else can reach
}

func (r diskReader) Size() int64  { return r.size }
func (r diskReader) Close() error { return r.file.Close() }

func (r diskReader) ReadAt(p []byte, offset int64) (int, error) {
	return readWithin(p, offset, r.size, func(p []byte) error {
		_, err := r.file.ReadAt(p, offset)
		if errors.Is(err, io.EOF) {
			err = errChanged
		} else if err == nil {
			// A write moves the file's times before its bytes, so a look after the read is enough.
			err = r.checkUnchanged()
		}
		if err != nil {
			return readError(r.path, err)
		}
		return nil
	})
}

func (r diskReader) checkUnchanged() error {
	if r.listed == nil {
		return nil
	}
	now, err := r.file.Stat()
	if err == nil && !r.sameContent(r.path, now) {
		return errChanged
	}
	return err
}

// readWithin calls fill for the part of p that lies in a file of the given size. An offset outside
// the file comes from damaged content, so it is not a ReadError.
func readWithin(p []byte, offset, size int64, fill func(p []byte) error) (int, error) {
	if offset < 0 || offset > size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), size-offset))
	if n > 0 {
		if err := fill(p[:n]); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
