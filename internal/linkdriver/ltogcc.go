package linkdriver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/files"
)

// With GCC's -flto, the linker's plugin runs lto-wrapper, which compiles the program
// and prints the paths of the objects; the plugin adds them to the link and deletes
// them. We have the plugin run this very program instead. The first time it calls
// lto-wrapper and keeps the objects. After that it hands out what is kept, which by
// then may be rewritten. So the compiler runs once, and every link resolves symbols and
// searches archives exactly as the user's would.

const (
	ltoFolderVariable  = "ZRELINK_LTO_FOLDER"
	ltoWrapperVariable = "ZRELINK_LTO_WRAPPER"
)

// The plugin passes no arguments of ours, and the program may be any that imports this
// package, so the stand-in cannot be a subcommand.
func init() {
	folder := os.Getenv(ltoFolderVariable)
	if folder == "" {
		return
	}
	if err := ltoStore(folder).standIn(os.Getenv(ltoWrapperVariable), os.Args[1:]); err != nil {
		if !failed(err) {
			fmt.Fprintln(os.Stderr, "zrelink:", err)
		}
		os.Exit(1)
	}
	os.Exit(0)
}

// ltoStore is the folder of the objects that link-time optimisation made.
type ltoStore string

// handed starts the path of each object that the plugin is given.
func (l ltoStore) handed() string   { return string(l) + "/out/" }
func (l ltoStore) list() string     { return string(l) + "/list" }
func (l ltoStore) messages() string { return string(l) + "/messages" }

func (l ltoStore) owns(path string) bool { return strings.HasPrefix(path, l.handed()) }

// kept is where the file that the linker knows by path lasts.
func (l ltoStore) kept(path string) string {
	if l.owns(path) {
		return string(l) + "/" + filepath.Base(path)
	}
	return path
}

func (l ltoStore) read(path string) ([]byte, error) { return files.Read(l.kept(path), files.MaxBinary) }

func (l ltoStore) replace(path string, data []byte) error {
	return os.WriteFile(l.kept(path), data, 0o600)
}

// interceptLTO puts this program in the place of lto-wrapper.
func (s *Session) interceptLTO() error {
	at := slices.IndexFunc(s.args, func(a argument) bool {
		return a.is("plugin-opt") && strings.HasPrefix(filepath.Base(a.value), "lto-wrapper")
	})
	if at < 0 || s.isLLD {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.linker.env = append(s.linker.env, ltoFolderVariable+"="+string(s.lto), ltoWrapperVariable+"="+s.args[at].value)
	s.args[at] = s.args[at].with(self)
	return nil
}

func (l ltoStore) standIn(wrapper string, args []string) error {
	if _, err := os.Stat(l.list()); err != nil {
		if err := l.compile(wrapper, args); err != nil {
			return err
		}
	}
	messages, err := os.ReadFile(l.messages())
	if err != nil {
		return err
	}
	_, _ = os.Stderr.Write(messages) // only the last link's are shown
	list, err := os.ReadFile(l.list())
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(list)) {
		path := l.handed() + name
		if err := copyFile(path, l.kept(path)); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}

func (l ltoStore) compile(wrapper string, args []string) error {
	var messages bytes.Buffer
	cmd := exec.Command(wrapper, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), ltoFolderVariable+"="), &messages
	paths, err := cmd.Output()
	if err != nil {
		_, _ = messages.WriteTo(os.Stderr) // the compiler's error matters more
		return err
	}
	var names []string
	for line := range strings.Lines(string(paths)) {
		// Its name is random but for the ending, which scripts may match.
		path := strings.TrimRight(line, "\r\n")
		name := fmt.Sprintf("lto%d.o", len(names))
		if at := strings.LastIndex(strings.TrimSuffix(path, ".ltrans.o"), ".ltrans"); at >= 0 && strings.HasSuffix(path, ".ltrans.o") {
			name = "lto" + path[at:]
		}
		if err := copyFile(l.kept(l.handed()+name), path); err != nil {
			return err
		}
		names = append(names, name)
	}
	if err := os.WriteFile(l.messages(), messages.Bytes(), 0o600); err != nil {
		return err
	}
	return os.WriteFile(l.list(), []byte(strings.Join(names, "\n")), 0o600)
}

func copyFile(to, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}
