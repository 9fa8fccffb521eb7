package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// object is one version of an object on S3.
type object struct {
	bucket *bucket
	key    string
	etag   string
}

func unquoted(etag string) string { return strings.Trim(etag, `"`) }

type objectReader struct {
	object
	ctx  context.Context
	size int64
	last atomic.Pointer[extent]
	next atomic.Int64 // where the last read ended
}

func (o object) open(ctx context.Context, f File) (Reader, error) {
	return &objectReader{object: o, ctx: ctx, size: f.Size}, nil
}

func (o object) digest(_ context.Context, f File) (string, error) {
	if o.etag == "" {
		return "", &ReadError{f.Path, errors.New("the S3 server gave no ETag")}
	}
	return unquoted(o.etag), nil
}

func (r *objectReader) Size() int64  { return r.size }
func (r *objectReader) Close() error { return nil }

func (r *objectReader) ReadAt(p []byte, offset int64) (int, error) {
	return readWithin(p, offset, r.size, func(p []byte) error {
		continues := r.next.Swap(offset+int64(len(p))) == offset
		for len(p) > 0 {
			e := r.bucket.cache.find(r, offset, int64(len(p)), continues)
			if e == nil {
				return r.fetch(p, offset)
			}
			content, err := e.content()
			if err != nil {
				r.bucket.cache.forget(e)
				if e.ctx.Err() != nil && r.ctx.Err() == nil {
					continue // only the reader that asked for it was cancelled
				}
				return err
			}
			r.last.Store(e)
			n := copy(p, content[offset-e.start:])
			p, offset = p[n:], offset+int64(n)
		}
		return nil
	})
}

// fetch fills p, and carries on from where a response breaks off.
func (r *objectReader) fetch(p []byte, offset int64) error {
	for len(p) > 0 {
		err := r.bucket.try(r.ctx, func() error {
			n, err := r.get(p, offset)
			if n == 0 {
				return err
			}
			p, offset = p[n:], offset+int64(n)
			return nil
		})
		if status(err) == http.StatusNotFound || status(err) == http.StatusRequestedRangeNotSatisfiable {
			err = errChanged
		}
		if err != nil {
			return &ReadError{r.bucket.url(r.key), err}
		}
	}
	return nil
}

func (r *objectReader) get(p []byte, offset int64) (int, error) {
	span := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	request := &s3.GetObjectInput{Bucket: &r.bucket.name, Key: &r.key, Range: new("bytes=" + span)}
	got, err := r.bucket.client.GetObject(r.ctx, request, r.bucket.inRegion)
	if err != nil {
		return 0, err
	}
	defer got.Body.Close()
	// The answer's ETag is checked here, since servers differ in what If-Match they take.
	if unquoted(aws.ToString(got.ETag)) != unquoted(r.etag) {
		return 0, errChanged
	}
	if whole := int64(len(p)) == r.size; !whole && !strings.HasPrefix(aws.ToString(got.ContentRange), "bytes "+span+"/") {
		return 0, errors.New("it ignores ranges")
	}
	return io.ReadFull(got.Body, p)
}
