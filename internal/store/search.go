package store

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"plabatch/internal/dataset"
)

const wildcards = "*?[{"

// search is a folder or a glob, local or on S3.
type search struct {
	root    string   // the part without wildcards: empty, or ending in a slash
	pattern []string // the glob's remaining segments; none for a folder
}

func folderSearch(folder string) search { return search{root: withSlash(folder)} }

func (s search) isFolder() bool { return len(s.pattern) == 0 }
func (s search) String() string { return s.root + strings.Join(s.pattern, "/") }

// globSearch splits a glob at its first segment with a wildcard, unless a folder has that literal name.
func globSearch(glob string, exists func(folder string) bool) (search, error) {
	s := search{pattern: strings.Split(strings.TrimRight(glob, "/"), "/")}
	for len(s.pattern) > 1 && (!strings.ContainsAny(s.pattern[0], wildcards) || exists(s.root+s.pattern[0])) {
		s.root, s.pattern = s.root+s.pattern[0]+"/", s.pattern[1:]
	}
	s.pattern = slices.DeleteFunc(s.pattern, func(segment string) bool { return segment == "" || segment == "." })
	for _, segment := range s.pattern {
		if !doublestar.ValidatePattern(segment) {
			return search{}, fmt.Errorf("%q is neither a file nor a valid glob", glob)
		}
	}
	return s, nil
}

// selects reports whether the file at a slash path below the root is an input.
func (s search) selects(base string) bool { return match(s.pattern, strings.Split(base, "/"), false) }

// enters reports whether the folder at a slash path below the root can hold inputs.
func (s search) enters(base string) bool { return match(s.pattern, strings.Split(base, "/"), true) }

// match treats a folder that matches the whole pattern as a shell would: as an input of its own.
func match(pattern, names []string, folder bool) bool {
	switch {
	case len(names) == 0:
		return len(pattern) == 0 || folder
	case len(pattern) == 0:
		return !slices.ContainsFunc(names, skipped)
	case pattern[0] == "**":
		return match(pattern[1:], names, folder) || !skipped(names[0]) && match(pattern, names[1:], folder)
	}
	// A skipped name is matched only by a pattern that is explicit about it, such as _*.
	return (!skipped(names[0]) || skipped(pattern[0])) &&
		doublestar.MatchUnvalidated(pattern[0], names[0]) && match(pattern[1:], names[1:], folder)
}

// skipped reports whether a name is that of a marker, a checksum, a copy of other rows or a rejected
// output. As in Spark, a partition's name may start with _.
func skipped(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !isPartition(name) ||
		strings.HasSuffix(name, rejectedSuffix) || strings.HasSuffix(name, "._COPYING_") || datasetCache.MatchString(name)
}

// file describes what was found at a slash path below the root.
func (s search) file(base string, size int64, content content) File {
	above := s.root
	if s.isFolder() {
		above = ownPartitions(s.root)
	}
	return File{Path: s.root + base, Base: base, Size: size, Partitions: partitions(above + base), content: content}
}

// namedFile describes a file given by name.
func namedFile(path string, size int64, content content) File {
	base := path[strings.LastIndexByte(path, '/')+1:]
	return File{Path: path, Base: base, Name: base, Size: size, Named: true, Partitions: partitions(path), content: content}
}

// literalStart returns what every path that the search selects starts with, below the root.
func (s search) literalStart() string {
	if s.isFolder() {
		return ""
	}
	return s.pattern[0][:strings.IndexAny(s.pattern[0]+"*", wildcards+`\`)]
}

// Partition is a Hive partition: a folder named column=value.
type Partition struct {
	Column string
	Value  dataset.Value
}

// nullPartitions are the names for null in Hive, and in DuckDB up to 1.4.
var nullPartitions = []string{"__HIVE_DEFAULT_PARTITION__", "NULL"}

func isPartition(folder string) bool { return strings.IndexByte(folder, '=') > 0 }

// partitions reads the folders of a file's slash path. The innermost value of a column counts.
func partitions(path string) []Partition {
	var found []Partition
	for folder := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		if !isPartition(folder) {
			continue
		}
		column, text, _ := strings.Cut(folder, "=")
		partition := Partition{unescape(column), dataset.Value{Null: true}}
		if !slices.Contains(nullPartitions, text) {
			partition.Value = dataset.Value{Text: unescape(text)}
		}
		found = withPartition(found, partition)
	}
	return found
}

// withPartition adds a partition, in place of any outer one of the same column.
func withPartition(outer []Partition, inner Partition) []Partition {
	return append(slices.DeleteFunc(outer, func(p Partition) bool { return p.Column == inner.Column }), inner)
}

// unescape decodes %XX. Its result is always UTF-8, which Parquet's strings must be.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	if utf8.ValidString(text) {
		return text
	}
	return url.PathEscape(text)
}

// ownPartitions returns the partition folders that a folder's path ends in, such as year=2024/ for
// sales/year=2024/. They count too, since that is what a shell makes of sales/year=*.
func ownPartitions(folder string) string {
	parts := strings.Split(strings.TrimRight(folder, "/"), "/")
	first := len(parts)
	for first > 0 && isPartition(parts[first-1]) {
		first--
	}
	return strings.Join(parts[first:], "/") + "/"
}
