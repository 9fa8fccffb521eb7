package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const rejectedSuffix = ".rejected"

var (
	// ErrBusy means that another run holds the output, or where there are no locks, has replaced it
	// since the claim.
	ErrBusy = errors.New("another run is writing it, or has just replaced it")
	// ErrForeign means that a file of another kind exists at the output's path.
	ErrForeign = errors.New("it exists and is not an earlier output of this kind; remove it or choose another name")

	errFolder   = errors.New("it is a folder; name a file in it")
	errFinished = errors.New("the draft is finished")
)

// Output is an exclusive claim to replace one file. It is not safe for concurrent use.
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
	// release removes the claim's lock and temporary files.
	release() error
}

// Claim prepares to replace the file at a local path or s3:// URL, and fails early if publishing would. An
// existing file must be empty or replaceable.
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

// overwriteCheck reports whether an existing file may be replaced.
type overwriteCheck func(Reader) bool

// check returns ErrForeign unless f may be replaced.
func (replaceable overwriteCheck) check(ctx context.Context, f File) error {
	if f.Size == 0 {
		return nil
	}
	r, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	if replaceable(r) {
		return nil
	}
	// An I/O error must not be mistaken for foreign content.
	if failure := r.(*fileReader).failure.Load(); failure != nil {
		return failure
	}
	return ErrForeign
}

// Previous returns the file that the output would replace, unless there is none or it is empty.
func (o *Output) Previous() (File, bool) { return o.previous, o.previous.Size > 0 }

// JournalPath names a hidden local file in which a run can keep what it needs to resume. It is empty if there
// can be none, as for /dev/null.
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

// The keys that mark our own outputs in a Parquet footer.
const (
	ModelsKey      = "plabatch.models"
	EvaluationKey  = "plabatch.evaluation"
	SuspectsKey    = "plabatch.suspects"
	PredictionsKey = "plabatch.predictions"
)

// ByteOrderMark begins our CSV files, since Excel would otherwise not read them as UTF-8.
const ByteOrderMark = "\ufeff"

// csvHeaders match the first lines of our CSV files, which have no place for a key.
var csvHeaders = map[string]*regexp.Regexp{
	PredictionsKey: regexp.MustCompile(`_prediction"?,[^\n]*_score"?[,\n]`),
	EvaluationKey:  regexp.MustCompile(`^classifier,file,(key,)?label,on,rows,accuracy,`),
	SuspectsKey:    regexp.MustCompile(`^file,row,id,label,given,predicted,score,`),
}

// HasHeader reports whether r is a CSV file of ours, of the kind that a key marks in Parquet.
func HasHeader(r Reader, key string) bool {
	if !StartsWith(r, ByteOrderMark) {
		return false
	}
	line, _ := bufio.NewReader(io.NewSectionReader(r, int64(len(ByteOrderMark)), 16<<20)).ReadString('\n') // an unreadable file has none
	return csvHeaders[key].MatchString(line)
}

// IsResultCSV reports whether r is a CSV file of ours.
func IsResultCSV(r Reader) bool {
	return HasHeader(r, PredictionsKey) || HasHeader(r, EvaluationKey) || HasHeader(r, SuspectsKey)
}

// maxFooter bounds what a damaged length can make HasKey allocate.
const maxFooter = 256 << 20

// StartsWith reports whether a file begins with the given text.
func StartsWith(r io.ReaderAt, start string) bool {
	found := make([]byte, len(start))
	n, _ := r.ReadAt(found, 0) // a short or unreadable file does not
	return string(found[:n]) == start
}

// HasKey reports whether r is a Parquet file with the given key in its footer.
func HasKey(r Reader, key string) (found bool) {
	var tail [8]byte
	end := r.Size() - int64(len(tail))
	if _, err := r.ReadAt(tail[:], end); err != nil || string(tail[4:]) != "PAR1" {
		return false
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > min(end, maxFooter) {
		return false
	}
	footer := make([]byte, length)
	// Thrift stores strings verbatim, so the footers of data files need no parsing.
	if _, err := r.ReadAt(footer, end-length); err != nil || !bytes.Contains(footer, []byte(key)) {
		return false
	}
	// Arrow panics on some schemas, but on none that we write.
	defer func() { _ = recover() }()
	parsed, err := metadata.NewFileMetaData(footer, nil)
	return err == nil && parsed.KeyValueMetadata().FindValue(key) != nil
}
