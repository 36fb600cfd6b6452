package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

const maxInputBytes = 2 << 30

// fileError puts the path that the user gave in place of the one that failed.
func fileError(path, action string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return fmt.Errorf("%s: cannot %s: %w", path, action, err)
}

func readFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, "read", err)
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s: larger than the limit of %d MiB", path, limit>>20)
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1)) // a pipe has no size
	switch {
	case err != nil:
		return nil, fileError(path, "read", err)
	case int64(len(data)) > limit:
		return nil, tooLarge
	}
	return data, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	return filepath.Clean(a) == filepath.Clean(b)
}

type outputFile struct {
	path string
	data []byte
}

// writeFiles writes every file beside its destination before it renames any
// into place. A failure or an interrupt until then leaves nothing behind.
func writeFiles(files []outputFile) error {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	staged := make([]stagedFile, len(files))
	defer func() {
		for _, s := range staged {
			s.discard()
		}
	}()
	for i, f := range files {
		if err := staged[i].write(f); err != nil {
			return fileError(f.path, "write", err)
		}
	}
	if interrupted.Err() != nil {
		return errors.New("interrupted")
	}
	for i, f := range files {
		if err := staged[i].commit(); err != nil {
			return fileError(f.path, "write", err)
		}
	}
	return nil
}

// stagedFile is a temporary file that is to replace another.
type stagedFile struct {
	temporary, destination string
}

func (s *stagedFile) write(file outputFile) error {
	old, err := os.Stat(file.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.destination = file.path
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		// A device such as /dev/null must be written to, never replaced.
		return os.WriteFile(file.path, file.data, 0o666)
	default:
		if s.destination, err = filepath.EvalSymlinks(file.path); err != nil {
			return err
		}
	}
	// os.CreateTemp would ignore the umask and make the file private.
	temporary := filepath.Join(filepath.Dir(s.destination), ".zrelink-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	s.temporary = temporary
	if old != nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = f.Write(file.data)
	}
	if err == nil && old != nil {
		err = f.Sync() // a crash must not lose both the old file and the new
	}
	return errors.Join(err, f.Close())
}

func (s *stagedFile) commit() error {
	if s.temporary == "" {
		return nil
	}
	if err := os.Rename(s.temporary, s.destination); err != nil {
		return err
	}
	s.temporary = ""
	return nil
}

func (s *stagedFile) discard() {
	if s.temporary != "" {
		_ = os.Remove(s.temporary) // the error that led here matters more
	}
}
