package e2e

import (
	"regexp"
	"slices"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestThrowThroughRewrittenLibrary(t *testing.T) {
	const want = "unwound\nout of range\nrefused 7, bad 1\n"
	// The members that the exceptions pass through. The rest would only take time.
	members := []string{"eh_*.o", "functexcept.o", "ostream-inst.o", "streambuf*.o", "string-inst.o", "locale-inst.o"}
	mustChange := map[string]*regexp.Regexp{
		"thrower": regexp.MustCompile(`^_ZSt\d+__throw_`), "stream": regexp.MustCompile(`^_ZNSo9_M_insertIl`), "personality": regexp.MustCompile(`^__gxx_personality`),
	}
	for _, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			program := target.Compile(t, "testdata/throw_through.cc", "-O1")
			for _, level := range []zrelink.Level{zrelink.O2, zrelink.Oz, zrelink.Om1} {
				library, report := optimize(t, target.Library(t, "libstdc++.a"), zrelink.Options{Level: level, Only: members})
				var changed []string
				for _, o := range report.Objects {
					for _, f := range o.Functions {
						if f.Tier != zrelink.TierHeld && f.Tier != zrelink.TierUnchanged {
							changed = append(changed, f.Name)
						}
					}
				}
				// Only -Om1 rewrites a function whether or not that pays.
				for role, name := range mustChange {
					if level == zrelink.Om1 && !slices.ContainsFunc(changed, name.MatchString) {
						t.Errorf("the %s was not rewritten", role)
					}
				}
				inputs := append(rewrite(t, zrelink.Options{Level: level}, program), toolchain.WriteFile(t, "libstdc++.a", library))
				if got := target.Run(t, target.Link(t, inputs...)); got != want || len(changed) == 0 {
					t.Errorf("-%s: printed %q with %d functions changed", level, got, len(changed))
				}
			}
		})
	}
}
