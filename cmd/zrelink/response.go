package main

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxResponseBytes = 16 << 20
	// maxResponseFiles also ends a file that includes itself.
	maxResponseFiles = 100
)

// expandResponseFiles replaces each "@file" by the arguments in that file,
// which may name more such files.
func expandResponseFiles(args []string) ([]string, error) {
	var expanded []string
	for files := 0; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		path, ok := strings.CutPrefix(arg, "@")
		if !ok || path == "" {
			expanded = append(expanded, arg)
			continue
		}
		if files++; files > maxResponseFiles {
			return nil, fmt.Errorf("%s: more than %d response files; does one include itself?", path, maxResponseFiles)
		}
		words, err := readResponseFile(path)
		if err != nil {
			return nil, err
		}
		args = append(words, args...)
	}
	return expanded, nil
}

func readResponseFile(path string) ([]string, error) {
	data, err := readFile(path, maxResponseBytes)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	words, err := splitWords(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return words, nil
}

// splitWords splits at white space outside single or double quotes. A backslash
// escapes only a quote, a space or itself, so Windows paths need no escaping,
// which they would with a shell's rules.
func splitWords(text string) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	if strings.Contains(text, "\x00") {
		return nil, errors.New("not a text file, or UTF-16 without a byte order mark")
	}
	text += "\n"
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && strings.IndexByte(`"' \`, text[i+1]) >= 0:
			i++
			word, inWord = append(word, text[i]), true
		case c == quote:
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
	if quote != 0 {
		return nil, fmt.Errorf("a %c quote is never closed", quote)
	}
	return words, nil
}
