// Package s3 implements store.Bucket with the AWS SDK. A program enables s3:// paths with
//
//	store.RegisterS3(s3.Backend{}.Open)
package s3

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"plabatch/internal/store"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

// Backend opens buckets, with the usual AWS environment variables and configuration files.
type Backend struct {
	// Timeout is how long a connection may be idle, and how long a request is retried after its first
	// failure. With the one retry that net/http makes, a server that hangs costs three times this.
	// Zero means 6 seconds.
	Timeout time.Duration
}

// The SDK's own messages for these can quote secrets.
var (
	errSettings    = errors.New("the AWS settings are not valid; check the AWS_* variables, the profile and the files in ~/.aws")
	errCredentials = errors.New("found no usable AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	errEndpoint    = errors.New("AWS_ENDPOINT_URL must be an http:// or https:// URL without credentials")
)

// bucket is a connection to one bucket.
type bucket struct {
	name     string
	endpoint string // empty for AWS itself
	client   *s3.Client
	region   atomic.Pointer[string]
	timeout  time.Duration
}

// Open returns a client of one bucket. It makes no request.
func (backend Backend) Open(ctx context.Context, name string) (store.Bucket, error) {
	b := &bucket{name: name, timeout: cmp.Or(backend.Timeout, 6*time.Second)}
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(httpClient(b.timeout)),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // the other modes replace the dialler
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, errSettings
	}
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

func (b *bucket) Endpoint() string { return b.endpoint }

// inRegion is the option that every request takes.
func (b *bucket) inRegion(o *s3.Options) { o.Region = *b.region.Load() }

func httpClient(timeout time.Duration) *awshttp.BuildableClient {
	dialer := net.Dialer{Timeout: timeout}
	return awshttp.NewBuildableClient().WithReadTimeout(0).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = t.MaxIdleConns
		t.IdleConnTimeout = timeout / 2
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn, timeout}, nil
		}
	})
}

// idleTimeoutConn fails when no bytes move in either direction. The SDK's read timeout would
// also end a long upload.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
