package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// disk is the local volume.
type disk struct{}

func (disk) markersIn(_ context.Context, folder string) (markers []string, err error) {
	for _, name := range markerNames {
		if _, err := os.Lstat(folder + name); err == nil {
			markers = append(markers, name)
		} else if ignoreNotExist(err) != nil && !denied(err) {
			return nil, readError(folder+name, err)
		}
	}
	return markers, nil
}

func (d disk) children(ctx context.Context, folder string, limit int) (files []File, err error) {
	names, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return nil, ignoreNotExist(err)
	}
	for _, name := range names[:min(len(names), limit)] {
		f, exists, err := d.stat(ctx, folder+name.Name())
		if err != nil {
			return nil, err
		}
		if exists {
			files = append(files, f)
		}
	}
	return files, nil
}

func (disk) stat(_ context.Context, address string) (File, bool, error) {
	info, err := os.Stat(address)
	if err != nil || !info.Mode().IsRegular() {
		return File{}, false, ignoreNotExist(err)
	}
	return namedFile(address, info.Size(), newOnDisk(address, info)), true, nil
}

// onDisk is a local file, as it was when listed.
type onDisk struct {
	listed     fs.FileInfo
	attributes uint64
}

func newOnDisk(path string, info fs.FileInfo) onDisk { return onDisk{info, hashAttributes(path)} }

// hashAttributes hashes a file's extended attributes. Those that cannot be read count as absent.
func hashAttributes(path string) (hash uint64) {
	buffer := digestBuffers.Get().(*[256 << 10]byte)
	defer digestBuffers.Put(buffer)
	n, _ := unix.Listxattr(path, buffer[:])
	for name := range strings.FieldsFuncSeq(string(buffer[:max(n, 0)]), func(r rune) bool { return r == 0 }) {
		n, _ := unix.Getxattr(path, name, buffer[:])
		hash += xxh3.HashSeed(buffer[:max(n, 0)], xxh3.HashString(name))
	}
	return hash
}

func (d onDisk) open(_ context.Context, path string) (handle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := diskReader{file, d}
	if err := r.checkUnchanged(); err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

// sameContent reports whether the file has not been replaced or written to since it was listed.
func (d onDisk) sameContent(path string, now fs.FileInfo) bool {
	before := d.listed
	if !os.SameFile(before, now) || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime()) {
		return false
	}
	// A writer can restore the mtime, but not the ctime. The ctime also changes with the file's links, mode,
	// owner and extended attributes, which leave its content alone.
	a, b := before.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t)
	return changeTime(a) == changeTime(b) || a.Nlink != b.Nlink || a.Mode != b.Mode || a.Uid != b.Uid || a.Gid != b.Gid ||
		d.attributes != hashAttributes(path)
}

type diskReader struct {
	*os.File
	onDisk
}

func (r diskReader) readFull(p []byte, offset int64) error {
	_, err := r.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return ErrChanged
	}
	if err != nil {
		return err
	}
	// A write updates the file's times before its bytes, so one check after the read is enough.
	return r.checkUnchanged()
}

func (r diskReader) checkUnchanged() error {
	now, err := r.Stat()
	if err == nil && !r.sameContent(r.Name(), now) {
		return ErrChanged
	}
	return err
}

// listLocal returns the files of an input that is not on S3.
func listLocal(ctx context.Context, input string) (*listing, error) {
	if input == "-" {
		return listStdin(ctx)
	}
	info, err := os.Stat(input)
	switch {
	case err != nil && strings.ContainsAny(input, wildcards):
		s, err := globSearch(input, func(folder string) bool {
			_, err := os.Stat(folder)
			return err == nil
		})
		if err != nil {
			return nil, err
		}
		return walk(ctx, s)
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
		address = resolved // after a link, .. is not the lexical parent
	}
	return withSlash(address), withSlash(resolved), err
}

func withSlash(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

func walk(ctx context.Context, s search) (*listing, error) {
	address, resolved, err := locate(s.root)
	if err != nil {
		return nil, readError(s.root, err)
	}
	l := &listing{volume: disk{}, search: &s, address: address, resolved: resolved, markers: map[string][]string{}}
	return l, l.walkFolder(ctx, "", []string{resolved})
}

// walkFolder visits the folder at base. trail holds the resolved paths of its ancestors, and then its own.
func (l *listing) walkFolder(ctx context.Context, base string, trail []string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	children, err := os.ReadDir(trail[len(trail)-1])
	if err != nil {
		return readError(l.search.root+base, err)
	}
	for _, child := range children {
		l.noteName(base, child.Name())
		if err := l.walkChild(ctx, base+child.Name(), child, trail); err != nil {
			return err
		}
	}
	l.markers[trail[len(trail)-1]] = l.markers[l.address+base]
	return nil
}

func (l *listing) walkChild(ctx context.Context, base string, child fs.DirEntry, trail []string) error {
	if !l.search.enters(base) {
		return nil
	}
	resolved := trail[len(trail)-1] + child.Name()
	info, err := os.Stat(resolved)
	if err == nil && child.Type()&fs.ModeSymlink != 0 {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && !l.search.selects(base):
	case err != nil:
		return readError(l.search.root+base, err)
	case info.IsDir():
		resolved = withSlash(resolved)
		if loops := slices.ContainsFunc(trail, func(above string) bool { return strings.HasPrefix(above, resolved) }); !loops {
			return l.walkFolder(ctx, base+"/", append(trail, resolved))
		}
	case info.Mode().IsRegular() && l.search.selects(base):
		l.entries = append(l.entries, entry{
			File:    l.search.file(base, info.Size(), newOnDisk(l.search.root+base, info)),
			address: l.address + base, resolved: trail[len(trail)-1] + child.Name(),
			identity: resolved, linked: resolved != trail[0]+base,
		})
	}
	return nil
}
