package linkdriver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
)

// script is a linker script, read only as far as a map file does not tell its effect:
// which names it mentions, what it keeps, and where it names files.
type script struct {
	path, text string
	tokens     []token
	rules      []rule
	// inputs are the operands of INPUT and its like, includes those of INCLUDE, and
	// excluded those of EXCLUDE_FILE.
	inputs, includes, excluded []token
	// jumps span the statements that set the location counter.
	jumps []token
	// included holds the scripts that includes name.
	included map[string]*script
}

// token is a word without its quotes, or a mark.
type token struct {
	text       string
	start, end int
}

// rule is an input section description, such as KEEP(*crt0.o(.text .text.*)).
type rule struct {
	file     token
	sections []string
	// discard says that it is under /DISCARD/, and so took no section that is live.
	keep, discard bool
}

var (
	symbolName = lazy.Regexp(`[A-Za-z_.$\x{80}-\x{10ffff}][\w.$\x{80}-\x{10ffff}]*`)
	plainWord  = lazy.Regexp(`[\w./*?:\[\]-]+`)
	keyword    = lazy.Regexp(`^[A-Z][A-Z_0-9]*$`)
)

// maxNesting bounds the parentheses of a script, and so the time that it takes to read.
const maxNesting = 100

func parseScript(path, text string) (*script, error) {
	s := &script{path: path, text: text, tokens: tokenize(text), included: map[string]*script{}}
	depth := 0
	for _, t := range s.tokens {
		switch t.text {
		case ")":
			depth = max(depth-1, 0)
		case "(":
			if depth++; depth > maxNesting {
				return nil, fmt.Errorf("%s: parentheses are nested deeper than the limit of %d", path, maxNesting)
			}
		}
	}
	s.scan(s.tokens, false, false)
	return s, nil
}

const (
	marks  = "(){};,="
	spaces = " \t\r\n\f\v"
)

// tokenize leaves out comments, and the byte order mark that GNU ld only warns of.
func tokenize(text string) []token {
	var tokens []token
	for rest := strings.TrimPrefix(text, "\ufeff"); ; {
		rest = strings.TrimLeft(rest, spaces)
		start := len(text) - len(rest)
		var word string
		switch {
		case rest == "":
			return tokens
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[len("/*"):], "*/")
			continue
		case rest[0] == '#':
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		case rest[0] == '"':
			word, rest, _ = strings.Cut(rest[1:], `"`)
		default:
			length := wordLength(rest)
			word, rest = rest[:length], rest[length:]
		}
		tokens = append(tokens, token{word, start, len(text) - len(rest)})
	}
}

// wordLength measures the word or the mark that starts text.
func wordLength(text string) int {
	if strings.HasPrefix(text, "=/") && !strings.HasPrefix(text, "=/*") { // a path in the sysroot
		return len("=") + wordLength(text[len("="):])
	}
	end := strings.IndexAny(text, marks+spaces+`"`)
	if end < 0 {
		return len(text)
	}
	// A comment may touch a word, but "dir/*.o" and "dir/*(.text)" are patterns.
	if word, touched := strings.CutSuffix(text[:end], "/*"); touched && !strings.HasPrefix(strings.TrimLeft(text[end:], spaces), "(") {
		return len(word)
	}
	return max(end, 1)
}

// operands returns what lies between the parenthesis that opens tokens and its mate.
func operands(tokens []token) (inside []token, ok bool) {
	if len(tokens) == 0 || tokens[0].text != "(" {
		return nil, false
	}
	depth := 0
	for i, t := range tokens {
		switch t.text {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return tokens[1:i], true
			}
		}
	}
	return nil, false
}

func isMark(t token) bool { return len(t.text) == 1 && strings.Contains(marks, t.text) }

// names leaves out marks and keywords.
func names(tokens []token) []token {
	return slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return isMark(t) || keyword().MatchString(t.text) })
}

// scan takes any word before a parenthesis for a file pattern, unless it is a keyword.
// What is none, as in ".bss (NOLOAD)", matches no file and does no harm.
func (s *script) scan(tokens []token, keep, discard bool) {
	for i := 0; i < len(tokens); i++ {
		t, rest := tokens[i], tokens[i+1:]
		inside, isCall := operands(rest)
		switch {
		case isMark(t) || strings.HasPrefix(t.text, "/DISCARD/"):
			discard = !isMark(t) || discard && t.text != "}"
			continue
		case t.text == "INCLUDE" && len(rest) > 0:
			s.includes = append(s.includes, rest[0])
			i++
			continue
		case t.text == "." && len(rest) > 0 && rest[0].text == "=":
			if end := slices.IndexFunc(rest, func(t token) bool { return t.text == ";" }); end >= 0 {
				s.jumps = append(s.jumps, token{start: t.start, end: rest[end].end})
			}
			continue
		case !isCall:
			if keep || strings.HasSuffix(t.text, ".o") || strings.HasSuffix(t.text, ".obj") || strings.Contains(t.text, ".a:") {
				s.rules = append(s.rules, rule{t, []string{"*"}, keep, discard})
			}
			continue
		case t.text == "INPUT" || t.text == "GROUP" || t.text == "STARTUP":
			s.inputs = append(s.inputs, names(inside)...)
		case t.text == "EXCLUDE_FILE":
			s.excluded = append(s.excluded, names(inside)...)
		case t.text == "KEEP":
			s.scan(inside, true, discard)
		case strings.HasPrefix(t.text, "SORT") || t.text == "REVERSE":
			// Outside a list of sections, it sorts files: SORT(*)(.ctors).
			after := rest[len(inside)+2:]
			s.scan(slices.Concat(inside, after[:callLength(after)]), keep, discard)
			i += callLength(after)
		case keyword().MatchString(t.text):
		default:
			s.rules = append(s.rules, rule{t, s.sectionPatterns(inside), keep, discard})
		}
		i += len(inside) + 2
	}
}

// callLength counts the tokens of the list that opens tokens, if one does.
func callLength(tokens []token) int {
	if inside, ok := operands(tokens); ok {
		return len(inside) + 2
	}
	return 0
}

func (s *script) sectionPatterns(tokens []token) []string {
	var patterns []string
	for i := 0; i < len(tokens); i++ {
		inside, isCall := operands(tokens[i+1:])
		if isCall && tokens[i].text == "EXCLUDE_FILE" {
			s.excluded = append(s.excluded, names(inside)...)
			i += len(inside) + 2
		} else if !isCall && !isMark(tokens[i]) {
			patterns = append(patterns, tokens[i].text)
		}
	}
	return patterns
}

// symbols has every name that the script could mean as a symbol, and more.
func (s *script) symbols() []string {
	var found []string
	for _, t := range s.tokens {
		found = append(append(found, t.text), symbolName().FindAllString(t.text, -1)...)
	}
	return found
}

// assigned has the symbols that the script sets whether or not an object defines them.
func (s *script) assigned() []string {
	var found []string
	for i := 1; i < len(s.tokens); i++ {
		provided := i >= 3 && strings.HasPrefix(s.tokens[i-3].text, "PROVIDE")
		if s.tokens[i].text == "=" && !provided {
			found = append(found, s.tokens[i-1].text)
		}
	}
	return found
}

// edited returns the text with some tokens replaced by those given for their spans.
func (s *script) edited(edits []token) string {
	slices.SortFunc(edits, func(a, b token) int { return a.start - b.start })
	var text strings.Builder
	at := 0
	for _, e := range edits {
		if e.start >= at {
			text.WriteString(s.text[at:e.start] + e.text)
			at = e.end
		}
	}
	return text.String() + s.text[at:]
}
