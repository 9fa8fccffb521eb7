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

	"plabatch/internal/sched/arena"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// localOutput is a regular file, replaced by renaming a hidden file beside it.
type localOutput struct {
	path     string // with links followed, so that they survive and share one lock
	rejected string // beside the name that the user gave
	guard    guard
	lock     lock
	previous File
	// Where there are no locks, each run has a tag for its own hidden files, and replaces the output
	// only if it is still previous.
	tag string
}

// abandonedAfter is the age at which a tagged draft is taken for that of a run that crashed.
const abandonedAfter = 7 * 24 * time.Hour

func claimLocal(ctx context.Context, path string, replaceable guard) (*Output, error) {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return nil, errors.New("the name is empty")
	case strings.HasSuffix(path, "/"), err == nil && info.IsDir():
		return nil, errFolder
	case err == nil && info.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0:
		return &Output{destination: device(path)}, unix.Access(path, unix.W_OK)
	case unlessMissing(err) != nil:
		return nil, err
	}
	l := &localOutput{path: followLinks(path), rejected: path + rejectedSuffix, guard: replaceable}
	journal := beside(l.path, "journal")
	l.lock, err = tryLock(beside(l.path, "lock"))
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
		err = l.rehearse()
	}
	if err != nil {
		_ = l.release()
		return nil, err
	}
	l.previous.Path = path
	return &Output{destination: l, previous: l.previous, journal: journal}, nil
}

// followLinks returns the name that path leads to, which need not exist. It must not lead in a loop.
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

// beside names a hidden file in the folder of path.
func beside(path, purpose string) string {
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
		return File{}, unlessMissing(err)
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

// rehearse shows that a draft can be made, and clears those of a run that crashed.
func (l *localOutput) rehearse() error {
	file, err := l.create()
	if err != nil {
		return err
	}
	file.Close()
	return l.clearDrafts()
}

func (l *localOutput) clearDrafts() error {
	return errors.Join(unlessMissing(os.Remove(beside(l.path, "draft"+l.tag))), unlessMissing(os.Remove(beside(l.rejected, "copy"+l.tag))))
}

func (l *localOutput) clearAbandoned() {
	folder, prefix := filepath.Split(beside(l.path, "draft-"))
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

// isPrevious reports whether the output is still the file, or the absence, that was claimed.
func (l *localOutput) isPrevious(now File) bool {
	before, existed := l.previous.content.(onDisk)
	after, exists := now.content.(onDisk)
	return existed == exists && (!exists || before.sameContent(l.path, after.listed))
}

func (l *localOutput) create() (*os.File, error) { return l.createAt(beside(l.path, "draft"+l.tag)) }

// createAt makes a file with the owner and permissions of the one being replaced.
func (l *localOutput) createAt(path string) (*os.File, error) {
	if err := unlessMissing(os.Remove(path)); err != nil {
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
	// Only root can give a file away, and some file systems have neither owners nor modes.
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
	// The output is replaced, so the run has succeeded whatever becomes of this.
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
	near, err := l.createAt(beside(l.rejected, "copy"+l.tag))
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
	// The lock binds only our own runs: anything else may have put a file there meanwhile.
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
	// An error now would tell the caller that the old file stands. Without this sync, which some
	// file systems refuse, a power cut at worst brings the old file back whole.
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
