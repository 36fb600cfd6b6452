package linkdriver

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

const (
	// maxResponseFiles also ends a file that includes itself.
	maxResponseFiles = 2000
	// maxCommandBytes is what every system lets a command line hold.
	maxCommandBytes = 30000
)

// splitWords reads a response file as the GNU tools do, or a command that a compiler
// driver printed. On Windows a backslash in a path stands for itself.
func splitWords(text string) []string {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	text += "\n"
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+2 < len(text) && (runtime.GOOS != "windows" || strings.IndexByte(`"'\ $`, text[i+1]) >= 0):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote != 0 || !isSpace(c):
			word, inWord = append(word, c), true
		case inWord:
			words = append(words, string(word))
			word, inWord = word[:0], false
		}
	}
	return words
}

func isSpace(c byte) bool { return strings.IndexByte(" \t\r\n\f\v", c) >= 0 }

// expandResponseFiles leaves an "@name" that names no file, as the tools do.
func expandResponseFiles(args []string) ([]string, error) {
	var expanded []string
	for files := 0; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		if path, ok := strings.CutPrefix(arg, "@"); ok {
			if text, err := os.ReadFile(path); err == nil {
				if files++; files > maxResponseFiles {
					return nil, fmt.Errorf("%s: more than %d response files; does one include itself?", path, maxResponseFiles)
				}
				args = append(splitWords(string(text)), args...)
				continue
			}
		}
		expanded = append(expanded, arg)
	}
	return expanded, nil
}

func tooLong(args []string) bool { return len(strings.Join(args, `" "`)) > maxCommandBytes }

// responseFile returns an argument that stands for args.
func (s *Session) responseFile(args []string) (string, error) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var text strings.Builder
	for _, arg := range args {
		text.WriteString(`"` + escape.Replace(arg) + "\"\n")
	}
	s.responseFiles++
	path := fmt.Sprintf("%s/%d.rsp", s.folder, s.responseFiles)
	return "@" + path, os.WriteFile(path, []byte(text.String()), 0o600)
}
