package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// entry is a file with what it takes to tell it from the others.
type entry struct {
	File
	address  string // absolute, and ending in Base
	identity string // the same by whichever symbolic links the file is reached
	linked   bool   // reached by a symbolic link below its input
}

// List returns the files of the inputs, which are files, folders, globs, s3:// URLs, pipes, or - for
// standard input. Inputs keep their order, and the files of each are sorted by Base. A file that is
// reached twice counts once.
//
// Partitions come from the whole path of a named file or a glob. For a folder they come from the
// path below it, and from the partition folders that its own path ends in.
func List(ctx context.Context, inputs []string) ([]File, error) {
	var all []entry
	seen, open := map[string]bool{}, buckets{}
	for at, input := range inputs {
		if input == "-" && slices.Contains(inputs[:at], input) {
			continue
		}
		list := listLocal
		if strings.HasPrefix(input, s3Scheme) {
			list = open.list
		}
		found, err := list(ctx, input)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("found no files in %q (names that start with . or _ are skipped)", input)
		}
		first := len(all)
		// A file's own name wins over a link to it, which may lack its partitions.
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
	return withNames(all), nil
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
