package store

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

	"plabatch/internal/sched/arena"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// maxPut is the most that S3 takes in one request.
	maxPut = 5 << 30
	// putMark is the metadata key by which a run knows its own put.
	putMark = "plabatch-put"
)

// s3Output is an object, replaced only if it is still what it was at the claim.
type s3Output struct {
	bucket      *bucket
	key         string
	guard       guard
	previous    File
	journalLock lock
}

func claimS3(ctx context.Context, name, key string, replaceable guard) (*Output, error) {
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, errFolder
	}
	b, err := openBucket(ctx, name)
	if err != nil {
		return nil, err
	}
	o := &s3Output{bucket: b, key: key, guard: replaceable}
	if o.previous, err = o.inspect(ctx, key); err != nil {
		return nil, err
	}
	if err := o.rehearse(ctx); err != nil {
		return nil, err
	}
	output := &Output{destination: o, previous: o.previous}
	output.journal, o.journalLock = claimCachedJournal(b.endpoint + " " + b.url(key))
	return output, nil
}

// inspect returns the object at key, if there is one, or the reason not to replace it.
func (o *s3Output) inspect(ctx context.Context, key string) (File, error) {
	f, _, err := o.bucket.stat(ctx, o.bucket.url(key))
	// If there is an object after all, the put's condition protects it.
	if err != nil && !absent(err) {
		return File{}, err
	}
	return f, o.guard.check(ctx, f)
}

// rehearse finds a missing bucket or permission. Starting a multipart upload takes the same
// permission as a put, and changes no object.
func (o *s3Output) rehearse(ctx context.Context) error {
	b := o.bucket
	err := b.try(ctx, func() error {
		upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: &o.key}, b.inRegion)
		if err == nil {
			// Aborting takes a permission of its own. Without it an upload of no bytes stays open.
			_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &o.key, UploadId: upload.UploadId}, b.inRegion)
		}
		return err
	})
	if status(err) == http.StatusNotImplemented {
		return nil
	}
	if err != nil {
		return err
	}
	draft, err := o.create()
	if err != nil {
		return err
	}
	return draft.Close()
}

func (o *s3Output) create() (*os.File, error) { return arena.ScratchFile() }

func (o *s3Output) publish(ctx context.Context, draft *os.File) error {
	if err := o.put(ctx, o.key, o.previous, draft); err != nil {
		return err
	}
	// The output is replaced, so the run has succeeded whatever becomes of this.
	b, rejected := o.bucket, o.key+rejectedSuffix
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if f, err := o.inspect(ctx, rejected); err == nil && f.Remote() {
		_, _ = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &rejected}, b.inRegion)
	}
	return nil
}

func (o *s3Output) reject(ctx context.Context, draft *os.File) error {
	previous, err := o.inspect(ctx, o.key+rejectedSuffix)
	if err != nil {
		return err
	}
	return o.put(ctx, o.key+rejectedSuffix, previous, draft)
}

// put uploads the draft if the object at key is still previous, or still absent.
func (o *s3Output) put(ctx context.Context, key string, previous File, draft *os.File) error {
	b := o.bucket
	request, err := putRequest(draft)
	if err != nil {
		return err
	}
	request.Bucket, request.Key = &b.name, &key
	old, existed := previous.content.(object)
	// This look is all the protection there is on a server that ignores the condition.
	if _, err := o.checkRival(ctx, request, old); err != nil {
		return err
	}
	conditions := []*string{&old.etag, new(unquoted(old.etag))} // DigitalOcean Spaces takes only the second
	if !existed {
		request.IfNoneMatch, conditions = new("*"), []*string{nil}
	}
	send := func() error {
		request.Body = io.NewSectionReader(draft, 0, *request.ContentLength)
		_, err := b.client.PutObject(ctx, request, b.inRegion)
		return err
	}
	var refused error
	for _, request.IfMatch = range conditions {
		if refused = b.try(ctx, send); status(refused) == http.StatusNotImplemented {
			// A directory bucket takes no MD5.
			request.ContentMD5, request.ChecksumAlgorithm = nil, types.ChecksumAlgorithmCrc32
			refused = b.try(ctx, send)
		}
		if !slices.Contains([]int{http.StatusPreconditionFailed, http.StatusConflict, http.StatusNotFound}, status(refused)) {
			break
		}
		if done, err := o.checkRival(ctx, request, old); done || err != nil {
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

// checkRival returns ErrBusy if the object is no longer old, which is zero for none. It reports
// whether the object is the request's own, as it is when the answer to an attempt was lost.
func (o *s3Output) checkRival(ctx context.Context, request *s3.PutObjectInput, old object) (done bool, err error) {
	now, err := o.bucket.head(ctx, *request.Key)
	switch {
	case absent(err):
		now = &s3.HeadObjectOutput{}
	case err != nil:
		return false, err
	case now.Metadata[putMark] == request.Metadata[putMark]:
		return true, nil
	}
	// A 403 may also mean that the credentials have expired, which the put will show.
	if unquoted(aws.ToString(now.ETag)) != unquoted(old.etag) && !denied(err) {
		return false, ErrBusy
	}
	return false, nil
}

// absent reports whether a HEAD found nothing. Without s3:ListBucket, S3 says so with a 403.
func absent(err error) bool { return status(err) == http.StatusNotFound || denied(err) }

// putRequest describes a draft's content.
func putRequest(draft *os.File) (*s3.PutObjectInput, error) {
	hash := md5.New()
	size, err := io.Copy(hash, draft)
	if err != nil {
		return nil, err
	}
	if size > maxPut {
		return nil, errors.New("it is over the 5 GiB that S3 takes at once; write it locally and copy it")
	}
	start := make([]byte, min(size, 512))
	if _, err := draft.ReadAt(start, 0); err != nil {
		return nil, err
	}
	return &s3.PutObjectInput{
		ContentLength: &size,
		ContentType:   new(http.DetectContentType(start)),
		ContentMD5:    new(base64.StdEncoding.EncodeToString(hash.Sum(nil))),
		Metadata:      map[string]string{putMark: rand.Text()},
	}, nil
}

func (o *s3Output) release() error { return o.journalLock.unlock() }
