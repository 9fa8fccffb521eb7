package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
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

// globSearch splits a glob at its first segment with a wildcard, passing over folders that exist
// under that very name.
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
	// A skipped name is found only by a pattern that spells out what makes it so.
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
