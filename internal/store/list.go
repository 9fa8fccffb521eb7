package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"
)

// entry is a listed file, with the paths that identify it.
type entry struct {
	File
	address  string // absolute, and ending in Base
	resolved string // the address with its folders' links resolved
	identity string // the same by whichever symbolic links the file is reached
	linked   bool   // reached by a symbolic link below its input
}

// listing is the files of one input, before table formats are applied.
type listing struct {
	volume  volume // nil for a pipe
	entries []entry

	// The rest is set for a folder or a glob.
	search            *search
	address, resolved string              // of the search's root
	markers           map[string][]string // for each folder whose names have all been seen
	marked            []string            // the entered folders that have markers, below the root
}

// noteName records a name in the folder at a slash path below the root, if it is a marker.
func (l *listing) noteName(base, name string) {
	markers := l.markers[l.address+base]
	if slices.Contains(markerNames, name) && !slices.Contains(markers, name) {
		if markers == nil && (base == "" || l.search.enters(strings.TrimSuffix(base, "/"))) {
			l.marked = append(l.marked, base)
		}
		markers = append(markers, name)
	}
	l.markers[l.address+base] = markers
}

// List returns the data files of the inputs, which are files, folders, globs, s3:// URLs, pipes, or -
// for standard input. Inputs keep their order, and the files of each are sorted by Base. A file that
// is reached twice counts once. Of a table only the live files count, and a table that cannot be
// read is an error.
//
// Partitions come from the whole path of a named file or a glob. For a folder they come from the
// path below it, and from the partition folders that its own path ends in. A table records its own.
func List(ctx context.Context, inputs []string) ([]File, error) {
	return list(ctx, inputs, map[volume]*tableFinder{})
}

// ListOutputs is List for plabatch's own files, which do not belong to any table whose folder they are in.
func ListOutputs(ctx context.Context, inputs []string) ([]File, error) {
	return list(ctx, inputs, nil)
}

// list ignores table formats if known is nil.
func list(ctx context.Context, inputs []string, known map[volume]*tableFinder) ([]File, error) {
	var all []entry
	seen, open := map[string]bool{}, buckets{}
	for at, input := range inputs {
		if input == "-" && slices.Contains(inputs[:at], input) {
			continue
		}
		find := listLocal
		if IsURL(input) {
			find = open.list
		}
		listed, err := find(ctx, input)
		if err != nil {
			return nil, err
		}
		found := listed.entries
		if v := listed.volume; v != nil && known != nil {
			known[v] = cmp.Or(known[v], newTableFinder(v))
			if found, err = known[v].liveEntries(ctx, listed); err != nil {
				return nil, err
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("found no files in %q (names that start with . or _ are skipped)", input)
		}
		first := len(all)
		// Prefer a file's own path to a symbolic link, which may lack its partitions.
		for _, linked := range []bool{false, true} {
			for _, e := range found {
				if e.linked == linked && !seen[e.identity] {
					seen[e.identity] = true
					all = append(all, e)
				}
			}
		}
		slices.SortFunc(all[first:], func(a, b entry) int { return strings.Compare(a.Base, b.Base) })
	}
	return escaped(withNames(all))
}

// withNames names each file by its Base, and adds parent folders to the names that collide.
func withNames(entries []entry) []File {
	files := make([]File, len(entries))
	for i, e := range entries {
		files[i] = e.File
		files[i].Name = e.Base
	}
	for grown := true; grown; {
		grown = false
		uses := make(map[string]int, len(files))
		for _, f := range files {
			uses[f.Name]++
		}
		for i, e := range entries {
			if above := len(e.address) - len(files[i].Name); uses[files[i].Name] > 1 && above > 0 {
				files[i].Name = e.address[strings.LastIndexByte(e.address[:above-1], '/')+1:]
				grown = true
			}
		}
	}
	return files
}

// escaped makes the files' names UTF-8, which Parquet's and JSON's strings must be.
func escaped(files []File) ([]File, error) {
	paths := make(map[string]string, len(files))
	for i := range files {
		f := &files[i]
		f.Base, f.Name = EscapeName(f.Base), EscapeName(f.Name)
		if other, taken := paths[f.Name]; taken {
			return nil, fmt.Errorf("%q and %q would have the same name in a models file; rename one", other, f.Path)
		}
		paths[f.Name] = f.Path
	}
	return files, nil
}

// EscapeName escapes a path as File.Name does, with \xe9 for a byte that is not UTF-8.
func EscapeName(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	var text []byte
	for _, character := range strings.Split(name, "") {
		if !utf8.ValidString(character) {
			character = fmt.Sprintf(`\x%02x`, character)
		}
		text = append(text, character...)
	}
	return string(text)
}

// volume is the local disk or a bucket. Its paths are absolute, and those of folders end in a slash.
type volume interface {
	// markersIn returns those of markerNames that a folder holds, ignoring denied access.
	markersIn(ctx context.Context, folder string) ([]string, error)
	// children returns the files directly in a folder. It may stop once it has seen the given number.
	children(ctx context.Context, folder string, limit int) ([]File, error)
	stat(ctx context.Context, address string) (f File, exists bool, err error)
}

func denied(err error) bool { return errors.Is(err, fs.ErrPermission) }
