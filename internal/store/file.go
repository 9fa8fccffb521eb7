// Package store lists and reads local and S3 files, and locks and atomically publishes outputs.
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
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/zeebo/xxh3"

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
	Named      bool   // given by name, not found in a folder or by a glob
	Encoding   string // of CSV, by its IANA name; empty for UTF-8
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

// private is content that nothing else can change: memory, or the temporary copy of a pipe. Closing a reader
// leaves it open.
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
	return &fileReader{handle: h, path: f.Path, size: f.Size}, nil
}

// fileReader adds the bounds and the errors of a Reader to a handle.
type fileReader struct {
	handle
	path    string
	size    int64
	failure atomic.Pointer[ReadError] // the latest
}

func (r *fileReader) Size() int64 { return r.size }

func (r *fileReader) ReadAt(p []byte, offset int64) (int, error) {
	// An offset outside the file is caused by damaged content, so it is not a ReadError.
	if offset < 0 || offset > r.size {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), r.size-offset))
	if n > 0 {
		if err := r.readFull(p[:n], offset); err != nil {
			failure := &ReadError{r.path, withoutPath(err)}
			r.failure.Store(failure)
			return 0, failure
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
	if o, remote := f.content.(object); remote && o.ETag == "" {
		return "", &ReadError{f.Path, errors.New("the S3 server gave no ETag")}
	} else if remote {
		return strings.Trim(o.ETag, `"`), nil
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

// Records is rows in memory. Every batch has the schema.
type Records struct {
	Schema  *arrow.Schema
	Batches []arrow.RecordBatch
}

// FromRecords returns a file of record batches, which must stay retained while the file is in use.
func FromRecords(name string, schema *arrow.Schema, batches ...arrow.RecordBatch) File {
	f := InMemory(name, nil)
	f.Records = &Records{schema, batches}
	return f
}

// writeTo writes the records as an IPC stream.
func (r *Records) writeTo(w io.Writer) error {
	stream := ipc.NewWriter(w, ipc.WithSchema(r.Schema))
	for _, batch := range r.Batches {
		if err := stream.Write(batch); err != nil {
			return err
		}
	}
	return stream.Close()
}

// Inputs is the paths of some data, and the Encoding of those files that are CSV.
type Inputs struct {
	Paths    []string
	Encoding string
}

// List returns the files.
func (in Inputs) List(ctx context.Context) ([]File, error) {
	files, err := List(ctx, in.Paths)
	for i := range files {
		files[i].Encoding = in.Encoding
	}
	return files, err
}
