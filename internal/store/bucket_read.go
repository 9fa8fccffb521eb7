package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
)

// object is the content of a file in a bucket.
type object struct {
	bucket *bucket
	Object
}

func (o object) open(ctx context.Context, _ string) (handle, error) {
	return &objectReader{object: o, ctx: ctx}, nil
}

func (o object) digest(path string) (string, error) {
	if o.ETag == "" {
		return "", &ReadError{path, errors.New("the S3 server gave no ETag")}
	}
	return strings.Trim(o.ETag, `"`), nil
}

// objectReader reads an object through its bucket's cache.
type objectReader struct {
	object
	ctx  context.Context
	last atomic.Pointer[extent]
	next atomic.Int64 // where the last read ended
}

func (r *objectReader) Close() error { return nil }

func (r *objectReader) readFull(p []byte, offset int64) error {
	sequential := r.next.Swap(offset+int64(len(p))) == offset
	for len(p) > 0 {
		e := r.bucket.cache.find(r, offset, int64(len(p)), sequential)
		if e == nil {
			return r.bucket.Read(r.ctx, r.Object, p, offset)
		}
		content, err := e.content()
		if err != nil {
			r.bucket.cache.forget(e)
			if e.ctx.Err() != nil && r.ctx.Err() == nil {
				continue // only the reader that requested the extent was cancelled
			}
			return err
		}
		r.last.Store(e)
		n := copy(p, content[offset-e.start:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}
