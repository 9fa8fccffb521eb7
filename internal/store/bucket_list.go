package store

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
)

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
		case denied(err): // access to a folder need not cover its name without the slash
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
			l.saw(folder, name)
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
