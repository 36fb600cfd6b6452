package linkdriver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/files"
)

// Finish makes the user's output, and passes the linker's messages on. If it fails, an
// earlier output stays.
func (s *Session) Finish() error {
	readsOutput := func(a argument) bool { return !a.is("output", "soname") && files.Same(a.value, s.Output()) }
	if slices.ContainsFunc(s.args, readsOutput) {
		return s.finish() // so it must stay where it is
	}
	return files.Remake(s.Output(), s.finish)
}

func (s *Session) finish() error {
	args, restore := s.untouched, strings.NewReplacer()
	if s.final != nil {
		args, restore = s.final.args, s.final.restore
	}
	hideLTO := strings.NewReplacer(s.lto.handed(), "", s.lto.native(), "")
	tidy := func(text string) string { return hideLTO.Replace(restore.Replace(text)) }

	var stdout, stderr bytes.Buffer
	err := s.link(args.words(), nil, &stdout, &stderr)
	_, _ = io.WriteString(s.stdout, tidy(stdout.String())) // there is nowhere to report a failure
	_, _ = io.WriteString(s.stderr, tidy(stderr.String()))
	if s.final != nil {
		if err := s.tidySideOutputs(restore, tidy); err != nil {
			return err
		}
	}
	if failed(err) {
		return s.explain(err)
	} else if err != nil {
		return err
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
		if edited := edit(string(text)); edited != string(text) {
			if err := files.Write(context.WithoutCancel(s.ctx), files.Output{Path: path, Data: []byte(edited)}); err != nil {
				return err
			}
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
		name := strings.ReplaceAll(strings.Trim(line, " :\\\r\n"), `\ `, " ")
		if c := s.inventory.containers[filepath.Clean(name)]; !strings.Contains(line, s.folder) && (c == nil || !c.compiled) {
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
