package store

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// buckets keeps a connection to each bucket among the inputs.
type buckets map[string]*bucket

// list returns the objects of an s3:// input.
func (open buckets) list(ctx context.Context, input string) ([]entry, error) {
	name, key, err := splitURL(input)
	if err != nil {
		return nil, err
	}
	if open[name] == nil {
		if open[name], err = openBucket(ctx, name); err != nil {
			return nil, &ReadError{input, err}
		}
	}
	files, err := open[name].find(ctx, key)
	if err != nil {
		return nil, &ReadError{input, err}
	}
	entries := make([]entry, len(files))
	for i, f := range files {
		entries[i] = entry{File: f, address: f.Path, identity: f.Path}
	}
	return entries, nil
}

// find takes key for an object, else for a folder, else for a glob.
func (b *bucket) find(ctx context.Context, key string) ([]File, error) {
	var named []File
	var denied error
	if key != "" && !strings.HasSuffix(key, "/") {
		switch f, exists, err := b.stat(ctx, key); {
		case status(err) == http.StatusForbidden: // the right to a folder need not cover its bare name
			denied = err
		case err != nil:
			return nil, err
		case f.Size > 0:
			return []File{f}, nil
		case exists: // some tools mark a folder with an empty object
			named = []File{f}
		}
	}
	files, err := b.search(ctx, folderSearch(b.url(key)))
	if err == nil && len(files) == 0 && strings.ContainsAny(key, wildcards) {
		files, err = b.glob(ctx, key)
	}
	if err != nil || len(files) > 0 {
		return files, err
	}
	return named, denied
}

func (b *bucket) glob(ctx context.Context, key string) ([]File, error) {
	s, err := globSearch(b.url(key), func(folder string) bool {
		// If this fails, the search reports it.
		page, err := b.page(ctx, &s3.ListObjectsV2Input{Prefix: new(b.key(folder) + "/"), MaxKeys: new(int32(1))})
		return err == nil && len(page.Contents) > 0
	})
	if err != nil {
		return nil, err
	}
	return b.search(ctx, s)
}

func (b *bucket) key(url string) string { return strings.TrimPrefix(url, b.url("")) }

func (b *bucket) search(ctx context.Context, s search) ([]File, error) {
	root := b.key(s.root)
	query := &s3.ListObjectsV2Input{Prefix: new(root + s.literalStart())}
	var files []File
	for {
		page, err := b.page(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Contents {
			key := aws.ToString(item.Key)
			marksFolder := strings.HasSuffix(key, "/") || strings.HasSuffix(key, "_$folder$")
			if base := strings.TrimPrefix(key, root); !marksFolder && s.selects(base) {
				files = append(files, s.file(base, aws.ToInt64(item.Size), object{b, key, aws.ToString(item.ETag)}))
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return files, nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(query.ContinuationToken) {
			return nil, errors.New("the S3 server gave only a part of the listing")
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

func (b *bucket) head(ctx context.Context, key string) (head *s3.HeadObjectOutput, err error) {
	err = b.try(ctx, func() error {
		head, err = b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key}, b.inRegion)
		return err
	})
	return head, err
}

func (b *bucket) stat(ctx context.Context, key string) (f File, exists bool, err error) {
	head, err := b.head(ctx, key)
	if status(err) == http.StatusNotFound {
		return File{}, false, nil
	}
	if err != nil {
		return File{}, false, err
	}
	return namedFile(b.url(key), aws.ToInt64(head.ContentLength), object{b, key, aws.ToString(head.ETag)}), true, nil
}
