package arena

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// adviseHugePages is only advice: a kernel without huge pages refuses it.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// reserve gives an empty file size bytes, all of them with blocks on the disk.
func reserve(file *os.File, size int) error {
	err := unix.Fallocate(int(file.Fd()), 0, 0, int64(size))
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINTR) {
		return writeZeros(file, size)
	}
	return err
}
