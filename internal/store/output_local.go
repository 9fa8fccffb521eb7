package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"plabatch/internal/sched/arena"
)

// localOutput is a regular file, replaced by renaming a hidden file beside it.
type localOutput struct {
	path     string // with links followed, so that they survive and share one lock
	rejected string // beside the name that the user gave
	guard    overwriteCheck
	lock     lock
	previous File
	// Without locks, each run's hidden files have a unique tag, and it replaces the output only if that is
	// still previous.
	tag string
}

// abandonedAfter is the age at which a tagged draft is assumed to be left from a crash.
const abandonedAfter = 7 * 24 * time.Hour

func claimLocal(ctx context.Context, path string, replaceable overwriteCheck) (*Output, error) {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return nil, errors.New("the name is empty")
	case strings.HasSuffix(path, "/"), err == nil && info.IsDir():
		return nil, errFolder
	case err == nil && info.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0:
		return &Output{destination: device(path)}, unix.Access(path, unix.W_OK)
	case ignoreNotExist(err) != nil:
		return nil, err
	}
	l := &localOutput{path: followLinks(path), rejected: path + rejectedSuffix, guard: replaceable}
	journal := sidecar(l.path, "journal")
	l.lock, err = tryLock(sidecar(l.path, "lock"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("its folder does not exist")
	case errors.Is(err, errNoLocks):
		absolute, _ := filepath.Abs(l.path)
		journal, l.lock = claimCachedJournal(absolute)
		l.tag = "-" + rand.Text()
		l.clearAbandoned()
	case err != nil:
		return nil, err
	}
	if l.previous, err = l.inspect(ctx, l.path); err == nil {
		err = l.probe()
	}
	if err != nil {
		_ = l.release()
		return nil, err
	}
	l.previous.Path = path
	return &Output{destination: l, previous: l.previous, journal: journal}, nil
}

// followLinks resolves symbolic links to a path that need not exist. The links must not form a loop.
func followLinks(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(target) {
		folder, _ := filepath.Split(path)
		target = folder + target
	}
	return followLinks(target)
}

// sidecar names a hidden file in the folder of path.
func sidecar(path, purpose string) string {
	folder, name := filepath.Split(path)
	if len(name) > 200 { // most file systems stop at 255
		name = fmt.Sprintf("%016x", xxh3.HashString(name))
	}
	return folder + "." + name + ".plabatch-" + purpose
}

// inspect returns the file at path, if there is one, or the reason not to replace it.
func (l *localOutput) inspect(ctx context.Context, path string) (File, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return File{}, ignoreNotExist(err)
	}
	if !info.Mode().IsRegular() {
		return File{}, ErrForeign
	}
	f := namedFile(path, info.Size(), newOnDisk(path, info))
	if err := l.guard.check(ctx, f); err != nil {
		return File{}, err
	}
	// A rename would ignore that the file is write-protected.
	return f, unix.Access(path, unix.W_OK)
}

// probe checks that a draft can be created, and removes those left from a crash.
func (l *localOutput) probe() error {
	file, err := l.create()
	if err != nil {
		return err
	}
	file.Close()
	return l.clearDrafts()
}

func (l *localOutput) clearDrafts() error {
	return errors.Join(ignoreNotExist(os.Remove(sidecar(l.path, "draft"+l.tag))), ignoreNotExist(os.Remove(sidecar(l.rejected, "copy"+l.tag))))
}

func (l *localOutput) clearAbandoned() {
	folder, prefix := filepath.Split(sidecar(l.path, "draft-"))
	names, _ := os.ReadDir(folder + ".")
	for _, name := range names {
		if !strings.HasPrefix(name.Name(), prefix) {
			continue
		}
		if info, err := name.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(folder + name.Name())
		}
	}
}

// isPrevious reports whether the output is unchanged, or still absent, since the claim.
func (l *localOutput) isPrevious(now File) bool {
	before, existed := l.previous.content.(onDisk)
	after, exists := now.content.(onDisk)
	return existed == exists && (!exists || before.sameContent(l.path, after.listed))
}

func (l *localOutput) create() (*os.File, error) { return l.createAt(sidecar(l.path, "draft"+l.tag)) }

// createAt makes a file with the owner and permissions of the one being replaced.
func (l *localOutput) createAt(path string) (*os.File, error) {
	if err := ignoreNotExist(os.Remove(path)); err != nil {
		return nil, err
	}
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL
	old, err := os.Stat(l.path)
	if err != nil {
		return os.OpenFile(path, flags, 0o666)
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	// Only root can change the owner, and some file systems have neither owners nor modes.
	owner := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(-1, int(owner.Gid))
	_ = file.Chmod(old.Mode().Perm())
	_ = file.Chown(int(owner.Uid), -1)
	return file, nil
}

func (l *localOutput) publish(ctx context.Context, draft *os.File) error {
	if err := l.replace(ctx, l.path, draft); err != nil {
		return err
	}
	// The output is replaced, so the run has succeeded even if this cleanup fails.
	l.previous, _ = l.inspect(ctx, l.path) // for a later draft
	if _, err := l.inspect(ctx, l.rejected); err == nil {
		_ = os.Remove(l.rejected)
	}
	return nil
}

func (l *localOutput) reject(ctx context.Context, draft *os.File) error {
	if l.rejected == l.path+rejectedSuffix {
		return l.replace(ctx, l.rejected, draft)
	}
	// The output is a link, so its draft may be on another file system.
	near, err := l.createAt(sidecar(l.rejected, "copy"+l.tag))
	if err != nil {
		return err
	}
	defer near.Close()
	if _, err := io.Copy(near, draft); err != nil {
		return err
	}
	return l.replace(ctx, l.rejected, near)
}

func (l *localOutput) replace(ctx context.Context, path string, draft *os.File) error {
	if err := draft.Sync(); err != nil {
		return err
	}
	// The lock is advisory, so another program may have put a file there meanwhile.
	now, err := l.inspect(ctx, path)
	if err != nil {
		return err
	}
	if l.tag != "" && path == l.path && !l.isPrevious(now) {
		return ErrBusy
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	// Errors are ignored, since they would imply that the old file remains. Without this sync, which some file
	// systems refuse, a power cut at worst restores the whole old file.
	parent, _ := filepath.Split(path)
	if folder, err := os.Open(parent + "."); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
	return nil
}

func (l *localOutput) release() error { return errors.Join(l.clearDrafts(), l.lock.unlock()) }

// device is an output such as /dev/null or a pipe, which is written to and never replaced.
type device string

func (device) create() (*os.File, error)              { return arena.ScratchFile() }
func (device) reject(context.Context, *os.File) error { return nil }
func (device) release() error                         { return nil }

func (d device) publish(ctx context.Context, draft *os.File) error {
	// A pipe that nobody reads fails at once, where a blocking open would hang.
	file, err := os.OpenFile(string(d), os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	if _, err = io.Copy(file, draft); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// lock is an exclusive flock on a file. The kernel drops it when the process ends, so the file's
// presence alone means nothing. The zero lock holds nothing.
type lock struct{ file *os.File }

// errNoLocks comes from Lustre mounted without flock, and from NFS without its lock service.
var errNoLocks = errors.New("the file system has no locks")

// flock is a variable so that tests can simulate such a file system.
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

// hold locks file, and reports whether it is still linked at its path: the last holder may have removed it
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
		return false, ignoreNotExist(err)
	}
	return os.SameFile(locked, named), nil
}

// unlock removes the file while it still holds it, which is what hold relies on.
func (l lock) unlock() error {
	if l.file == nil {
		return nil
	}
	return errors.Join(ignoreNotExist(os.Remove(l.file.Name())), l.file.Close())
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
	held, err := tryLock(sidecar(name, "lock"))
	if err != nil {
		return "", lock{}
	}
	return sidecar(name, "journal"), held
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
