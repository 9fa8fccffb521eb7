package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// listingPage is the most keys that S3 lists in one answer.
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

// find takes key for an object, else for a folder, else for a glob.
func (b *bucket) find(ctx context.Context, key string) (*listing, error) {
	named := &listing{volume: b}
	var refused error
	if key != "" && !strings.HasSuffix(key, "/") {
		switch f, exists, err := b.stat(ctx, b.url(key)); {
		case denied(err): // the right to a folder need not cover its bare name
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
	found, err := b.search(ctx, folderSearch(b.url(key)))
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
	s, err := globSearch(b.url(key), func(folder string) bool {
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

func (b *bucket) key(url string) string { return strings.TrimPrefix(url, b.url("")) }

func (b *bucket) search(ctx context.Context, s search) (*listing, error) {
	l := &listing{volume: b, search: &s, address: s.root, resolved: s.root, markers: map[string][]string{}}
	root, start := b.key(s.root), s.literalStart()
	visit := func(item types.Object) {
		key := aws.ToString(item.Key)
		base := strings.TrimPrefix(key, root)
		for folder, rest, more := "", base, true; more; {
			var name string
			name, rest, more = strings.Cut(rest, "/")
			l.saw(folder, name)
			folder += name + "/"
		}
		if !strings.HasSuffix(key, "/") && !strings.HasSuffix(key, "_$folder$") && s.selects(base) {
			l.entries = append(l.entries, objectEntry(s.file(base, aws.ToInt64(item.Size), b.object(item))))
		}
	}
	err := b.each(ctx, &s3.ListObjectsV2Input{Prefix: new(root + start)}, math.MaxInt, visit)
	if start != "" && (status(err) == http.StatusBadRequest || status(err) == http.StatusNotImplemented) {
		// A directory bucket takes only prefixes that end in a slash.
		start, err = "", b.each(ctx, &s3.ListObjectsV2Input{Prefix: &root}, math.MaxInt, visit)
	}
	if start != "" {
		delete(l.markers, s.root)
	}
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
		// An empty object marks a folder if there are keys below it, or it is not named like a file.
		_, hasChildren := l.markers[e.Path+"/"]
		return e.Size == 0 && (hasChildren || path.Ext(e.Base) == "" || isPartition(path.Base(e.Base)))
	})
	return l, err
}

func (b *bucket) object(item types.Object) object {
	return object{b, aws.ToString(item.Key), aws.ToString(item.ETag)}
}

// each visits the objects of a query, page by page, until it has seen enough keys.
func (b *bucket) each(ctx context.Context, query *s3.ListObjectsV2Input, enough int, visit func(types.Object)) error {
	for {
		page, err := b.page(ctx, query)
		if err != nil {
			return err
		}
		for _, item := range page.Contents {
			visit(item)
		}
		enough -= len(page.Contents) + len(page.CommonPrefixes)
		if enough <= 0 || !aws.ToBool(page.IsTruncated) {
			return nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(query.ContinuationToken) {
			return errors.New("the S3 server gave only a part of the listing")
		}
		query.ContinuationToken = page.NextContinuationToken
	}
}

func (b *bucket) page(ctx context.Context, query *s3.ListObjectsV2Input) (page *s3.ListObjectsV2Output, err error) {
	query.Bucket = &b.name
	err = b.try(ctx, func() error {
		page, err = b.client.ListObjectsV2(ctx, query, b.inRegion)
		return err
	})
	return page, err
}

func (b *bucket) hasFolder(ctx context.Context, folder string) (bool, error) {
	page, err := b.page(ctx, &s3.ListObjectsV2Input{Prefix: new(b.key(folder)), MaxKeys: new(int32(1))})
	return err == nil && len(page.Contents) > 0, err
}

func (b *bucket) children(ctx context.Context, folder string, enough int) (files []File, err error) {
	err = b.each(ctx, &s3.ListObjectsV2Input{Prefix: new(b.key(folder)), Delimiter: new("/")}, enough, func(item types.Object) {
		if address := b.url(aws.ToString(item.Key)); parent(address) == folder {
			files = append(files, namedFile(address, aws.ToInt64(item.Size), b.object(item)))
		}
	})
	return files, err
}

// markersIn takes one request for most folders, and one for each marker in a crowded folder.
func (b *bucket) markersIn(ctx context.Context, folder string) (markers []string, err error) {
	prefix := b.key(folder)
	page, err := b.page(ctx, &s3.ListObjectsV2Input{Prefix: &prefix, Delimiter: new("/")})
	if denied(err) {
		return nil, nil // the right to an object does not include listing the folders above it
	}
	if err != nil {
		return nil, &ReadError{folder, err}
	}
	for _, name := range markerNames {
		exists := slices.ContainsFunc(page.CommonPrefixes, func(p types.CommonPrefix) bool { return aws.ToString(p.Prefix) == prefix+name+"/" }) ||
			slices.ContainsFunc(page.Contents, func(item types.Object) bool { return aws.ToString(item.Key) == prefix+name })
		switch {
		case exists || !aws.ToBool(page.IsTruncated):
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

func (b *bucket) head(ctx context.Context, key string) (head *s3.HeadObjectOutput, err error) {
	err = b.try(ctx, func() error {
		head, err = b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key}, b.inRegion)
		return err
	})
	return head, err
}

func (b *bucket) stat(ctx context.Context, address string) (f File, exists bool, err error) {
	key := b.key(address)
	head, err := b.head(ctx, key)
	if status(err) == http.StatusNotFound {
		return File{}, false, nil
	}
	if err != nil {
		return File{}, false, err
	}
	return namedFile(address, aws.ToInt64(head.ContentLength), object{b, key, aws.ToString(head.ETag)}), true, nil
}
