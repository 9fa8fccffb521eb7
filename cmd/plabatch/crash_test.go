package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"plabatch/internal/model/modelfile"
	"plabatch/internal/short"

	"go.uber.org/goleak"
)

const (
	journalPath = ".models.parquet.plabatch-journal"
	draftPath   = ".models.parquet.plabatch-draft"
	// endless finishes the models of the files that writeEndless makes, all but the last.
	endless = "train data --per-file --features x,y --epochs 1000000000000 --prove off --workers 1"
)

func writeEndless(t *testing.T) {
	t.Chdir(t.TempDir())
	for file := range 6 {
		writePoints(t, fmt.Sprint("data/", file), clearPoints(uint64(file), 1100, 1, 2))
	}
	writePoints(t, "data/last", []point{{label: 0}, {label: 1}})
}

func await(condition func() bool) {
	for !condition() {
		time.Sleep(time.Millisecond)
	}
}

// journalled counts the models in the journal's whole batches.
func journalled(t *testing.T) int {
	if left, _ := modelfile.Open(t.Context(), journalPath); left != nil {
		return len(left.Models())
	}
	return 0
}

func start(t *testing.T, line string) *exec.Cmd {
	cmd := process(t, strings.Fields(line)...)
	check(t, cmd.Start())
	return cmd
}

// finish returns a process's exit code, or -1 if a signal ended it.
func finish(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

// oldAndNew prepares data, and returns the models files of two different runs on it.
func oldAndNew(t *testing.T) (train, old, fresh string) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 6000, 300, 2))
	train = "train data --by shop --epochs 5 --prove off"
	runLine(t, 0, train+" --seed 1")
	old = readFile(t, "models.parquet")
	runLine(t, 0, train)
	return train, old, readFile(t, "models.parquet")
}

func TestAKillAtAnyPointLeavesAWholeFile(t *testing.T) {
	train, old, fresh := oldAndNew(t)
	writeFile(t, "models.parquet", old)
	started := time.Now()
	finish(start(t, train))
	whole := time.Since(started)
	points := short.Cut(24, 4)
	for point := range points + points/6 {
		writeFile(t, "models.parquet", old)
		cmd := start(t, train)
		time.Sleep(whole * time.Duration(point) / time.Duration(points))
		_ = cmd.Process.Signal([]os.Signal{os.Kill, syscall.SIGTERM}[point%2])
		code, left := finish(cmd), readFile(t, "models.parquet")
		if left == old && code == 0 || left == fresh && code > 0 || left != old && left != fresh {
			t.Fatalf("point %d: exit code %d, old %v, new %v", point, code, left == old, left == fresh)
		}
	}
	if runLine(t, 0, train); readFile(t, "models.parquet") != fresh || filesHere(t) != "data models.parquet" {
		t.Errorf("the next run left %s", filesHere(t))
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	train, old, fresh := oldAndNew(t)
	writeFile(t, "models.parquet", old)
	// The limit is in blocks of 512 or 1,024 bytes, as the shell prefers.
	for _, blocks := range []int{0, 1, len(fresh) / 4096, len(fresh)/1024 - 1} {
		cmd := process(t, strings.Fields(train)...)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprint("ulimit -f ", blocks, `; exec "$@"`), "sh"}, cmd.Args...)
		said, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != exitError || !bytes.Contains(said, []byte(`cannot write "models.parquet"`)) ||
			readFile(t, "models.parquet") != old || exists(draftPath) {
			t.Errorf("%d blocks: %v left %s: %s", blocks, cmd.ProcessState, filesHere(t), said)
		}
	}
}

func TestRacingRunsLeaveOnesFile(t *testing.T) {
	train, old, fresh := oldAndNew(t)
	for range 4 {
		check(t, os.Remove("models.parquet"))
		first, second := start(t, train+" --seed 1"), start(t, train)
		codes, left := [2]int{finish(first), finish(second)}, readFile(t, "models.parquet")
		allowed := map[[2]int]bool{{0, 0}: left == old || left == fresh, {0, exitBusy}: left == old, {exitBusy, 0}: left == fresh}
		if !allowed[codes] || filesHere(t) != "data models.parquet" {
			t.Errorf("exit codes %v left %s", codes, filesHere(t))
		}
	}
}

// resumes takes away the endless file, and checks that the others' models are not trained again.
func resumes(t *testing.T, want int) {
	t.Helper()
	check(t, os.Remove("data/last"))
	if s := rerun(t, endless); s.Reused != int64(want) || filesHere(t) != "data fresh models.parquet" {
		t.Errorf("reused %d models, want %d; left %s", s.Reused, want, filesHere(t))
	}
}

func TestAKilledRunHoldsNoLockAndResumes(t *testing.T) {
	writeEndless(t)
	cmd := start(t, endless)
	await(func() bool { return journalled(t) == 6 })
	fails(t, exitBusy, noCode, endless, "another run")
	check(t, cmd.Process.Kill())
	finish(cmd)

	// A run that finishes nothing new must not lose what the last one saved.
	check(t, os.Rename("data/5", "aside"))
	fails(t, exitError, noCode, endless+" --timeout 50ms", "timed out", "resume")
	check(t, os.Rename("aside", "data/5"))
	resumes(t, 6)
}

func TestATimedOutRunResumes(t *testing.T) {
	writeEndless(t)
	for timeout := 20 * time.Millisecond; journalled(t) < 6; timeout *= 2 {
		fails(t, exitError, noCode, fmt.Sprint(endless, " --timeout ", timeout), "timed out")
	}
	resumes(t, 6)
}

func TestACutJournalYieldsItsWholeBatches(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 90, 3, 2))
	const train = "train data --by shop"
	runLine(t, 0, train)
	models := readModels(t, "models.parquet")
	var journal bytes.Buffer
	writer, err := modelfile.NewStreamWriter(&journal, models.Footer)
	check(t, err)
	reusable := map[int]int64{0: 0, 5: 0, 100: 0} // by the journal's length
	for i, m := range models.Classifiers {
		check(t, writer.Write(m))
		check(t, writer.Flush())
		reusable[journal.Len()-200], reusable[journal.Len()-1] = int64(i), int64(i)
		if reusable[journal.Len()] = int64(i + 1); i < 2 {
			reusable[journal.Len()+3], reusable[journal.Len()+50] = int64(i+1), int64(i+1)
		}
	}
	for length, want := range reusable {
		check(t, os.Remove("models.parquet"))
		writeFile(t, journalPath, journal.String()[:length])
		if s := rerun(t, train); s.Reused != want || exists(journalPath) {
			t.Errorf("%d bytes gave %d models, want %d", length, s.Reused, want)
		}
	}
}

func TestSignalsExit130(t *testing.T) {
	writeEndless(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		cmd := start(t, endless)
		await(func() bool { return exists(draftPath) })
		check(t, cmd.Process.Signal(signal))
		if code := finish(cmd); code != exitInterrupted || strings.TrimPrefix(filesHere(t), journalPath+" ") != "data" {
			t.Errorf("%v: exit code %d left %s", signal, code, filesHere(t))
		}
	}
}

func TestNoGoroutineOutlivesARun(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	writeEndless(t)
	for _, workers := range []string{"1", "5"} {
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			await(func() bool { return exists(draftPath) })
			time.Sleep(20 * time.Millisecond)
			interrupt()
		}()
		if code := run(ctx, console{io.Discard, io.Discard}, strings.Fields(endless+" --workers "+workers)); code != exitInterrupted {
			t.Errorf("exit code %d", code)
		}
		runLine(t, exitError, endless+" --timeout 20ms --workers "+workers)
		runLine(t, exitError, "train data --classes 0,2 --workers "+workers)
	}
}

// piped returns a process whose standard output is a pipe, and the pipe's other end.
func piped(t *testing.T, line string) (*exec.Cmd, *os.File, *bytes.Buffer) {
	from, to, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { from.Close(); to.Close() })
	cmd, messages := process(t, strings.Fields(line)...), new(bytes.Buffer)
	cmd.Stdout, cmd.Stderr = to, messages
	return cmd, from, messages
}

func TestAReaderThatGoesAwayOrStalls(t *testing.T) {
	train, old, _ := oldAndNew(t)
	writeFile(t, "models.parquet", old)
	for line, want := range map[string]string{
		train + " --out -":           "cannot write to standard output",
		train + " --json":            "cannot print the JSON",
		"show models.parquet":        "",
		"show models.parquet --json": "broken pipe",
	} {
		cmd, reader, messages := piped(t, line)
		reader.Close()
		check(t, cmd.Start())
		if code := finish(cmd); code != min(len(want), exitError) || !strings.Contains(messages.String(), want) || want == "" && messages.Len() > 0 {
			t.Errorf("%s: exit code %d: %s", line, code, messages)
		}
	}
	if readFile(t, "models.parquet") != old {
		t.Error("a run that failed replaced the models")
	}

	cmd, reader, messages := piped(t, train+" --seed 1,2,3,4 --basis poly3 --out -")
	check(t, cmd.Start())
	_, err := reader.Read(make([]byte, 1))
	check(t, err)
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	if code := finish(cmd); code != exitInterrupted {
		t.Errorf("exit code %d: %s", code, messages)
	}
}

func TestStreamsInAndOut(t *testing.T) {
	train, _, _ := oldAndNew(t)
	cmd := process(t, strings.Fields(strings.Replace(train, "data", "-", 1)+" --out -")...)
	cmd.Stdin = strings.NewReader(readFile(t, "data"))
	stream, err := cmd.Output()
	check(t, err)
	writeFile(t, "stream", string(stream))
	runLine(t, 0, "audit stream data")
	got, _ := runLine(t, 0, "show stream --json")
	if want, _ := runLine(t, 0, "show models.parquet --json"); got != want {
		t.Error("the stream's models differ from the file's")
	}
}
