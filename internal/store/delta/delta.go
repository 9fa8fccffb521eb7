// Package delta finds the live files of a Delta Lake table by replaying its log, as
// https://github.com/delta-io/delta/blob/master/PROTOCOL.md describes.
package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Reader reads one file of the log.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Log is a table's _delta_log folder.
type Log struct {
	Table string           // the absolute path or URL of the table's folder, ending in a slash
	Sizes map[string]int64 // of the files directly in the log, by name
	// Open opens a file by its slash path within the log. It is called concurrently.
	Open func(ctx context.Context, name string) (Reader, error)
}

// File is a data file of the table's latest version.
type File struct {
	Path        string  // the slash path within the table
	Schema      *Schema // the table's, which all its files share
	Partitions  []Partition
	DeletedRows bool // a deletion vector marks some of its rows as deleted
}

// Partition is a file's value of a partition column. As in the log, empty text is null.
type Partition struct{ Column, Value string }

// Unsupported is the error for a valid table that uses a feature which cannot be read.
type Unsupported string

func (u Unsupported) Error() string { return "it uses " + string(u) + ", which plabatch cannot read" }

// parallelReads is how many log files are fetched at once, since each may wait for the network.
const parallelReads = 16

// Files returns the live files, sorted by path.
func (l Log) Files(ctx context.Context) ([]File, error) {
	checkpoint, commits, err := latestSegment(l.Sizes)
	if err != nil {
		return nil, err
	}
	s := snapshot{table: l.Table, live: map[fileKey]*fileAction{}}
	if err := l.replay(ctx, checkpoint, s.restore); err != nil {
		return nil, err
	}
	if err := l.replay(ctx, s.sidecars, s.restore); err != nil {
		return nil, err
	}
	if err := l.replay(ctx, commits, s.apply); err != nil {
		return nil, err
	}
	return s.files()
}

// replay applies the actions of some log files, in order.
func (l Log) replay(ctx context.Context, names []string, apply func(action)) error {
	for chunk := range slices.Chunk(names, parallelReads) {
		actions := make([][]action, len(chunk))
		group, ctx := errgroup.WithContext(ctx)
		for i, name := range chunk {
			group.Go(func() (err error) {
				actions[i], err = l.read(ctx, name)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, a := range slices.Concat(actions...) {
			apply(a)
		}
	}
	return nil
}

// snapshot is the state of the table after the actions so far.
type snapshot struct {
	table    string
	protocol *protocol
	metadata *metadata
	live     map[fileKey]*fileAction
	sidecars []string
}

// fileKey identifies a logical file. A commit that deletes rows removes a path and adds it again,
// in either order, under another deletion vector.
type fileKey struct {
	path   string
	vector deletionVector
}

func (s *snapshot) key(f *fileAction) fileKey { return fileKey{s.within(f.Path), f.DeletionVector} }

// within decodes a URI of the log. The result is relative if the file is in the table's folder.
func (s *snapshot) within(uri string) string {
	if decoded, err := url.PathUnescape(uri); err == nil {
		uri = decoded
	}
	return strings.TrimPrefix(path.Clean(withoutScheme(uri)), path.Clean(withoutScheme(s.table))+"/")
}

// withoutScheme normalises equivalent URLs, such as file:/a and file:///a, or s3: and s3a:, to one absolute
// path.
func withoutScheme(uri string) string {
	if scheme, rest, ok := strings.Cut(uri, ":/"); ok && !strings.ContainsAny(scheme, "/=") {
		return "/" + rest
	}
	return uri
}

// restore applies an action of a checkpoint, whose remove actions are only tombstones.
func (s *snapshot) restore(a action) {
	if a.Sidecar != nil {
		s.sidecars = append(s.sidecars, "_sidecars/"+path.Base(s.within(a.Sidecar.Path)))
	}
	a.Remove = nil
	s.apply(a)
}

func (s *snapshot) apply(a action) {
	switch {
	case a.Add != nil:
		s.live[s.key(a.Add)] = a.Add
	case a.Remove != nil:
		delete(s.live, s.key(a.Remove))
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.Metadata != nil:
		s.metadata = a.Metadata
	}
}

func (s *snapshot) files() ([]File, error) {
	if s.protocol == nil || s.metadata == nil {
		return nil, errors.New("its log is damaged: it lacks the protocol or the metadata")
	}
	if err := s.checkReadable(); err != nil {
		return nil, err
	}
	schema := new(Schema)
	if err := json.Unmarshal([]byte(s.metadata.SchemaString), schema); err != nil {
		return nil, fmt.Errorf("its schema is damaged: %w", err)
	}
	for i, field := range schema.Fields {
		schema.Fields[i].Partition = slices.ContainsFunc(s.metadata.PartitionColumns, func(name string) bool { return strings.EqualFold(name, field.Name) })
	}
	keys := slices.SortedFunc(maps.Keys(s.live), func(a, b fileKey) int { return strings.Compare(a.path, b.path) })
	files := make([]File, len(keys))
	for i, key := range keys {
		if !fs.ValidPath(key.path) {
			return nil, Unsupported("files outside its folder, as a shallow clone does")
		}
		if i > 0 && key.path == keys[i-1].path {
			return nil, fmt.Errorf("its log is damaged: %q is live twice", key.path)
		}
		files[i] = File{Path: key.path, Schema: schema, DeletedRows: key.vector != deletionVector{}}
		for _, name := range s.metadata.PartitionColumns {
			files[i].Partitions = append(files[i].Partitions, Partition{name, s.live[key].PartitionValues[name]})
		}
	}
	return files, nil
}

// readerFeatures are those that do not affect a reader of whole files, or are checked separately.
var readerFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint",
	"vacuumProtocolCheck", "variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

func (s *snapshot) checkReadable() error {
	version, features := s.protocol.MinReaderVersion, s.protocol.ReaderFeatures
	if version > 3 {
		return Unsupported(fmt.Sprintf("reader version %d", version))
	}
	for _, feature := range features {
		if !slices.Contains(readerFeatures, feature) {
			return Unsupported(fmt.Sprintf("the reader feature %.60q", feature))
		}
	}
	mode := strings.ToLower(s.metadata.Configuration["delta.columnMapping.mode"])
	if mode != "" && mode != "none" && (version == 2 || slices.Contains(features, "columnMapping")) {
		return Unsupported("column mapping")
	}
	return nil
}

// Schema lists a table's columns.
type Schema struct{ Fields []Field }

// Field is a column, or a member of a struct.
type Field struct {
	Name      string
	Type      Type
	Partition bool `json:"-"` // its values are in the log
}

// Type has the name of a primitive type, the members of a struct, or for any other type neither.
type Type struct {
	Name string
	Schema
}

// UnmarshalJSON reads a primitive type's string or a nested type's object.
func (t *Type) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Name)
	}
	return json.Unmarshal(text, &t.Schema)
}
