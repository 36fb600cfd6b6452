package mutation

import (
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// codeOf is the instructions of a function, if it was rewritten.
func (s *subject) codeOf(name string) []site {
	return slices.DeleteFunc(findSites(s.file(), s.pair.Hints).code, func(at site) bool {
		return at.function < 0 || s.pair.Hints.Functions[at.function].Name != name
	})
}

// TestDelicateRules mutates a few functions densely. Each leans on a rule that lets the two
// versions differ.
func TestDelicateRules(t *testing.T) {
	functions, chosen, further := []string{"traced"}, sampled[:1], 8
	if *full {
		functions, chosen, further = append(functions, "partly_set", "escaped", "two_buffers", "variable_frame", "many", "forward"), builds[:5], *sieve
	}
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			p, tried := newPlatform(t, f.targets[0]), 0
			for _, b := range chosen {
				b.each(t, p, func(s *subject) {
					for _, name := range functions {
						s.try(sites{code: s.codeOf(name)}, 0, further, func(kind, outcome) { tried++ })
					}
				})
			}
			if t.Logf("%d mutants", tried); tried == 0 && !isNarrowed() {
				t.Error("none of the functions was rewritten")
			}
		})
	}
}

// TestSubtleMutants makes changes that look harmless in the object, and that a sample would
// seldom draw. Each flips some bits in all of a function's instructions that match.
func TestSubtleMutants(t *testing.T) {
	plain, clang := build{kernels, "gcc", "-O0", o2}, build{kernels, "clang", "-O2", o2}
	for _, c := range []struct {
		name, function    string
		target            toolchain.Target
		build             build
		mask, match, flip uint32
	}{
		{"a call whose condition holds, but which the linker rewrites", "sparse", toolchain.A32, plain, 0xff000000, 0xeb000000, 0xb0000000},
		{"a blx to Thumb code, which the linker leaves", "many", toolchain.Thumb1, plain, 0xf800d000, 0xf000d000, 0x1000},
		{"gp saved among the outgoing arguments", "variable_frame", toolchain.MIPS, plain, 0x9c1fffff, 0x8c1c0028, 0x28 ^ 0x24},
		{"a case that follows a gap in its jump table", "interpret", toolchain.MIPS, clang, 0xfc00ffff, 0x30000006, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.build.each(t, newPlatform(t, c.target), func(s *subject) {
				code, order := s.codeOf(c.function), s.file().Order
				if len(code) == 0 {
					s.t.Fatalf("%s was not rewritten", c.function)
				}
				m := newMutant(operation, code[0])
				for _, at := range code {
					if word := at.read(order, at.bytes()); word&c.mask == c.match {
						at.write(order, at.bytes(), word^c.flip)
					}
				}
				if got := s.judge(m, true); got != caught {
					s.t.Errorf("%v: %s", m, got)
				}
			})
		})
	}
}
