//go:build !linux

package arena

import "os"

func adviseHugePages([]byte) {}

// reserve gives an empty file size bytes, all of them with blocks on the disk.
func reserve(file *os.File, size int) error { return writeZeros(file, size) }
