package linkdriver

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/files"
)

// sources are the files of a link that its map does not name.
type sources struct {
	scripts []*script
	// named holds the scripts by the names that the command gives them.
	named map[string]*script
	// thin has the paths of thin archives, for which GNU ld names only the members.
	thin []string
	// output is the file that a script's OUTPUT names.
	output string
	// unread says why a script could not be read, if one could not.
	unread error

	args    arguments
	folders []string
	seen    map[string]*script
}

// findSources follows the command and its scripts. A library's name counts for every
// file that it could mean: one script too many only makes the view more careful.
func findSources(args arguments) *sources {
	s := &sources{args: args, seen: map[string]*script{}, named: map[string]*script{}}
	for _, folder := range args.values("library-path") {
		s.folders = append(s.folders, args.inSysroot(folder))
	}
	raw := false
	for _, a := range args {
		switch {
		case a.is("format"):
			raw = a.value == "binary"
		case a.is("") && raw: // it may be text, but is no script
		case a.is("", "script", "default-script", "dT", "just-symbols"):
			s.named[a.value] = s.visitName(a.value)
		case a.is("library"):
			s.visitLibrary(a.value)
		}
	}
	return s
}

func (s *sources) visitLibrary(name string) {
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	if exact, ok := strings.CutPrefix(name, ":"); ok {
		files = []string{exact}
	}
	for _, folder := range s.folders {
		for _, file := range files {
			s.visit(folder + "/" + file)
		}
	}
}

// visitName looks in the working directory, and then along the library path.
func (s *sources) visitName(name string, alsoIn ...string) *script {
	paths := []string{s.args.inSysroot(name)}
	for _, folder := range slices.Concat(s.folders, alsoIn) {
		paths = append(paths, folder+"/"+name)
	}
	for _, path := range paths {
		if isFile(path) {
			return s.visit(path)
		}
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// visitInput follows a name in INPUT or its like. The linkers may prefer a file beside
// the script, and take an absolute path from the sysroot.
func (s *sources) visitInput(name string, in *script) {
	if library, ok := strings.CutPrefix(name, "-l"); ok {
		s.visitLibrary(library)
		return
	}
	s.visitName(name)
	other := beside(in.path, name)
	if filepath.IsAbs(name) {
		other = s.args.last("sysroot") + name
	}
	if isFile(other) {
		s.visit(other)
	}
}

func (s *sources) visit(path string) *script {
	if known, ok := s.seen[path]; ok {
		return known
	}
	s.seen[path] = nil
	head := readHead(path)
	if bytes.HasPrefix(head, []byte(thinMagic)) {
		s.thin = append(s.thin, path)
	}
	if len(head) == 0 || bytes.HasPrefix(head, []byte("!<")) || bytes.IndexByte(head, 0) >= 0 {
		return nil
	}
	text, err := files.Read(path, files.MaxText)
	var found *script
	if err == nil {
		found, err = parseScript(path, string(text))
	}
	if err != nil {
		s.unread = cmp.Or(s.unread, err)
		return nil
	}
	s.seen[path], s.scripts = found, append(s.scripts, found)
	for i, t := range found.tokens {
		switch {
		case i+2 >= len(found.tokens) || found.tokens[i+1].text != "(":
		case t.text == "SEARCH_DIR":
			s.folders = append(s.folders, s.args.inSysroot(found.tokens[i+2].text))
		case t.text == "OUTPUT":
			s.output = found.tokens[i+2].text
		}
	}
	for _, t := range found.includes {
		found.included[t.text] = s.visitName(t.text, filepath.Dir(path))
	}
	for _, t := range found.inputs {
		s.visitInput(t.text, found)
	}
	return found
}

// readHead returns enough of a file to tell its kind, or nothing.
func readHead(path string) []byte {
	const enough = 64
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, enough)) // a short read tells less
	return head
}
