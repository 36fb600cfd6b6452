// Package files reads a user's files within limits, and replaces them so that a failure
// loses nothing. Its errors start with the path as the user gave it.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The limits on a file's size, in bytes.
const (
	// MaxBinary is for an object, an archive or an image.
	MaxBinary = 2 << 30
	// MaxText is for a response file or a linker script.
	MaxText = 16 << 20
)

// ErrTooLarge is wrapped by the error for a file that is past its limit.
var ErrTooLarge = errors.New("larger than the limit")

// Cause is an error of the system without the paths in it.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

func cannot(action, path string, err error) error {
	return fmt.Errorf("%s: cannot %s: %w", path, action, Cause(err))
}

// Read returns the contents of a file or a pipe.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, cannot("read", path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, cannot("read", path, err)
	}
	if info.Size() <= limit {
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		size, err := data.ReadFrom(io.LimitReader(f, limit+1)) // a pipe has no size
		if err != nil {
			return nil, cannot("read", path, err)
		}
		if size <= limit {
			return data.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s: %w of %d MiB", path, ErrTooLarge, limit>>20)
}

// Same reports whether to write one path would replace the other, which need not exist yet.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	return filepath.Clean(a) == filepath.Clean(b)
}
