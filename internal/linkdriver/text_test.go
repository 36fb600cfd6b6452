package linkdriver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestParseArguments(t *testing.T) {
	var got []string
	for _, a := range parseArguments(argfile.SplitAsTools("-oa -e b -export-dynamic --wr=c -Ttext 0 -Td.ld -L e f.o -Map g -lm --undefined=h -z now -")) {
		got = append(got, a.option+":"+a.value)
	}
	expect(t, "arguments", got, argfile.SplitAsTools("output:a entry:b -export-dynamic: wrap:c Ttext:0 script:d.ld library-path:e :f.o Map:g library:m undefined:h keyword:now :-"))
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
	s, err := parseScript("", "\ufeff"+`/** KEEP(*(.no)) */ # KEEP(*(.neither)) :( "
		SECTIONS { .a : ALIGN(4) {
		KEEP (*(SORT_BY_NAME(.b.*) EXCLUDE_FILE(*c.o) .d)) dir/*.o(.e)/* f */ KEEP(SORT(*)(.g)) KEEP(h.o) "i j.o"(.k, .l)
		m = n+o; PROVIDE(p = q); } >FLASH }`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range s.rules {
		got = append(got, fmt.Sprint(r.file.text, r.sections, r.keep))
	}
	expect(t, "rules", got, []string{"*[.b.* .d] true", "dir/*.o[.e] false", "*[.g] true", "h.o[*] true", "i j.o[.k .l] false"})
	expect(t, "assigned", s.assigned(), []string{"m"})
}

func TestScriptsPastTheLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "deep", strings.Repeat("KEEP(", maxNesting+1))
	put(t, "long", strings.Repeat(" ", files.MaxText+1))
	for command, want := range map[string]string{
		"-T deep":        "deep: parentheses are nested deeper than the limit of 100",
		"long":           "long: larger than the limit of 16 MiB",
		"-b binary long": "<nil>",
	} {
		expect(t, command, []string{fmt.Sprint(findSources(parseArguments(strings.Fields(command))).unread)}, []string{want})
	}
}

func FuzzScript(f *testing.F) {
	for _, seed := range []string{"KEEP(SORT(", "INCLUDE", "a/* . = SORT()( EXCLUDE_FILE(x) \"", "\ufeff# (\r\nINPUT(-la \"b c.o\") . = 4;"} {
		f.Add(seed)
	}
	f.Add(string(toolchain.ReadFile(f, "../../testdata/firmware/cortexm.ld")))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseScript("", text)
		if err != nil {
			return
		}
		if got := s.edited(nil); got != text {
			t.Errorf("an unedited script became %q", got)
		}
		for _, name := range s.fileNames() {
			if got := strings.Trim(text[name.start:name.end], `"`); got != name.text {
				t.Errorf("an edit of %q would replace %q", name.text, got)
			}
			glob(splitPattern(name.text))
		}
		if got := s.edited(s.jumps); len(got) > len(text) {
			t.Errorf("without its jumps, the script became %q", got)
		}
	})
}

func FuzzMap(f *testing.F) {
	f.Add("Linker script and memory map\r\n.text 0x0 0x4\r\n .text\r\n   0x0 0x4 a b.o\r\n                0x0                f\r\n")
	f.Add("VMA \n 0 0 4 2 .text\n 0 0 4 2         a:(.text)\n 0 0 4 2                 f\n 0 0 4 2         a:(")
	f.Fuzz(func(t *testing.T, text string) {
		m := parseMap(text)
		for _, p := range m.sections {
			if !strings.Contains(text, p.file) || !slices.ContainsFunc(m.outputs, func(o outputSection) bool { return o.name == p.output }) {
				t.Errorf("%v is in %q, which the map does not say", p, p.output)
			}
		}
	})
}
