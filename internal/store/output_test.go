package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// ours takes a file that starts with "ours" for an earlier output.
func ours(r Reader) bool {
	start := make([]byte, 4)
	_, err := r.ReadAt(start, 0)
	return err == nil && string(start) == "ours"
}

func namesIn(t testing.TB, folder string) string {
	entries, err := os.ReadDir(folder)
	check(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return strings.Join(names, " ")
}

// drafted claims path until the test ends, and writes content to a draft.
func drafted(t *testing.T, path, content string) (*Output, *Draft) {
	t.Helper()
	o, err := Claim(t.Context(), path, ours)
	check(t, err)
	t.Cleanup(func() { check(t, o.Close()) })
	d, err := o.Create()
	check(t, err)
	_, err = io.WriteString(d, content)
	check(t, err)
	return o, d
}

func produce(t *testing.T, path, content string, finish func(*Draft, context.Context) error) error {
	t.Helper()
	o, d := drafted(t, path, content)
	return errors.Join(finish(d, t.Context()), o.Close())
}

// checkPublishing is the behaviour that local folders and S3 share.
func checkPublishing(t *testing.T, folder string, put func(path, content string)) {
	out := folder + "/out"
	expect := func(want, wantRejected string) {
		t.Helper()
		rejected := ""
		if _, err := List(t.Context(), []string{out + ".rejected"}); err == nil {
			rejected = contentOf(t, out+".rejected")
		}
		if got := contentOf(t, out); got != want || rejected != wantRejected {
			t.Fatalf("got %q and %q, want %q and %q", got, rejected, want, wantRejected)
		}
	}
	check(t, produce(t, out, "ours 1", (*Draft).Publish))
	expect("ours 1", "")
	check(t, produce(t, out, "ours 2", (*Draft).Reject))
	check(t, produce(t, out, "ours 3", (*Draft).Reject))
	expect("ours 1", "ours 3")

	o, d := drafted(t, out, "ours 4")
	previous, ok := o.Previous()
	if content, err := readAll(t.Context(), previous); !ok || err != nil || content != "ours 1" {
		t.Errorf("the previous output holds %q, %v", content, err)
	}
	if journal := o.JournalPath(); !skipped(filepath.Base(journal)) || errors.Join(os.WriteFile(journal, nil, 0o600), os.Remove(journal)) != nil {
		t.Errorf("the journal is %q", journal)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.Publish(cancelled); !errors.Is(err, context.Canceled) || d.Publish(t.Context()) == nil {
		t.Errorf("a cancelled run gave %v", err)
	}
	check(t, o.Close())
	expect("ours 1", "ours 3")
	check(t, produce(t, out, "ours 5", (*Draft).Publish))
	expect("ours 5", "")

	put(out+".rejected", "theirs")
	if err := produce(t, out, "ours 6", (*Draft).Reject); !errors.Is(err, ErrForeign) {
		t.Errorf("rejecting onto a foreign file gave %v", err)
	}
	check(t, produce(t, out, "ours 7", (*Draft).Publish))
	expect("ours 7", "theirs")

	put(out, "theirs")
	if _, err := Claim(t.Context(), out, ours); !errors.Is(err, ErrForeign) {
		t.Errorf("claiming a foreign file gave %v", err)
	}
	put(out, "")
	o, d = drafted(t, out, "ours 8")
	if _, ok := o.Previous(); ok {
		t.Error("an empty file counts as a previous output")
	}
	put(out, "theirs, meanwhile")
	if err := errors.Join(d.Publish(t.Context()), o.Close()); !errors.Is(err, ErrForeign) && !errors.Is(err, ErrBusy) {
		t.Errorf("publishing onto a newcomer gave %v", err)
	}
	expect("theirs, meanwhile", "theirs")
}

func TestPublishing(t *testing.T) {
	folder := t.TempDir()
	checkPublishing(t, folder, func(path, content string) { write(t, path, content) })
	if got := namesIn(t, folder); got != "out out.rejected" {
		t.Errorf("left %s", got)
	}
}

func TestPublishingWithoutLocks(t *testing.T) {
	t.Cleanup(func() { flock = unix.Flock })
	for _, prediction := range []error{unix.ENOSYS, unix.ENOLCK, unix.EOPNOTSUPP} {
		folder, home := t.TempDir(), t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("XDG_CACHE_HOME", home)
		flock = func(fd, how int) error {
			var locked, named unix.Stat_t
			for _, name := range []string{"out", "race"} {
				if unix.Fstat(fd, &locked) == nil && unix.Stat(sidecar(folder+"/"+name, "lock"), &named) == nil && locked.Ino == named.Ino {
					return prediction
				}
			}
			return unix.Flock(fd, how)
		}
		abandoned, longAgo := sidecar(folder+"/out", "draft-OLD"), time.Now().Add(-2*abandonedAfter)
		write(t, abandoned, "")
		check(t, os.Chtimes(abandoned, longAgo, longAgo))
		checkPublishing(t, folder, func(path, content string) { write(t, path, content) })

		for _, content := range []string{"ours 1", "ours 2"} { // onto nothing, then onto the first winner
			winner, first := drafted(t, folder+"/race", content)
			loser, second := drafted(t, folder+"/race", "ours, too late")
			check(t, first.Publish(t.Context()))
			if err := second.Publish(t.Context()); !errors.Is(err, ErrBusy) || loser.JournalPath() != "" || contentOf(t, folder+"/race") != content {
				t.Errorf("%v: the second of two runs gave %v, with the journal %q", prediction, err, loser.JournalPath())
			}
			check(t, errors.Join(winner.Close(), loser.Close()))
		}
		if got := namesIn(t, folder); got != "out out.rejected race" {
			t.Errorf("%v: left %s", prediction, got)
		}
	}
}

func TestPlacesThatAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "protected", "ours")
	check(t, errors.Join(os.Chmod("protected", 0o444), os.Mkdir("closed", 0o555), os.Symlink("loop", "loop")))
	cases := map[string]string{".": "folder", "new/": "folder", "new/out": "does not exist", "protected/out": "not a directory", "loop": "links", "": "empty"}
	if os.Geteuid() != 0 {
		cases["protected"], cases["closed/out"] = "permission", "permission"
	}
	for path, want := range cases {
		if _, err := Claim(t.Context(), path, ours); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	if got := namesIn(t, "."); got != "closed loop protected" {
		t.Errorf("left %s", got)
	}
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	t.Chdir(t.TempDir())
	target := "real/" + strings.Repeat("n", 250)
	check(t, errors.Join(os.Mkdir("real", 0o777), os.Mkdir("links", 0o777), os.Symlink("../"+target, "links/out")))
	check(t, produce(t, "links/out", "ours 1", (*Draft).Publish))
	check(t, os.Chmod(target, 0o640))
	check(t, produce(t, "links/out", "ours 2", (*Draft).Publish))
	check(t, produce(t, "links/out", "ours 3", (*Draft).Reject))
	for path, want := range map[string]string{target: "ours 2", "links/out.rejected": "ours 3"} {
		if info, err := os.Lstat(path); err != nil || info.Mode() != 0o640 || contentOf(t, path) != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
	if got := namesIn(t, "links") + " " + namesIn(t, "real"); got != "out out.rejected "+filepath.Base(target) {
		t.Errorf("left %s", got)
	}
	drafted(t, "links/out", "")
	if _, err := Claim(t.Context(), target, ours); !errors.Is(err, ErrBusy) {
		t.Errorf("claiming by another name gave %v", err)
	}
}

func TestPipeIsWrittenNotReplaced(t *testing.T) {
	folder := t.TempDir()
	fifo := filepath.Join(folder, "pipe")
	check(t, unix.Mkfifo(fifo, 0o600))
	reader, err := os.OpenFile(fifo, os.O_RDONLY|unix.O_NONBLOCK, 0)
	check(t, err)
	defer reader.Close()
	check(t, produce(t, fifo, "rejected", (*Draft).Reject))
	check(t, produce(t, fifo, "published", (*Draft).Publish))
	if got, err := io.ReadAll(reader); err != nil || string(got) != "published" || namesIn(t, folder) != "pipe" {
		t.Errorf("got %q, %v", got, err)
	}
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func TestFailedWriteIsNeverPublished(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	write(t, out, "ours, old")
	_, d := drafted(t, out, "ours, new")
	var old unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: old.Max}))
	_, writing := d.Write(make([]byte, 2<<20))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old))
	if writing == nil || d.Publish(t.Context()) == nil || contentOf(t, out) != "ours, old" {
		t.Errorf("the write gave %v, and the output holds %.20q", writing, contentOf(t, out))
	}
}

func TestOneHolderAtATime(t *testing.T) {
	folder := t.TempDir()
	var holders, claims atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 500 {
				held, err := tryLock(filepath.Join(folder, "lock"))
				if errors.Is(err, ErrBusy) {
					continue
				}
				claims.Add(1)
				if err != nil || holders.Add(1) != 1 || unix.Access(folder, unix.W_OK) != nil || holders.Add(-1) != 0 || held.unlock() != nil {
					t.Errorf("two holders, or %v", err)
					return
				}
			}
		})
	}
	group.Wait()
	if left := namesIn(t, folder); left != "" || claims.Load() == 0 {
		t.Errorf("%d claims left %q", claims.Load(), left)
	}
}

func TestKilledRunLeavesNothingStale(t *testing.T) {
	const variable = "PLABATCH_TEST_HOLD"
	if out := os.Getenv(variable); out != "" {
		drafted(t, out, noise(1<<20))
		fmt.Println("holding")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	folder := t.TempDir()
	out := filepath.Join(folder, "out")
	write(t, out, "ours, old")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+out)
	_, err := child.StdinPipe()
	check(t, err)
	said, err := child.StdoutPipe()
	check(t, errors.Join(err, child.Start()))
	_, err = bufio.NewReader(said).ReadString('\n')
	check(t, err)
	if _, err := Claim(t.Context(), out, ours); !errors.Is(err, ErrBusy) {
		t.Errorf("a second run gave %v", err)
	}
	check(t, child.Process.Kill())
	_ = child.Wait()

	o, err := Claim(t.Context(), out, ours)
	check(t, err)
	if got := namesIn(t, folder); got != ".out.plabatch-lock out" || contentOf(t, folder) != "ours, old" {
		t.Errorf("the next run found %s", got)
	}
	check(t, o.Close())
}
