package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Bucket is a connection to one S3 bucket. Package s3 implements it, so that programs without S3
// paths need not link the AWS SDK. Methods may be called concurrently. A denied request fails with
// an error that matches fs.ErrPermission.
type Bucket interface {
	// Endpoint identifies the server.
	Endpoint() string
	Stat(ctx context.Context, key string) (o Object, exists bool, err error)
	// List visits the objects of a query, and reports whether it reached the last of them.
	List(ctx context.Context, q Query, visit func(Object)) (complete bool, err error)
	// Read fills p from an offset. It returns ErrChanged if the object has been replaced or deleted.
	Read(ctx context.Context, o Object, p []byte, offset int64) error
	// CheckWritable returns the error that a missing bucket or permission would give Put.
	CheckWritable(ctx context.Context, key string) error
	// Put uploads content to key. It returns ErrBusy unless the object there is still previous, which
	// is zero if there was none.
	Put(ctx context.Context, key string, previous Object, content *os.File) error
	Delete(ctx context.Context, key string) error
}

// Object is one version of an object in a bucket.
type Object struct {
	Key  string
	Size int64
	ETag string
}

// Query selects the objects to list.
type Query struct {
	Folder string // empty, or ending in a slash
	// Prefix is how the wanted keys continue after Folder. It is a hint that a server may ignore.
	Prefix string
	// Shallow lists each subfolder as one object, whose key ends in a slash.
	Shallow bool
	// Limit, if positive, lets the listing stop after that many objects.
	Limit int
}

var openS3 = func(context.Context, string) (Bucket, error) {
	return nil, errors.New("this program has no S3 support; copy the files to a local folder, or use the plabatch command")
}

// RegisterS3 enables s3:// URLs. Call it at start-up, before any other function of this package.
func RegisterS3(open func(ctx context.Context, name string) (Bucket, error)) { openS3 = open }

const s3Scheme = "s3://"

var errSecretInURL = errors.New("an s3:// URL cannot hold credentials or a port; use AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL")

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]{1,15}://`)

// IsURL reports whether a path is a URL, and so not local.
func IsURL(path string) bool { return urlScheme.MatchString(path) }

// splitURL parses an s3:// URL, or Hadoop's s3a:// or s3n://. As with the AWS command, the key is
// not percent-decoded. Errors leave out a URL that may hold a secret.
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

// bucket is a volume on S3. Its paths are URLs.
type bucket struct {
	Bucket
	root  string // s3://name/
	cache *extentCache
}

func openBucket(ctx context.Context, name string) (*bucket, error) {
	b, err := openS3(ctx, name)
	return &bucket{b, s3Scheme + name + "/", newExtentCache()}, err
}

func (b *bucket) key(url string) string { return strings.TrimPrefix(url, b.root) }

func (b *bucket) file(o Object) File { return namedFile(b.root+o.Key, o.Size, object{b, o}) }

func (b *bucket) stat(ctx context.Context, url string) (File, bool, error) {
	o, exists, err := b.Stat(ctx, b.key(url))
	if !exists {
		return File{}, false, err
	}
	return b.file(o), true, nil
}
