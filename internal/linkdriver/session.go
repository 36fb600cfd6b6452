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
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
type Obstacle struct{ error }

func obstacle(format string, args ...any) error { return Obstacle{fmt.Errorf(format, args...)} }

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
		return nil, err
	}
	folder = filepath.ToSlash(folder)
	s := &Session{ctx: ctx, stdout: stdout, stderr: stderr, folder: folder, lto: ltoStore(folder + "/lto")}
	if err := s.open(command); err != nil {
		return nil, errors.Join(err, s.Close())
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
			words, err := expandResponseFiles(st.args[1:])
			s.args = parseArguments(words)
			s.untouched = slices.Clone(s.args)
			return err
		}
		if err := s.run(st, s.stdout, s.stderr); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: cannot tell how it links; the command must be gcc, g++, clang, ld or ld.lld", command[0])
}

// Close removes the temporary files.
func (s *Session) Close() error { return os.RemoveAll(s.folder) }

// Output is the path of the file that the link makes.
func (s *Session) Output() string { return cmp.Or(s.args.last("output"), "a.out") }

// Discard removes the output of an earlier link, as GNU ld does when it fails.
func (s *Session) Discard() {
	info, err := os.Stat(s.Output())
	isInput := func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	}
	if err == nil && info.Mode().IsRegular() && !slices.ContainsFunc(s.args.values("", "script"), isInput) {
		_ = os.Remove(s.Output()) // the error that led here matters more
	}
}

// Finish makes the user's output, and passes the linker's messages on.
func (s *Session) Finish() error {
	args, restore := s.untouched, strings.NewReplacer()
	if s.final != nil {
		args, restore = s.final.args, s.final.restore
	}
	hideLTO := strings.NewReplacer(s.lto.handed(), "", s.lto.native(), "")
	tidy := func(text string) string { return hideLTO.Replace(restore.Replace(text)) }

	var stdout, stderr bytes.Buffer
	err := s.link(args.words(), nil, &stdout, &stderr)
	if err != nil {
		s.Discard()
	}
	if err != nil && !failed(err) {
		return err
	}
	_, _ = io.WriteString(s.stdout, tidy(stdout.String())) // there is nowhere to report a failure
	_, _ = io.WriteString(s.stderr, tidy(stderr.String()))
	if s.final != nil {
		if err := s.tidySideOutputs(restore, tidy); err != nil {
			return err
		}
	}
	if err != nil {
		return s.explain(err)
	}
	for _, st := range s.after {
		if err := s.run(st, s.stdout, s.stderr); err != nil {
			return err
		}
	}
	return nil
}

// tidySideOutputs puts the user's paths in the map and its like.
func (s *Session) tidySideOutputs(restore *strings.Replacer, tidy func(string) string) error {
	for _, option := range sideOutputs {
		path, edit := s.args.last(option), tidy
		switch option {
		case "Map":
			path = s.mapPath(path)
		case "dependency-file":
			edit = func(text string) string { return s.dependencies(restore.Replace(text)) }
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(edit(string(text))), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// mapPath follows GNU ld, for which "%" is the output and a folder holds a map named after it.
func (s *Session) mapPath(value string) string {
	if before, after, ok := strings.Cut(value, "%"); ok && !s.isLLD {
		return before + s.Output() + cmp.Or(after, ".map")
	}
	if info, err := os.Stat(value); err == nil && info.IsDir() {
		return filepath.Join(value, filepath.Base(s.Output())+".map")
	}
	return value
}

// dependencies drops our temporary files from a makefile rule, or it would never be
// up to date.
func (s *Session) dependencies(rule string) string {
	var kept strings.Builder
	for line := range strings.Lines(rule) {
		if !strings.Contains(line, s.folder) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// Failure is a link that the linker refused.
type Failure struct {
	// Cause is an *exec.ExitError.
	Cause error
	// Advice adds to the linker's messages, and may be empty.
	Advice string
}

func (f *Failure) Error() string { return cmp.Or(f.Advice, "the link failed: "+f.Cause.Error()) }
func (f *Failure) Unwrap() error { return f.Cause }

// explain says how far a program that still does not fit has come.
func (s *Session) explain(cause error) error {
	if s.final == nil {
		return &Failure{Cause: cause}
	}
	before, after := s.before.overflows(), s.adopted.overflows()
	var lines []string
	for _, region := range slices.Sorted(maps.Keys(after)) {
		if lacking := after[region]; before[region] > 0 {
			lines = append(lines, fmt.Sprintf("region %s still overflows by %d bytes, after %d were saved", region, lacking, before[region]-lacking))
		}
	}
	if len(lines) == 0 {
		lines = []string{fmt.Sprintf("the link still fails, after %d bytes were saved", s.before.bytes()-s.adopted.bytes())}
	}
	return &Failure{cause, strings.Join(lines, "; ")}
}
