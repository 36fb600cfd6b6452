package linkdriver

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
)

// trial is a link made only to see what the linker does. It writes nothing outside the
// session's folder and shows no message.
type trial struct {
	*linkMap
	// ok says that the linker succeeded, and so wrote image.
	ok              bool
	image           string
	trace, messages string
	// staged has the names, as the user would see them, of the inputs that came from
	// the overlay.
	staged map[string]bool
}

// sideOutputs are the options that name a file which lists inputs.
var sideOutputs = []string{"Map", "dependency-file", "why-extract", "print-archive-stats"}

// link runs the user's linker with these arguments.
func (s *Session) link(args []string, env []string, stdout, stderr io.Writer) error {
	if tooLong(args) {
		file, err := s.responseFile(args)
		if err != nil {
			return err
		}
		args = []string{file}
	}
	return s.run(step{slices.Concat(s.linker.args[:1], args), slices.Concat(s.linker.env, env)}, stdout, stderr)
}

// try links the overlay's files. Only the trial, not the error, says if that failed.
func (s *Session) try(o *overlay, more ...string) (*trial, error) {
	folder, err := os.MkdirTemp(s.folder, "")
	if err != nil {
		return nil, err
	}
	t := &trial{image: filepath.Join(folder, filepath.Base(s.Output())), staged: map[string]bool{}}
	mapFile := t.image + ".map"
	args := o.args.without(sideOutputs...).without("output", "M", "print-map", "cref", "reproduce", "out-implib", "save-temps", "thinlto-cache-dir").words()
	args = append(args, "-o", t.image, "-Map="+mapFile, "--no-demangle")
	if !s.args.has("emit-relocs", "q") {
		args = append(args, "--strip-debug") // for speed
	}
	if s.args.has("out-implib") {
		args = append(args, "--out-implib="+t.image+".lib")
	}
	if s.isLLD {
		args = append(args, "--icf=none") // a folded section is missing from the map, yet live
	}
	var stdout, stderr bytes.Buffer
	err = s.link(append(args, more...), []string{"LC_ALL=C"}, &stdout, &stderr)
	if err != nil && !failed(err) {
		return nil, err
	}
	t.ok, t.trace, t.messages = err == nil, stdout.String(), o.restore.Replace(stderr.String())
	text, err := os.ReadFile(mapFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	t.linkMap = parseMap(string(text))
	for _, p := range t.sections {
		name := o.restore.Replace(p.file)
		t.staged[name], p.file = name != p.file || s.lto.owns(name), name
	}
	return t, nil
}

var (
	symbolError = lazy.Regexp(`undefined (reference|symbol|hidden symbol|protected symbol)|multiple definition|duplicate symbol`)
	overflow    = lazy.Regexp("region [`']([^']*)':? overflowed by (\\d+) byte")
)

// usable reports whether the link succeeded, or failed in a way that smaller code may
// cure. A script's own assertions say so in words of their own.
func (t *trial) usable() bool {
	return len(t.sections) > 0 && (t.ok || !symbolError().MatchString(t.messages))
}

// overflows gives the bytes that each memory region lacks.
func (t *trial) overflows() map[string]int {
	lacking := map[string]int{}
	for _, match := range overflow().FindAllStringSubmatch(t.messages, -1) {
		bytes, _ := strconv.Atoi(match[2]) // the pattern passes only digits
		lacking[match[1]] = max(lacking[match[1]], bytes)
	}
	return lacking
}

// complaint is the first of the linker's messages that is no warning.
func (t *trial) complaint() string {
	for line := range strings.Lines(t.messages) {
		if line = strings.TrimSpace(line); !strings.Contains(line, "warning: ") && !strings.HasSuffix(line, ":") {
			return line
		}
	}
	return "the linker gave no reason"
}
