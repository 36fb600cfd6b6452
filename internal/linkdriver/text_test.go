package linkdriver

import (
	"fmt"
	"testing"
)

func TestSplitWords(t *testing.T) {
	expect(t, "words", splitWords(`a "b c"  'd "e"' f\ g "h\"i" ""`+"\r\nj"), []string{"a", "b c", `d "e"`, "f g", `h"i`, "", "j"})
}

func TestParseArguments(t *testing.T) {
	var got []string
	for _, a := range parseArguments(splitWords("-oa -e b -export-dynamic --wr=c -Ttext 0 -Td.ld -L e f.o -Map g -lm --undefined=h -z now -")) {
		got = append(got, a.option+":"+a.value)
	}
	expect(t, "arguments", got, splitWords("output:a entry:b -export-dynamic: wrap:c Ttext:0 script:d.ld library-path:e :f.o Map:g library:m undefined:h keyword:now :-"))
}

func TestGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*crt?.o", "lib/crt0.o", true}, {"*crt?.o", "lib/crt.o", false}, {".text*", ".text", true}, {".text.*", ".text", false},
		{"[a-c]*", "b/x", true}, {"[!a-c]*", "b/x", false}, {"*a*b", "aXbXb", true}, {"", "x", false},
	} {
		if got := glob(c.pattern, c.name); got != c.want {
			t.Errorf("glob(%q, %q) = %t", c.pattern, c.name, got)
		}
	}
}

func TestScriptRules(t *testing.T) {
	s := parseScript("", `/* KEEP(*(.no)) */ SECTIONS { .a : ALIGN(4) {
		KEEP (*(SORT_BY_NAME(.b.*) EXCLUDE_FILE(*c.o) .d)) dir/*.o(.e)/* f */ KEEP(SORT(*)(.g)) KEEP(h.o) "i j.o"(.k, .l)
		m = n+o; PROVIDE(p = q); } >FLASH }`)
	var got []string
	for _, r := range s.rules {
		got = append(got, fmt.Sprint(r.file.text, r.sections, r.keep))
	}
	expect(t, "rules", got, []string{"*[.b.* .d] true", "dir/*.o[.e] false", "*[.g] true", "h.o[*] true", "i j.o[.k .l] false"})
	expect(t, "assigned", s.assigned(), []string{"m"})
}

func FuzzScriptAndMap(f *testing.F) {
	f.Add("KEEP(SORT(")
	f.Add("INCLUDE")
	f.Add("a/* . = SORT()( EXCLUDE_FILE(x) \"")
	f.Add(".text 0x0 0x4\n .text\n   0x0 0x4 a.o\n")
	f.Add("VMA \n 0 0 4 2         a:(")
	f.Fuzz(func(t *testing.T, text string) {
		s := parseScript("", text)
		if got := s.edited(nil); got != text {
			t.Errorf("an unedited script became %q", got)
		}
		s.edited(s.jumps)
		parseMap(text)
	})
}
