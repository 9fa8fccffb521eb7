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

	"plabatch/internal/store"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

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
