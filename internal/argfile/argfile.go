// Package argfile reads response files, for which "@path" stands in a command line.
//
// There are two dialects. zrelink's own is strict, and takes files as Windows writes them.
// That of a link command must mean here what it does to the compiler and the linker.
package argfile

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zrelink/zrelink/internal/files"
)

// maxFiles also ends a file that includes itself. It is GCC's limit.
const maxFiles = 2000

// Expand replaces each "@path" among zrelink's own arguments by those in the file.
func Expand(args []string) ([]string, error) {
	return expand(args, func(path string) ([]string, bool, error) {
		data, err := files.Read(path, files.MaxText)
		if err != nil {
			return nil, false, err
		}
		words, err := split(data)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", path, err)
		}
		return words, true, nil
	})
}

// ExpandAsTools is Expand for a link command. It leaves an "@path" that it cannot read.
func ExpandAsTools(args []string) ([]string, error) {
	return expand(args, func(path string) ([]string, bool, error) {
		data, err := files.Read(path, files.MaxText)
		if errors.Is(err, files.ErrTooLarge) {
			return nil, false, err
		}
		return SplitAsTools(string(data)), err == nil, nil
	})
}

func expand(args []string, read func(path string) (words []string, found bool, err error)) ([]string, error) {
	var expanded []string
	count, size := 0, 0
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		path, ok := strings.CutPrefix(arg, "@")
		if !ok || path == "" {
			expanded = append(expanded, arg)
			continue
		}
		words, found, err := read(path)
		if err != nil {
			return nil, err
		}
		if !found {
			expanded = append(expanded, arg)
			continue
		}
		for _, word := range words {
			size += len(word) + 1
		}
		if count++; count > maxFiles || size > files.MaxText {
			return nil, fmt.Errorf("%s: more than %d response files, or %d MiB in them; does one include itself?", path, maxFiles, files.MaxText>>20)
		}
		args = append(words, args...)
	}
	return expanded, nil
}

// split reads zrelink's own dialect. A backslash escapes only a quote, a space or itself, so
// Windows paths need no escaping.
func split(data []byte) ([]string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "\x00") {
		return nil, errors.New("not a text file, or UTF-16 without a byte order mark")
	}
	words, open := splitWords(text, func(c byte) bool { return strings.IndexByte(`"' \`, c) >= 0 })
	if open != 0 {
		return nil, fmt.Errorf("a %c quote is never closed", open)
	}
	return words, nil
}

// SplitAsTools reads a response file as the GNU tools do, or a command that a compiler
// driver printed. On Windows a backslash in a path stands for itself.
func SplitAsTools(text string) []string {
	words, _ := splitWords(text, func(c byte) bool { return runtime.GOOS != "windows" || strings.IndexByte(`"'\ $`, c) >= 0 })
	return words
}

// Join makes a response file that the tools read as args.
func Join(args []string) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var text []byte
	for _, arg := range args {
		text = append(text, `"`+escape.Replace(arg)+"\"\n"...)
	}
	return text
}

// splitWords splits at white space outside single or double quotes. It also returns the
// quote that is still open at the end, or 0.
func splitWords(text string, escapable func(byte) bool) (words []string, quote byte) {
	var word []byte
	inWord := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && escapable(text[i+1]):
			i++
			word, inWord = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote != 0 || strings.IndexByte(" \t\r\n\f\v", c) < 0:
			word, inWord = append(word, c), true
		case inWord:
			words = append(words, string(word))
			word, inWord = word[:0], false
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, quote
}
