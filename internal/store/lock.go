package store

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// lock is an exclusive flock on a file. The kernel drops it when the process ends, so the file's
// presence alone means nothing.
type lock struct{ file *os.File }

// tryLock takes the lock at path, or returns ErrBusy.
func tryLock(path string) (lock, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
		if errors.Is(err, fs.ErrPermission) {
			// It may be another user's. Reading is enough to lock it, except on NFS.
			if other, otherErr := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW, 0); otherErr == nil {
				file, err = other, nil
			}
		}
		if err != nil {
			return lock{}, err
		}
		held, err := hold(file)
		if held {
			return lock{file}, nil
		}
		file.Close()
		if err != nil {
			return lock{}, err
		}
	}
}

// hold locks file, and reports whether it still has its name: its last holder may have removed it
// after we opened it.
func hold(file *os.File) (bool, error) {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, ErrBusy
	}
	if err != nil {
		return false, err
	}
	locked, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Lstat(file.Name())
	if err != nil {
		return false, unlessMissing(err)
	}
	return os.SameFile(locked, named), nil
}

// unlock removes the file while it still holds it, which is what hold relies on.
func (l lock) unlock() error {
	return errors.Join(unlessMissing(os.Remove(l.file.Name())), l.file.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
