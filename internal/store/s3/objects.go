package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"plabatch/internal/store"
)

func (b *bucket) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	return call(ctx, b, b.client.HeadObject, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
}

func (b *bucket) Stat(ctx context.Context, key string) (store.Object, bool, error) {
	head, err := b.head(ctx, key)
	if status(err) == http.StatusNotFound {
		return store.Object{}, false, nil
	}
	if err != nil {
		return store.Object{}, false, err
	}
	return store.Object{Key: key, Size: aws.ToInt64(head.ContentLength), ETag: aws.ToString(head.ETag)}, true, nil
}

func (b *bucket) List(ctx context.Context, q store.Query, visit func(store.Object)) (bool, error) {
	request := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(q.Folder + q.Prefix)}
	if q.Shallow {
		request.Delimiter = new("/")
	}
	if q.Limit > 0 && q.Limit < 1000 {
		request.MaxKeys = new(int32(q.Limit))
	}
	for listed := 0; q.Limit <= 0 || listed < q.Limit; {
		page, err := call(ctx, b, b.client.ListObjectsV2, request)
		if q.Prefix != "" && listed == 0 && (status(err) == http.StatusBadRequest || status(err) == http.StatusNotImplemented) {
			q.Prefix = "" // a directory bucket takes only prefixes that end in a slash
			return b.List(ctx, q, visit)
		}
		if err != nil {
			return false, err
		}
		for _, o := range page.Contents {
			visit(store.Object{Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), ETag: aws.ToString(o.ETag)})
		}
		for _, folder := range page.CommonPrefixes {
			visit(store.Object{Key: aws.ToString(folder.Prefix)})
		}
		if !aws.ToBool(page.IsTruncated) {
			return true, nil
		}
		listed += len(page.Contents) + len(page.CommonPrefixes)
		next := aws.ToString(page.NextContinuationToken)
		if stuck := next == "" || next == aws.ToString(request.ContinuationToken); stuck && (q.Limit <= 0 || listed < q.Limit) {
			return false, errors.New("the S3 server gave only a part of the listing")
		}
		request.ContinuationToken = &next
	}
	return false, nil
}

// Read resumes from where a response breaks off. Each partial response restarts the retry timeout.
func (b *bucket) Read(ctx context.Context, o store.Object, p []byte, offset int64) error {
	for len(p) > 0 {
		err := b.retry(ctx, func() error {
			n, err := b.get(ctx, o, p, offset)
			if n == 0 {
				return err
			}
			p, offset = p[n:], offset+int64(n)
			return nil
		})
		if status(err) == http.StatusNotFound || status(err) == http.StatusRequestedRangeNotSatisfiable {
			return store.ErrChanged
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) get(ctx context.Context, o store.Object, p []byte, offset int64) (int, error) {
	span := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	got, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &o.Key, Range: new("bytes=" + span)}, b.inRegion)
	if err != nil {
		return 0, err
	}
	defer got.Body.Close()
	// The ETag is checked here, since servers differ in which If-Match values they accept.
	if unquoted(aws.ToString(got.ETag)) != unquoted(o.ETag) {
		return 0, store.ErrChanged
	}
	if whole := int64(len(p)) == o.Size; !whole && !strings.HasPrefix(aws.ToString(got.ContentRange), "bytes "+span+"/") {
		return 0, errors.New("it ignores ranges")
	}
	return io.ReadFull(got.Body, p)
}

func unquoted(etag string) string { return strings.Trim(etag, `"`) }

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key}, b.inRegion)
	return err
}
