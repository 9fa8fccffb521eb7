package store

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"plabatch/internal/sched/arena"

	"golang.org/x/sys/unix"
)

func listStdin(ctx context.Context) (*listing, error) {
	const name = "standard input"
	content, size, err := spool(ctx, name, os.Stdin)
	if err != nil {
		return nil, err
	}
	f := File{Path: name, Base: "-", Size: size, Named: true, content: content}
	return &listing{entries: []entry{{File: f, address: "-", identity: "-"}}}, nil
}

func listPipe(ctx context.Context, path string) (*listing, error) {
	// A blocking open would wait for a writer, beyond the reach of ctx.
	pipe, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, readError(path, err)
	}
	defer pipe.Close()
	content, size, err := spool(ctx, path, pipe)
	if err != nil {
		return nil, err
	}
	return listNamed(nil, namedFile(path, size, content))
}

// spool copies a pipe to a temporary file, so that it can be read in any order and more than once.
// The garbage collector closes that file with the last copy of its File.
func spool(ctx context.Context, path string, pipe *os.File) (content private, size int64, err error) {
	file, err := arena.ScratchFile()
	if err != nil {
		return private{}, 0, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	buffer := make([]byte, 64<<10)
	for ctx.Err() == nil {
		n, err := readWithTimeout(pipe, buffer)
		if errors.Is(err, io.EOF) {
			return private{file}, size, nil
		}
		if err != nil {
			return private{}, 0, readError(path, err)
		}
		if _, err := file.Write(buffer[:n]); err != nil {
			return private{}, 0, arena.ScratchError(err)
		}
		size += int64(n)
	}
	return private{}, 0, context.Cause(ctx)
}

// readWithTimeout waits briefly for input, and may read nothing. It uses select, since Go cannot set a
// deadline on standard input, and macOS cannot poll every kind of file.
func readWithTimeout(pipe *os.File, buffer []byte) (int, error) {
	fd := int(pipe.Fd())
	var readable unix.FdSet
	if fd >= unix.FD_SETSIZE {
		return 0, unix.EMFILE
	}
	readable.Set(fd)
	timeout := unix.NsecToTimeval(int64(50 * time.Millisecond))
	n, err := unix.Select(fd+1, &readable, nil, nil, &timeout)
	if err == nil && n > 0 {
		if n, err = unix.Read(fd, buffer); n == 0 {
			return 0, io.EOF
		}
	}
	if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
		return 0, nil
	}
	return n, err
}
