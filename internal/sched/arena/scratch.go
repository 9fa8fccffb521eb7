package arena

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ScratchFile returns a temporary file without a name, which cannot outlive the process.
func ScratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "plabatch-")
	if err != nil {
		return nil, ScratchError(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, ScratchError(err)
	}
	return file, nil
}

// ScratchError explains a failure to write a temporary file.
func ScratchError(err error) error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return fmt.Errorf("cannot write a temporary file in %q: %w; set TMPDIR to a folder with free space", os.TempDir(), err)
}
