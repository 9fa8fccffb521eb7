package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"plabatch/internal/store"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// call runs one of the client's operations with retries.
func call[In, Out any](ctx context.Context, b *bucket, operation func(context.Context, In, ...func(*s3.Options)) (Out, error), in In) (out Out, err error) {
	err = b.retry(ctx, func() error {
		out, err = operation(ctx, in, b.inRegion)
		return err
	})
	return out, err
}

// retry repeats a request while its errors are transient, and returns an error for the user. The
// SDK's retries do not cover the reading of a body, and are limited in number, not in time.
func (b *bucket) retry(ctx context.Context, request func() error) error {
	var deadline time.Time
	for backoff := b.timeout / 128; ; backoff = min(2*backoff, b.timeout/6) {
		err := request()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(b.timeout)
		}
		if again := b.followRegion(err) || transient(err); !again || !time.Now().Before(deadline) {
			return b.userError(err)
		}
		// Jitter keeps the requests of a run, and of other shards, from retrying at the same moment.
		select {
		case <-time.After(min(backoff/2+rand.N(backoff), time.Until(deadline))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func transient(err error) bool {
	// S3 returns 409 for a write that overlaps another, and asks for a retry.
	if resp := response(err); resp != nil && (resp.StatusCode == http.StatusConflict || resp.StatusCode == http.StatusTooManyRequests) {
		return true
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// response returns the server's response to a failed request, or nil if there was none.
func response(err error) *http.Response {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.HTTPStatusCode() != 0 {
		return failure.Response.Response
	}
	return nil
}

// followRegion moves to the bucket's region if the server names another, and reports whether it did.
func (b *bucket) followRegion(err error) bool {
	resp := response(err)
	if resp == nil || resp.StatusCode != http.StatusMovedPermanently && resp.StatusCode != http.StatusBadRequest {
		return false
	}
	region := resp.Header.Get("X-Amz-Bucket-Region")
	return region != "" && *b.region.Swap(&region) != region
}

// StatusError is an error status from the server. It leaves out the server's text, which can echo the
// request's credentials.
type StatusError struct {
	Status int
	Code   string
}

func (r *StatusError) Error() string {
	text := fmt.Sprintf("the S3 server returned %d %.40q", r.Status, r.Code)
	switch {
	case r.Code == "InvalidObjectState":
		text += "; the object is archived, as in Glacier, so restore it first"
	case r.Status == http.StatusForbidden:
		text += "; check the AWS credentials and what they permit"
	}
	return text
}

// Is makes a 403 match fs.ErrPermission.
func (r *StatusError) Is(target error) bool {
	return target == fs.ErrPermission && r.Status == http.StatusForbidden
}

// status returns the HTTP status behind an error from retry, or 0.
func status(err error) int {
	if r, ok := errors.AsType[*StatusError](err); ok {
		return r.Status
	}
	return 0
}

func (b *bucket) userError(err error) error {
	if errors.Is(err, errCredentials) {
		return errCredentials
	}
	if resp := response(err); resp != nil && resp.StatusCode >= http.StatusMultipleChoices {
		r := &StatusError{resp.StatusCode, http.StatusText(resp.StatusCode)}
		if failure, ok := errors.AsType[smithy.APIError](err); ok {
			r.Code = failure.ErrorCode()
		}
		return r
	}
	if _, local := errors.AsType[*fs.PathError](err); local || errors.Is(err, store.ErrChanged) {
		return err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("no valid response from S3 at %s: %w", cmp.Or(b.endpoint, "AWS"), err)
}
