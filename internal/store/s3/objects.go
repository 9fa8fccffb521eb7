package s3

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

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

const (
	// maxPut is the most that S3 takes in one request.
	maxPut = 5 << 30
	// putIDKey is the metadata key of a random ID, by which a run recognises its own put.
	putIDKey = "plabatch-put"
)

// CheckWritable starts a multipart upload, which needs the same permission as a put and changes no object.
func (b *bucket) CheckWritable(ctx context.Context, key string) error {
	upload, err := call(ctx, b, b.client.CreateMultipartUpload, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: &key})
	if status(err) == http.StatusNotImplemented {
		return nil
	}
	if err == nil {
		// Aborting needs its own permission. Without it an empty upload stays open.
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: upload.UploadId}, b.inRegion)
	}
	return err
}

func (b *bucket) Put(ctx context.Context, key string, old store.Object, content *os.File) error {
	request, err := putRequest(content)
	if err != nil {
		return err
	}
	request.Bucket, request.Key = &b.name, &key
	existed := old != store.Object{}
	// This check is the only protection on a server that ignores the condition.
	if _, err := b.checkUnchanged(ctx, request, old); err != nil {
		return err
	}
	conditions := []*string{&old.ETag, new(unquoted(old.ETag))} // DigitalOcean Spaces takes only the second
	if !existed {
		request.IfNoneMatch, conditions = new("*"), []*string{nil}
	}
	send := func() error {
		request.Body = io.NewSectionReader(content, 0, *request.ContentLength)
		_, err := b.client.PutObject(ctx, request, b.inRegion)
		return err
	}
	var refused error
	for _, request.IfMatch = range conditions {
		if refused = b.retry(ctx, send); status(refused) == http.StatusNotImplemented {
			// A directory bucket takes no MD5.
			request.ContentMD5, request.ChecksumAlgorithm = nil, types.ChecksumAlgorithmCrc32
			refused = b.retry(ctx, send)
		}
		if !slices.Contains([]int{http.StatusPreconditionFailed, http.StatusConflict, http.StatusNotFound}, status(refused)) {
			break
		}
		if done, err := b.checkUnchanged(ctx, request, old); done || err != nil {
			return err
		}
		if status(refused) != http.StatusPreconditionFailed {
			break
		}
	}
	switch code := status(refused); {
	case code == http.StatusPreconditionFailed && !existed:
		return errors.New("it exists and cannot be read; allow s3:GetObject on it")
	case code == http.StatusPreconditionFailed, code == http.StatusNotImplemented:
		return fmt.Errorf("%w; it does not support conditional writes, so write locally and copy the file", refused)
	}
	return refused
}

// checkUnchanged returns store.ErrBusy if the object is no longer old, which is zero for none. It
// reports done if the request itself wrote the object, as when the response to an attempt was lost.
func (b *bucket) checkUnchanged(ctx context.Context, request *s3.PutObjectInput, old store.Object) (done bool, err error) {
	now, err := b.head(ctx, *request.Key)
	denied := status(err) == http.StatusForbidden
	switch {
	case denied || status(err) == http.StatusNotFound: // without s3:ListBucket, a missing object is a 403
		now = &s3.HeadObjectOutput{}
	case err != nil:
		return false, err
	case now.Metadata[putIDKey] == request.Metadata[putIDKey]:
		return true, nil
	}
	// A 403 may also mean that the credentials have expired, which the put will show.
	if unquoted(aws.ToString(now.ETag)) != unquoted(old.ETag) && !denied {
		return false, store.ErrBusy
	}
	return false, nil
}

// putRequest returns a request with the length, type and checksum of content.
func putRequest(content *os.File) (*s3.PutObjectInput, error) {
	hash := md5.New()
	size, err := io.Copy(hash, content)
	if err != nil {
		return nil, err
	}
	if size > maxPut {
		return nil, errors.New("it is over the 5 GiB that S3 takes at once; write it locally and copy it")
	}
	start := make([]byte, min(size, 512))
	if _, err := content.ReadAt(start, 0); err != nil {
		return nil, err
	}
	return &s3.PutObjectInput{
		ContentLength: &size,
		ContentType:   new(http.DetectContentType(start)),
		ContentMD5:    new(base64.StdEncoding.EncodeToString(hash.Sum(nil))),
		Metadata:      map[string]string{putIDKey: rand.Text()},
	}, nil
}
