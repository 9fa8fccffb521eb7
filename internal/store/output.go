package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

const rejectedSuffix = ".rejected"

var (
	// ErrBusy means that another run holds the output, or where there are no locks, has replaced it
	// since the claim.
	ErrBusy = errors.New("another run is writing it, or has just replaced it")
	// ErrForeign means that the output's place is taken by a file of another kind.
	ErrForeign = errors.New("it exists and is not an earlier output of this kind; remove it or choose another name")

	errFolder   = errors.New("it is a folder; name a file in it")
	errFinished = errors.New("the draft is finished")
)

// Output is the right to replace one file. It is for one goroutine at a time.
type Output struct {
	path        string
	destination destination
	previous    File
	journal     string
	draft       *Draft
}

// destination is a local file, a device or an object on S3.
type destination interface {
	// create returns an empty file for a draft.
	create() (*os.File, error)
	publish(ctx context.Context, draft *os.File) error
	reject(ctx context.Context, draft *os.File) error
	// release removes what the claim and its drafts have left.
	release() error
}

// Claim prepares to replace the file at a local path or s3:// URL, and reports now what would keep
// it from doing so later. A file that is there must be empty or replaceable.
func Claim(ctx context.Context, path string, replaceable func(Reader) bool) (*Output, error) {
	claim := func() (*Output, error) { return claimLocal(ctx, path, replaceable) }
	if IsURL(path) {
		name, key, err := splitURL(path)
		if err != nil {
			return nil, err // without the path, which may hold a secret
		}
		claim = func() (*Output, error) { return claimObject(ctx, name, key, replaceable) }
	}
	o, err := claim()
	if err != nil {
		return nil, writeError(path, err)
	}
	o.path = path
	return o, nil
}

// guard tells the files that may be replaced.
type guard func(Reader) bool

// check returns ErrForeign unless f may be replaced.
func (replaceable guard) check(ctx context.Context, f File) error {
	if f.Size == 0 {
		return nil
	}
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	watched := &watchedReader{Reader: r}
	if replaceable(watched) {
		return nil
	}
	if failure := watched.failure.Load(); failure != nil {
		return failure
	}
	return ErrForeign
}

// watchedReader remembers a failure of the medium, which must not pass for foreign content.
type watchedReader struct {
	Reader
	failure atomic.Pointer[ReadError]
}

func (r *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	if failure, ok := errors.AsType[*ReadError](err); ok {
		r.failure.Store(failure)
	}
	return n, err
}

// Previous returns the file that the output would replace, unless there is none or it is empty.
func (o *Output) Previous() (File, bool) { return o.previous, o.previous.Size > 0 }

// JournalPath names a hidden local file in which a run can keep what it needs to resume. It is
// empty if there is no place for one, as for /dev/null.
func (o *Output) JournalPath() string { return o.journal }

// Create starts a draft, in place of any unpublished one.
func (o *Output) Create() (*Draft, error) {
	o.discard()
	file, err := o.destination.create()
	if err != nil {
		return nil, writeError(o.path, err)
	}
	o.draft = &Draft{o, file, bufio.NewWriterSize(file, 64<<10)}
	return o.draft, nil
}

func (o *Output) discard() {
	if o.draft != nil {
		o.draft.file.Close()
		o.draft = nil
	}
}

// Close discards an unpublished draft and gives up the claim. Further calls do nothing.
func (o *Output) Close() error {
	o.discard()
	if o.destination == nil {
		return nil
	}
	err := o.destination.release()
	o.destination = nil
	if err != nil {
		return fmt.Errorf("cannot clear up beside %q: %w", o.path, err)
	}
	return nil
}

// Draft is the next content of an output. After a failed write it cannot be published.
type Draft struct {
	output *Output
	file   *os.File
	buffer *bufio.Writer
}

func (d *Draft) Write(p []byte) (int, error) {
	if d.output.draft != d {
		return 0, writeError(d.output.path, errFinished)
	}
	n, err := d.buffer.Write(p)
	if err != nil {
		err = writeError(d.output.path, err)
	}
	return n, err
}

// Publish replaces the output atomically and durably, and removes an outdated <out>.rejected.
func (d *Draft) Publish(ctx context.Context) error {
	return d.finish(ctx, d.output.path, destination.publish)
}

// Reject publishes to <out>.rejected, and leaves the output as it is.
func (d *Draft) Reject(ctx context.Context) error {
	return d.finish(ctx, d.output.path+rejectedSuffix, destination.reject)
}

func (d *Draft) finish(ctx context.Context, path string, send func(destination, context.Context, *os.File) error) error {
	if d.output.draft != d {
		return writeError(path, errFinished)
	}
	defer d.output.discard()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := d.buffer.Flush()
	if err == nil {
		_, err = d.file.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = send(d.output.destination, ctx, d.file)
	}
	if err != nil {
		return writeError(path, err)
	}
	return nil
}
