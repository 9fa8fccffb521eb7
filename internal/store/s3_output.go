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
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zeebo/xxh3"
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
	journalLock *lock // nil without a journal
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
	return &Output{destination: o, previous: o.previous, journal: o.claimJournal()}, nil
}

// inspect returns the object at key, if there is one, or the reason not to replace it.
func (o *s3Output) inspect(ctx context.Context, key string) (File, error) {
	f, _, err := o.bucket.stat(ctx, key)
	if err != nil {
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

// claimJournal returns the journal's path. A run does without one if the user has no cache folder,
// or another run on this machine is using it.
func (o *s3Output) claimJournal() string {
	cache, err := os.UserCacheDir()
	if err != nil || os.MkdirAll(filepath.Join(cache, "plabatch"), 0o700) != nil {
		return ""
	}
	name := filepath.Join(cache, "plabatch", fmt.Sprintf("%016x", xxh3.HashString(o.bucket.endpoint+" "+o.bucket.url(o.key))))
	held, err := tryLock(beside(name, "lock"))
	if err != nil {
		return ""
	}
	o.journalLock = &held
	return beside(name, "journal")
}

func (o *s3Output) create() (*os.File, error) { return ScratchFile() }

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
	hash := md5.New()
	size, err := io.Copy(hash, draft)
	if err != nil {
		return err
	}
	if size > maxPut {
		return errors.New("it is over the 5 GiB that S3 takes at once; write it locally and copy it")
	}
	b, mark := o.bucket, rand.Text()
	request := &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, ContentLength: &size,
		ContentMD5: new(base64.StdEncoding.EncodeToString(hash.Sum(nil))),
		Metadata:   map[string]string{putMark: mark},
	}
	old, existed := previous.content.(object)
	if existed {
		request.IfMatch = &old.etag
	} else {
		request.IfNoneMatch = new("*")
	}
	err = b.try(ctx, func() error {
		request.Body = io.NewSectionReader(draft, 0, size)
		_, err := b.client.PutObject(ctx, request, b.inRegion)
		return err
	})
	if code := status(err); code != http.StatusPreconditionFailed && code != http.StatusConflict && (code != http.StatusNotFound || !existed) {
		return err
	}
	// If the answer to our first attempt was lost, the rival is ourselves.
	if now, err := b.head(ctx, key); err == nil && now.Metadata[putMark] == mark {
		return nil
	}
	return ErrBusy
}

func (o *s3Output) release() error {
	if o.journalLock == nil {
		return nil
	}
	return o.journalLock.unlock()
}
