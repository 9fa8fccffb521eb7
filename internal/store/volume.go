package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// volume is the local disk or a bucket. Its paths are absolute, and those of folders end in a slash.
type volume interface {
	// markersIn returns those of markerNames that a folder holds, as far as the user may look.
	markersIn(ctx context.Context, folder string) ([]string, error)
	// children returns the files directly in a folder. It may stop once it has seen the given number.
	children(ctx context.Context, folder string, enough int) ([]File, error)
	stat(ctx context.Context, address string) (f File, exists bool, err error)
}

func denied(err error) bool { return errors.Is(err, fs.ErrPermission) }

// disk is the local volume.
type disk struct{}

func (disk) markersIn(_ context.Context, folder string) (markers []string, err error) {
	for _, name := range markerNames {
		if _, err := os.Lstat(folder + name); err == nil {
			markers = append(markers, name)
		} else if unlessMissing(err) != nil && !denied(err) {
			return nil, readError(folder+name, err)
		}
	}
	return markers, nil
}

func (d disk) children(ctx context.Context, folder string, enough int) (files []File, err error) {
	names, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return nil, unlessMissing(err)
	}
	for _, name := range names[:min(len(names), enough)] {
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
		return File{}, false, unlessMissing(err)
	}
	return namedFile(address, info.Size(), newOnDisk(address, info)), true, nil
}
