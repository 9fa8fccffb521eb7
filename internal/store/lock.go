package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// lock is an exclusive flock on a file. The kernel drops it when the process ends, so the file's
// presence alone means nothing. The zero lock holds nothing.
type lock struct{ file *os.File }

// errNoLocks is the answer of Lustre mounted without flock, and of NFS without its lock service.
var errNoLocks = errors.New("the file system has no locks")

// flock is a variable so that tests can stand in for such a file system.
var flock = unix.Flock

// tryLock takes the lock at path, or returns ErrBusy or errNoLocks.
func tryLock(path string) (lock, error) {
	_, missing := os.Lstat(path)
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
		// A file that was there before may be held from a machine that does have locks.
		if errors.Is(err, errNoLocks) && missing != nil {
			_ = os.Remove(path)
		}
		if err != nil {
			return lock{}, err
		}
	}
}

// hold locks file, and reports whether it still has its name: its last holder may have removed it
// after we opened it.
func hold(file *os.File) (bool, error) {
	err := flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, ErrBusy
	}
	if errors.Is(err, unix.ENOLCK) || errors.Is(err, errors.ErrUnsupported) {
		return false, errNoLocks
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
	if l.file == nil {
		return nil
	}
	return errors.Join(unlessMissing(os.Remove(l.file.Name())), l.file.Close())
}

// claimCachedJournal returns the path and the lock of a journal in the user's cache folder, for an
// output that has no lock of its own. A run does without a journal if the user has no such folder,
// or another run on this machine is using it.
func claimCachedJournal(output string) (string, lock) {
	cache, err := os.UserCacheDir()
	if err != nil || os.MkdirAll(filepath.Join(cache, "plabatch"), 0o700) != nil {
		return "", lock{}
	}
	name := filepath.Join(cache, "plabatch", fmt.Sprintf("%016x", xxh3.HashString(output)))
	held, err := tryLock(beside(name, "lock"))
	if err != nil {
		return "", lock{}
	}
	return beside(name, "journal"), held
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
