package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// tailSize is how much of an object's end one request fetches for the several reads of a footer.
const tailSize = 32 << 10

// object is one version of an object on S3.
type object struct {
	bucket *bucket
	key    string
	etag   string
}

type objectReader struct {
	object
	ctx  context.Context
	size int64
	tail func() ([]byte, error)
}

func (o object) open(ctx context.Context, f File) (Reader, error) {
	r := &objectReader{object: o, ctx: ctx, size: f.Size}
	r.tail = sync.OnceValues(func() ([]byte, error) {
		tail := make([]byte, r.size-r.tailStart())
		return tail, r.fetch(tail, r.tailStart())
	})
	return r, nil
}

func (o object) digest(_ context.Context, f File) (string, error) {
	if o.etag == "" {
		return "", &ReadError{f.Path, errors.New("the S3 server gave no ETag")}
	}
	return strings.Trim(o.etag, `"`), nil
}

func (r *objectReader) Size() int64      { return r.size }
func (r *objectReader) Close() error     { return nil }
func (r *objectReader) tailStart() int64 { return max(0, r.size-tailSize) }

func (r *objectReader) ReadAt(p []byte, offset int64) (int, error) {
	return readWithin(p, offset, r.size, func(p []byte) error {
		if offset < r.tailStart() {
			return r.fetch(p, offset)
		}
		tail, err := r.tail()
		copy(p, tail[offset-r.tailStart():])
		return err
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
		if status(err) == http.StatusPreconditionFailed || status(err) == http.StatusRequestedRangeNotSatisfiable {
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
	request := &s3.GetObjectInput{Bucket: &r.bucket.name, Key: &r.key, Range: new("bytes=" + span), IfMatch: &r.etag}
	got, err := r.bucket.client.GetObject(r.ctx, request, r.bucket.inRegion)
	if err != nil {
		return 0, err
	}
	defer got.Body.Close()
	// A server that ignores either header would otherwise pass off the wrong bytes.
	if strings.Trim(aws.ToString(got.ETag), `"`) != strings.Trim(r.etag, `"`) {
		return 0, errChanged
	}
	if whole := int64(len(p)) == r.size; !whole && !strings.HasPrefix(aws.ToString(got.ContentRange), "bytes "+span+"/") {
		return 0, errors.New("it ignores ranges")
	}
	return io.ReadFull(got.Body, p)
}
