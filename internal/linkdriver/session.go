// Package linkdriver runs the user's own linker on rewritten inputs.
//
// It imitates no linker. It asks the compiler driver for the linker's command, and
// then links four times:
//
//  1. The user's files, for a map that says which sections are live, where they go,
//     and which definition each name resolves to.
//  2. Plain copies of them in an overlay, to see that the move changes nothing. A file
//     for which it does is left alone.
//  3. The rewritten files, to see that they are selected, resolved and placed as the
//     optimiser was told.
//  4. The same with the user's own output, map and messages.
package linkdriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
)

// Session is one link. [Session.Survey] and [Session.Adopt] may be left out or fail,
// and [Session.Finish] then links the user's files as they are.
type Session struct {
	ctx            context.Context
	stdout, stderr io.Writer
	// folder holds every temporary file, ours and the tools'.
	folder                  string
	responseFiles, overlays int

	linker step
	args   arguments
	isLLD  bool
	// after is what the driver would run once it has linked.
	after []step
	// untouched is the user's own command.
	untouched arguments

	lto       ltoStore
	sources   *sources
	inventory *inventory
	// loosened has trials ignore where scripts set the location counter. GNU ld writes
	// no map if code has run past such a place.
	loosened bool
	// before is the link of the inputs as they are, and adopted that of the rewritten
	// ones, which are in final.
	before, adopted *trial
	final           *overlay
}

// Obstacle says why a link that works cannot be optimised.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

func obstacle(format string, args ...any) error { return Obstacle(fmt.Sprintf(format, args...)) }

// ErrBrokenLink says that the link fails whatever the size of the code. [Session.Finish]
// shows the linker's reason.
var ErrBrokenLink = errors.New("a trial of the link failed")

// Open runs what comes before the link, such as the compiling of sources on the command
// line. An error that wraps an *exec.ExitError is the failure of one of the user's tools.
func Open(ctx context.Context, command []string, stdout, stderr io.Writer) (*Session, error) {
	folder, err := os.MkdirTemp("", "zrelink")
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err != nil {
		return nil, noScratch(err)
	}
	folder = filepath.ToSlash(folder)
	s := &Session{ctx: ctx, stdout: stdout, stderr: stderr, folder: folder, lto: ltoStore(folder + "/lto")}
	if err := s.open(command); err != nil {
		return nil, s.Close(err)
	}
	return s, nil
}

func (s *Session) open(command []string) error {
	if err := os.MkdirAll(s.lto.handed(), 0o700); err != nil {
		return err
	}
	steps, err := s.plan(command)
	if err != nil {
		return err
	}
	for i, st := range steps {
		if isLinker(st.args[0]) {
			s.linker, s.after = st, steps[i+1:]
			words, err := argfile.ExpandAsTools(st.args[1:])
			s.args = parseArguments(words)
			s.untouched, s.sources = slices.Clone(s.args), findSources(s.args)
			return err
		}
		if err := s.run(st, s.stdout, s.stderr); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: cannot tell how it links; the command must be gcc, g++, clang, ld or ld.lld", command[0])
}

// Close removes the temporary files. It returns how the work ended, in words that do not
// name one of those.
func (s *Session) Close(outcome error) error {
	if path, ok := errors.AsType[*fs.PathError](outcome); ok && strings.HasPrefix(filepath.ToSlash(path.Path), s.folder) {
		outcome = noScratch(outcome)
	}
	return cmp.Or(outcome, os.RemoveAll(s.folder))
}

func noScratch(err error) error {
	return fmt.Errorf("%s: cannot hold temporary files: %w; name another folder in TMPDIR", os.TempDir(), files.Cause(err))
}

// Output is the path of the file that the link makes.
func (s *Session) Output() string { return cmp.Or(s.args.last("output"), s.sources.output, "a.out") }
