package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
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

// listingPage is the most keys that S3 lists in one response.
const listingPage = 1000

// buckets keeps a connection to each bucket among the inputs.
type buckets map[string]*bucket

// list returns the objects of an s3:// input.
func (open buckets) list(ctx context.Context, input string) (*listing, error) {
	name, key, err := splitURL(input)
	if err != nil {
		return nil, err
	}
	if open[name] == nil {
		if open[name], err = openBucket(ctx, name); err != nil {
			return nil, &ReadError{input, err}
		}
	}
	found, err := open[name].find(ctx, key)
	if err != nil {
		return nil, &ReadError{input, err}
	}
	return found, nil
}

func objectEntry(f File) entry {
	return entry{File: f, address: f.Path, resolved: f.Path, identity: f.Path}
}

// find tries key as an object, then as a folder, then as a glob.
func (b *bucket) find(ctx context.Context, key string) (*listing, error) {
	named := &listing{volume: b}
	var refused error
	if key != "" && !strings.HasSuffix(key, "/") {
		switch f, exists, err := b.stat(ctx, b.root+key); {
		case denied(err): // a policy for a prefix need not cover its name without the slash
			refused = err
		case err != nil:
			return nil, err
		case exists:
			named.entries = []entry{objectEntry(f)}
			if f.Size > 0 { // some tools mark a folder with an empty object
				return named, nil
			}
		}
	}
	found, err := b.search(ctx, folderSearch(b.root+key))
	if err == nil && len(found.entries) == 0 && strings.ContainsAny(key, wildcards) {
		found, err = b.glob(ctx, key)
	}
	if err != nil || len(found.entries)+len(found.marked) > 0 {
		return found, err
	}
	return named, refused
}

func (b *bucket) glob(ctx context.Context, key string) (*listing, error) {
	var failure error
	s, err := globSearch(b.root+key, func(folder string) bool {
		exists, err := b.hasFolder(ctx, folder+"/")
		if !denied(err) {
			failure = cmp.Or(failure, err)
		}
		return exists
	})
	if err = cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return b.search(ctx, s)
}

func (b *bucket) search(ctx context.Context, s search) (*listing, error) {
	l := &listing{volume: b, search: &s, address: s.root, resolved: s.root, markers: map[string][]string{}}
	query := Query{Folder: b.key(s.root), Prefix: s.literalStart()}
	_, err := b.List(ctx, query, func(o Object) {
		base := strings.TrimPrefix(o.Key, query.Folder)
		folder := ""
		for name := range strings.SplitSeq(base, "/") {
			l.noteName(folder, name)
			folder += name + "/"
		}
		if !strings.HasSuffix(o.Key, "/") && !strings.HasSuffix(o.Key, "_$folder$") && s.selects(base) {
			l.entries = append(l.entries, objectEntry(s.file(base, o.Size, object{b, o})))
		}
	})
	if query.Prefix != "" {
		delete(l.markers, s.root) // only some of its names were listed
	}
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
		// An empty object marks a folder if there are keys below it, or it is not named like a file.
		_, hasChildren := l.markers[e.Path+"/"]
		return e.Size == 0 && (hasChildren || path.Ext(e.Base) == "" || isPartition(path.Base(e.Base)))
	})
	return l, err
}

func (b *bucket) hasFolder(ctx context.Context, folder string) (exists bool, err error) {
	_, err = b.List(ctx, Query{Folder: b.key(folder), Limit: 1}, func(Object) { exists = true })
	return exists, err
}

func (b *bucket) children(ctx context.Context, folder string, limit int) (files []File, err error) {
	_, err = b.List(ctx, Query{Folder: b.key(folder), Shallow: true, Limit: limit}, func(o Object) {
		if f := b.file(o); f.Base != "" && parent(f.Path) == folder {
			files = append(files, f)
		}
	})
	return files, err
}

// markersIn takes one request for most folders, and one for each marker in a very large folder.
func (b *bucket) markersIn(ctx context.Context, folder string) (markers []string, err error) {
	listed := map[string]bool{}
	complete, err := b.List(ctx, Query{Folder: b.key(folder), Shallow: true, Limit: listingPage}, func(o Object) {
		listed[b.root+strings.TrimSuffix(o.Key, "/")] = true
	})
	if denied(err) {
		return nil, nil // access to an object does not include listing the folders above it
	}
	if err != nil {
		return nil, &ReadError{folder, err}
	}
	for _, name := range markerNames {
		exists := listed[folder+name]
		switch {
		case exists || complete:
		case path.Ext(name) == ".json":
			_, exists, err = b.stat(ctx, folder+name)
		default:
			exists, err = b.hasFolder(ctx, folder+name+"/")
		}
		if err != nil && !denied(err) {
			return nil, &ReadError{folder, err}
		}
		if exists {
			markers = append(markers, name)
		}
	}
	return markers, nil
}
