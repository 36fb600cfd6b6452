package linkdriver

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// overlay is a tree of files that stand in for the user's. Each has its original's
// path, as the linker spelt it, behind a prefix. So a pattern that starts with a star
// matches as before, any other does once it has the prefix too, and taking the prefix
// out of a message or a map gives the user's own paths.
type overlay struct {
	// relative and absolute are the prefixes. They are deep enough for every "..".
	relative, absolute string
	// files has the cleaned paths of the originals, and folders their folders.
	files, folders map[string]bool
	// args is the link's command for these files.
	args arguments
	// restore maps the overlay's names to the user's.
	restore *strings.Replacer
}

func (o *overlay) path(original string) string {
	if volume := filepath.VolumeName(original); volume != "" {
		return o.absolute + "/" + strings.ReplaceAll(volume, ":", "_") + original[len(volume):]
	}
	if strings.HasPrefix(original, "/") {
		return o.absolute + original
	}
	return o.relative + original
}

func (o *overlay) write(original string, data []byte) error {
	if err := makeFolders(o.path(original)); err != nil {
		return err
	}
	return os.WriteFile(o.path(original), data, 0o600)
}

func (o *overlay) has(original string) bool { return o.files[filepath.Clean(original)] }

// stage writes the containers with some members replaced, and makes the command that
// links them.
func (s *Session) stage(containers []*container, replaced map[*object.Member][]byte) (*overlay, error) {
	o := s.newOverlay(containers)
	var moved []*container
	for _, c := range containers {
		data, err := c.contents(replaced)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.path, err)
		}
		if s.lto.owns(c.path) {
			err = s.lto.replace(c.path, data)
		} else {
			err, moved = o.write(c.path, data), append(moved, c)
			o.files[filepath.Clean(c.path)], o.folders[filepath.Dir(c.path)] = true, true
		}
		if err != nil {
			return nil, err
		}
	}
	o.restore = s.restorer(o, moved)
	scripts, err := s.stageScripts(o, moved)
	if err != nil {
		return nil, err
	}
	return o, o.redirect(s.args, moved, scripts)
}

func (s *Session) newOverlay(containers []*container) *overlay {
	paths := slices.Concat(s.args.values(""), s.sources.folders)
	for _, c := range containers {
		paths = append(paths, c.path)
	}
	for _, sc := range s.sources.scripts {
		paths = append(paths, sc.path)
		for _, t := range sc.fileNames() {
			paths = append(paths, t.text)
		}
	}
	depth := 0
	for _, path := range paths {
		depth = max(depth, strings.Count(path, ".."))
	}
	s.overlays++
	root, steps := fmt.Sprintf("%s/%d", s.folder, s.overlays), strings.Repeat("/_", depth)
	return &overlay{
		absolute: root + "/0" + steps, relative: root + "/1" + steps + "/",
		files: map[string]bool{}, folders: map[string]bool{},
	}
}

func (s *Session) restorer(o *overlay, moved []*container) *strings.Replacer {
	var pairs []string
	for _, c := range moved {
		for _, m := range c.members {
			if s.inventory.thinMembers[m.Name] == c {
				pairs = append(pairs, o.path(c.path)+"("+m.Name+")", m.Name)
			}
		}
		if volume := filepath.VolumeName(c.path); volume != "" {
			pairs = append(pairs, o.path(volume), volume)
		}
	}
	return strings.NewReplacer(append(pairs, o.relative, "", o.absolute, "")...)
}

// redirect makes the command. Each folder of the library path gets its twin in the
// overlay before it, so the linker still does the searching.
func (o *overlay) redirect(args arguments, moved []*container, scripts map[string]string) error {
	reached := map[string]bool{}
	for _, a := range args {
		switch path := args.inSysroot(a.value); {
		case a.is("") && o.has(path):
			a, reached[filepath.Clean(path)] = a.with(o.path(path)), true
			if err := makeFolders(a.value); err != nil {
				return err
			}
		case a.is("library-path") && o.folders[filepath.Clean(path)]:
			o.args, reached[filepath.Clean(path)] = append(o.args, a.with(o.path(path))), true
			if err := makeFolders(o.path(path) + "/"); err != nil {
				return err
			}
		case a.is("", "script", "default-script", "dT"):
			a = a.with(cmp.Or(scripts[a.value], a.value))
		}
		o.args = append(o.args, a)
	}
	// The rest were found in a script's or the linker's own folders.
	var more []string
	for _, c := range moved {
		if !reached[filepath.Clean(c.path)] && !reached[filepath.Dir(c.path)] {
			folder, _ := filepath.Split(o.path(c.path))
			more, reached[filepath.Dir(c.path)] = append(more, "-L"+strings.TrimSuffix(folder, "/")), true
		}
	}
	at := slices.IndexFunc(o.args, func(a argument) bool { return a.is("script") })
	if at < 0 {
		at = len(o.args)
	}
	o.args = slices.Insert(o.args, at, parseArguments(more)...)
	return nil
}

// makeFolders does not clean the path, as each folder before a ".." must exist.
func makeFolders(path string) error {
	folder, _ := filepath.Split(path)
	return os.MkdirAll(folder, 0o700)
}

// fileNames has the words that name or match input files.
func (s *script) fileNames() []token {
	found := slices.Concat(s.inputs, s.excluded)
	for _, r := range s.rules {
		found = append(found, r.file)
	}
	return found
}

// stageScripts copies the scripts that name a moved file, or include one that does.
// It maps each as the command names it to its copy.
func (s *Session) stageScripts(o *overlay, moved []*container) (map[string]string, error) {
	copies := map[*script]string{}
	var stage func(sc *script) (string, error)
	stage = func(sc *script) (string, error) {
		if path, done := copies[sc]; done || sc == nil {
			return path, nil
		}
		copies[sc] = ""
		edits := o.renames(sc, moved)
		if s.loosened {
			edits = append(edits, sc.jumps...)
		}
		for _, t := range sc.includes {
			if path, err := stage(sc.included[t.text]); err != nil {
				return "", err
			} else if path != "" {
				edits = append(edits, token{`"` + path + `"`, t.start, t.end})
			}
		}
		var moves, stays []token
		if s.looksBeside(sc) {
			moves, stays = o.neighbours(sc, edits)
		}
		if edits = append(edits, moves...); len(edits) == 0 {
			return "", nil
		}
		edits = append(edits, stays...)
		copies[sc] = o.path(sc.path)
		return copies[sc], o.write(sc.path, []byte(sc.edited(edits)))
	}
	paths := map[string]string{}
	for _, name := range s.args.values("", "script", "default-script", "dT") {
		var err error
		if paths[name], err = stage(s.sources.named[name]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// renames gives the prefix to the script's words that match a moved file from its start.
func (o *overlay) renames(sc *script, moved []*container) []token {
	var edits []token
	for _, t := range sc.fileNames() {
		file, _ := splitPattern(t.text)
		if strings.HasPrefix(file, "*") || !slices.ContainsFunc(moved, func(c *container) bool { return glob(file, c.path) }) {
			continue
		}
		if t.text = o.path(t.text); plainWord().FindString(t.text) != t.text {
			t.text = `"` + t.text + `"`
		}
		edits = append(edits, t)
	}
	return edits
}

// looksBeside reports whether the linker looks for the script's inputs in its folder.
// GNU ld does so only for a script that is itself given as an input.
func (s *Session) looksBeside(sc *script) bool {
	return s.isLLD || slices.ContainsFunc(s.args.values(""), func(name string) bool { return s.sources.named[name] == sc })
}

// neighbours spells out the paths of the inputs that lie beside the script, unless they
// are edited already. Those that stay need it only for a copy of the script to find them.
func (o *overlay) neighbours(sc *script, edited []token) (moves, stays []token) {
	for _, t := range sc.inputs {
		switch path := beside(sc.path, t.text); {
		case path == t.text || slices.ContainsFunc(edited, func(e token) bool { return e.start == t.start }):
		case o.has(path):
			moves = append(moves, token{`"` + o.path(path) + `"`, t.start, t.end})
		case isFile(path):
			stays = append(stays, token{`"` + path + `"`, t.start, t.end})
		}
	}
	return moves, stays
}

// splitPattern takes "archive:member" apart. Any other pattern has no member.
func splitPattern(pattern string) (file, member string) {
	volume := filepath.VolumeName(pattern)
	file, member, _ = strings.Cut(pattern[len(volume):], ":")
	return volume + file, member
}
