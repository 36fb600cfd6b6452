package irtext

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// Case is a function before and after a pass. It is an alias so that go vet lets
// tables leave out the field names.
type Case = struct {
	Name          string
	On            CPUs
	Before, After string
}

// Same is the After of a function that a pass must leave alone.
const Same = ""

// Run checks a pass against each case. M is the pass's view of a machine.
func Run[M any](t *testing.T, pass func(M, *mir.Func), cases []Case) {
	t.Helper()
	for _, c := range cases {
		c.On.Each(t, c.Name, func(t *testing.T, m target.Machine) {
			fn, want := Func(t, m, c.Before), c.After
			if want == Same {
				want = fn.Print(m)
			}
			pass(m.(M), fn)
			Expect(t, m, fn, want)
		})
	}
}

// Func parses a function that must be well formed, and reserves what the lifter would.
func Func(t testing.TB, m target.Machine, text string) *mir.Func {
	t.Helper()
	fn, err := Parse(m, text)
	if err == nil {
		err = fn.Check()
	}
	if err != nil {
		t.Fatalf("the test's own function is wrong: %v\n%s", err, text)
	}
	fn.Reserved = m.ABI().Untouchable
	return fn
}

// Expect checks that a function is well formed and reads as wanted. The numbers of
// virtual registers do not matter, and nor do the slots if want declares none.
func Expect(t testing.TB, d mir.Dialect, fn *mir.Func, want string) {
	t.Helper()
	if err := fn.Check(); err != nil {
		t.Errorf("malformed result: %v", err)
	}
	gotLines, wantLines := canonical(fn.Print(d)), canonical(want)
	if !slices.ContainsFunc(wantLines, slotLine.MatchString) {
		gotLines = slices.DeleteFunc(gotLines, slotLine.MatchString)
	}
	if !slices.Equal(gotLines, wantLines) {
		t.Errorf("- wanted, + got:\n%s", diff(wantLines, gotLines))
	}
}

var virtualReg = regexp.MustCompile(`%\d+`)

// canonical numbers the virtual registers in order of appearance.
func canonical(text string) []string {
	names := map[string]string{}
	text = virtualReg.ReplaceAllStringFunc(text, func(old string) string {
		if names[old] == "" {
			names[old] = fmt.Sprintf("%%%d", len(names))
		}
		return names[old]
	})
	return slices.DeleteFunc(lines(text), func(line string) bool { return line == "b0:" })
}

// diff shows both texts as one, marking the lines that only one of them has there.
func diff(want, got []string) string {
	var out strings.Builder
	for len(want)+len(got) > 0 {
		switch {
		case len(want) > 0 && len(got) > 0 && want[0] == got[0]:
			fmt.Fprintln(&out, " ", want[0])
			want, got = want[1:], got[1:]
		case len(want) > 0 && !slices.Contains(got, want[0]):
			fmt.Fprintln(&out, "-", want[0])
			want = want[1:]
		default:
			fmt.Fprintln(&out, "+", got[0])
			got = got[1:]
		}
	}
	return out.String()
}
