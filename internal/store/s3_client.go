package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const s3Scheme = "s3://"

// patience is how long a connection may be silent, and how long a request is retried after its
// first failure. With the one retry that net/http makes, a server that hangs costs three times this.
var patience = 6 * time.Second

// The SDK's own texts for these can quote secrets.
var (
	errSecretInURL = errors.New("an s3:// URL cannot hold credentials or a port; use AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL")
	errSettings    = errors.New("the AWS settings are not valid; check the AWS_* variables, the profile and the files in ~/.aws")
	errCredentials = errors.New("found no usable AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	errEndpoint    = errors.New("AWS_ENDPOINT_URL must be an http:// or https:// URL without credentials")
)

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]{1,15}://`)

// IsURL reports whether a path is a URL, and so not local.
func IsURL(path string) bool { return urlScheme.MatchString(path) }

// splitURL takes an s3:// URL apart, or Hadoop's spelling of one. As with the AWS command, the key is
// not percent-decoded.
func splitURL(address string) (name, key string, err error) {
	scheme, rest, _ := strings.Cut(address, "://")
	if !slices.Contains([]string{"s3", "s3a", "s3n"}, strings.ToLower(scheme)) {
		return "", "", fmt.Errorf("%s:// URLs are not supported; use a local path, or s3:// with AWS_ENDPOINT_URL for a server other than AWS", scheme)
	}
	name, key, _ = strings.Cut(rest, "/")
	if strings.ContainsAny(name, ":@") {
		return "", "", errSecretInURL
	}
	if name == "" || strings.ContainsAny(name, wildcards) {
		return "", "", fmt.Errorf("%q does not name one bucket", address)
	}
	return name, key, nil
}

// bucket is a connection to one bucket.
type bucket struct {
	name     string
	endpoint string // empty for AWS itself
	client   *s3.Client
	region   atomic.Pointer[string]
	cache    *extentCache
}

func openBucket(ctx context.Context, name string) (*bucket, error) {
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(httpClient(patience)),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // the other modes replace the dialler
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, errSettings
	}
	b := &bucket{name: name, cache: newExtentCache()}
	b.region.Store(new(cmp.Or(settings.Region, "us-east-1")))
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		b.endpoint = aws.ToString(o.BaseEndpoint)
		o.UsePathStyle = b.endpoint != ""
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Not every compatible server knows the newer checksums. A put carries an MD5 instead.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.APIOptions = append(o.APIOptions, leaveEncodingUnsigned)
		o.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			credentials, err := settings.Credentials.Retrieve(ctx)
			if err != nil {
				return aws.Credentials{}, errCredentials
			}
			return credentials, nil
		})
	})
	if b.endpoint != "" {
		if u, err := url.Parse(b.endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(b.endpoint, "@?") {
			return nil, errEndpoint
		}
	}
	return b, nil
}

// leaveEncodingUnsigned sets Accept-Encoding after the signing, since Google Cloud Storage and some
// proxies rewrite that header.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	const id = "DisableAcceptEncodingGzip"
	if _, present := stack.Finalize.Get(id); !present {
		return nil
	}
	step, err := stack.Finalize.Remove(id)
	if err != nil {
		return err
	}
	return stack.Finalize.Add(step, middleware.After)
}

func (b *bucket) url(key string) string { return s3Scheme + b.name + "/" + key }

// inRegion is the option that every request takes.
func (b *bucket) inRegion(o *s3.Options) { o.Region = *b.region.Load() }

func httpClient(silence time.Duration) *awshttp.BuildableClient {
	dialer := net.Dialer{Timeout: silence}
	return awshttp.NewBuildableClient().WithReadTimeout(0).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = t.MaxIdleConns
		t.IdleConnTimeout = silence / 2
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, silence}, nil
		}
	})
}

// impatientConn fails when nothing moves in either direction. The SDK's read timeout would also
// end an upload that is going well.
type impatientConn struct {
	net.Conn
	silence time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}

// try repeats a request while its failures may pass, and returns an error fit for the user. The
// SDK's retries do not cover the reading of a body, and are limited in number, not in time.
func (b *bucket) try(ctx context.Context, request func() error) error {
	var giveUp time.Time
	for pause := patience / 128; ; pause = min(2*pause, patience/6) {
		err := request()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(patience)
		}
		if again := b.followRegion(err) || transient(err); !again || !time.Now().Before(giveUp) {
			return b.explain(err)
		}
		// The jitter keeps the many requests of a run, and its fellow shards, from returning together.
		select {
		case <-time.After(min(pause/2+rand.N(pause), time.Until(giveUp))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func transient(err error) bool {
	// S3 answers 409 to a write that met another in flight, and asks for a retry.
	if prediction := response(err); prediction != nil && (prediction.StatusCode == http.StatusConflict || prediction.StatusCode == http.StatusTooManyRequests) {
		return true
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// response returns the server's answer to a failed request, or nil if there was none.
func response(err error) *http.Response {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.HTTPStatusCode() != 0 {
		return failure.Response.Response
	}
	return nil
}

// followRegion moves to the bucket's region if the server names another, and reports whether it did.
func (b *bucket) followRegion(err error) bool {
	prediction := response(err)
	if prediction == nil || prediction.StatusCode != http.StatusMovedPermanently && prediction.StatusCode != http.StatusBadRequest {
		return false
	}
	region := prediction.Header.Get("X-Amz-Bucket-Region")
	return region != "" && *b.region.Swap(&region) != region
}

// refusal is an error status from the server. It leaves out the server's text, which can echo the
// request's credentials.
type refusal struct {
	status int
	code   string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the S3 server answered %d %.40q", r.status, r.code)
	switch {
	case r.code == "InvalidObjectState":
		text += "; the object is archived, as in Glacier, so restore it first"
	case r.status == http.StatusForbidden:
		text += "; check the AWS credentials and what they permit"
	}
	return text
}

// status returns the HTTP status behind an error from try, or 0.
func status(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

func (b *bucket) explain(err error) error {
	if errors.Is(err, errCredentials) {
		return errCredentials
	}
	if prediction := response(err); prediction != nil && prediction.StatusCode >= http.StatusMultipleChoices {
		r := &refusal{prediction.StatusCode, http.StatusText(prediction.StatusCode)}
		if failure, ok := errors.AsType[smithy.APIError](err); ok {
			r.code = failure.ErrorCode()
		}
		return r
	}
	if _, local := errors.AsType[*fs.PathError](err); local || errors.Is(err, errChanged) {
		return err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("no proper answer from S3 at %s: %w", cmp.Or(b.endpoint, "AWS"), err)
}
