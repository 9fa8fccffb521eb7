package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listLocal returns the files of an input that is not on S3.
func listLocal(ctx context.Context, input string) (*listing, error) {
	if input == "-" {
		return listStdin(ctx)
	}
	info, err := os.Stat(input)
	switch {
	case err != nil && strings.ContainsAny(input, wildcards):
		return listGlob(ctx, input)
	case err != nil:
		return nil, readError(input, err)
	case info.IsDir():
		return walk(ctx, folderSearch(input))
	case info.Mode().IsRegular():
		return listNamed(disk{}, namedFile(input, info.Size(), newOnDisk(input, info)))
	case info.Mode()&fs.ModeNamedPipe != 0:
		return listPipe(ctx, input)
	}
	return nil, fmt.Errorf("%q is not a file, a folder or a pipe", input)
}

func listNamed(on volume, f File) (*listing, error) {
	address, resolved, err := locate(strings.TrimSuffix(f.Path, f.Base))
	if err != nil {
		return nil, readError(f.Path, err)
	}
	e := entry{File: f, address: address + f.Base, resolved: resolved + f.Base, identity: resolved + f.Base}
	// What /dev/fd links to may have no name.
	if target, err := filepath.EvalSymlinks(e.identity); err == nil {
		e.identity = target
	}
	return &listing{volume: on, entries: []entry{e}}, nil
}

func listGlob(ctx context.Context, glob string) (*listing, error) {
	s, err := globSearch(glob, func(folder string) bool {
		_, err := os.Stat(folder)
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return walk(ctx, s)
}

// locate returns the absolute path of a folder as it was typed and with its links resolved. The
// argument is empty or ends in a slash, and the results end in one.
func locate(folder string) (address, resolved string, err error) {
	if !filepath.IsAbs(folder) {
		current, err := os.Getwd()
		if err != nil {
			return "", "", err
		}
		folder = current + "/" + folder
	}
	resolved, err = filepath.EvalSymlinks(folder)
	address = filepath.Clean(folder)
	if strings.Contains(folder, "/../") {
		address = resolved // after a link, .. is not the folder that the text suggests
	}
	return withSlash(address), withSlash(resolved), err
}

func withSlash(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

// walker collects the local files of a search.
type walker struct {
	search
	found *listing
}

func walk(ctx context.Context, s search) (*listing, error) {
	address, resolved, err := locate(s.root)
	if err != nil {
		return nil, readError(s.root, err)
	}
	w := walker{s, &listing{volume: disk{}, search: &s, address: address, resolved: resolved, markers: map[string][]string{}}}
	return w.found, w.folder(ctx, "", []string{resolved})
}

// folder visits the folder at base. The trail holds the resolved path of each folder on the way
// to it, and its own last.
func (w *walker) folder(ctx context.Context, base string, trail []string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	children, err := os.ReadDir(trail[len(trail)-1])
	if err != nil {
		return readError(w.root+base, err)
	}
	for _, child := range children {
		w.found.saw(base, child.Name())
		if err := w.child(ctx, base+child.Name(), child, trail); err != nil {
			return err
		}
	}
	w.found.markers[trail[len(trail)-1]] = w.found.markers[w.found.address+base]
	return nil
}

func (w *walker) child(ctx context.Context, base string, child fs.DirEntry, trail []string) error {
	if !w.enters(base) {
		return nil
	}
	resolved := trail[len(trail)-1] + child.Name()
	info, err := os.Stat(resolved)
	if err == nil && child.Type()&fs.ModeSymlink != 0 {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && !w.selects(base):
	case err != nil:
		return readError(w.root+base, err)
	case info.IsDir():
		resolved = withSlash(resolved)
		if loops := slices.ContainsFunc(trail, func(above string) bool { return strings.HasPrefix(above, resolved) }); !loops {
			return w.folder(ctx, base+"/", append(trail, resolved))
		}
	case info.Mode().IsRegular() && w.selects(base):
		w.found.entries = append(w.found.entries, entry{
			File:    w.file(base, info.Size(), newOnDisk(w.root+base, info)),
			address: w.found.address + base, resolved: trail[len(trail)-1] + child.Name(),
			identity: resolved, linked: resolved != trail[0]+base,
		})
	}
	return nil
}
