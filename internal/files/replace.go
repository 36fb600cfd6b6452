package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Output is a file to write.
type Output struct {
	Path string
	Data []byte
	// Executable makes a new file so, as a linker does.
	Executable bool
}

// Write writes every output beside its destination before it renames any into place. If
// it fails, or ctx is cancelled, before then, it leaves nothing behind.
func Write(ctx context.Context, outputs ...Output) error {
	staged := make([]stagedFile, len(outputs))
	defer func() {
		for _, s := range staged {
			s.discard()
		}
	}()
	for i, out := range outputs {
		if err := staged[i].write(ctx, out); err != nil {
			return cannot("write", out.Path, err)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for i, out := range outputs {
		if err := staged[i].commit(); err != nil {
			return cannot("write", out.Path, err)
		}
	}
	return nil
}

// beside is a new hidden name in the folder of path, so that one can be renamed to the other.
func beside(path string) string {
	folder, _ := filepath.Split(path)
	return folder + ".zrelink-" + rand.Text()
}

// stagedFile is a temporary file that is to replace another.
type stagedFile struct {
	temporary, destination string
}

func (s *stagedFile) write(ctx context.Context, out Output) error {
	old, err := os.Stat(out.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.destination = followLinks(out.Path)
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return writeDevice(ctx, out)
	default:
		if s.destination, err = filepath.EvalSymlinks(out.Path); err != nil {
			return err
		}
	}
	// os.CreateTemp would ignore the umask and make the file private.
	temporary, mode := beside(s.destination), fs.FileMode(0o666)
	if out.Executable {
		mode = 0o777
	}
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	s.temporary = temporary
	if old != nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = f.Write(out.Data)
	}
	if err == nil && old != nil {
		err = f.Sync() // a crash must not lose both the old file and the new
	}
	return cmp.Or(err, f.Close())
}

// followLinks is where a file that does not exist yet would be made. Links in a loop never
// get here, as they are another error.
func followLinks(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target
		}
		path = target
	}
}

// writeDevice is for what must be written to and never replaced, such as /dev/null. A pipe
// that nothing reads would keep it waiting for ever.
func writeDevice(ctx context.Context, out Output) error {
	done := make(chan error, 1)
	go func() { done <- os.WriteFile(out.Path, out.Data, 0o666) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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

// Remake has another program write a file. If that fails, path is left as it was found.
// A linker would remove or truncate the old file, so that is moved aside meanwhile.
func Remake(path string, write func() error) error {
	old, err := os.Stat(path)
	if err != nil {
		if err = write(); err != nil {
			_ = os.Remove(path) // the error that led here matters more
		}
		return err
	}
	if !old.Mode().IsRegular() {
		return write()
	}
	aside := beside(path)
	if err := os.Rename(path, aside); err != nil {
		return cannot("write", path, err)
	}
	if err := write(); err != nil {
		return errors.Join(err, os.Rename(aside, path))
	}
	if _, err := os.Lstat(path); err != nil { // it had nothing to write, as with --version
		return os.Rename(aside, path)
	}
	return os.Remove(aside)
}
