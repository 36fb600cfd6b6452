package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/lazy"
)

// unit is what is known of how a compilation unit was compiled.
type unit struct {
	clang, cxx bool
	level      level
	// showsAlignment says that a function that is meant to be aligned has DW_AT_alignment.
	showsAlignment bool
}

// level is the evidence that a unit was compiled at -O0.
type level uint8

const (
	maybeOptimized level = iota
	// looksUnoptimized is the most that Clang shows, and recordedUnoptimized is for GCC.
	looksUnoptimized
	recordedUnoptimized
)

// The DW_LANG codes of C89, C, C99, C11 and C17, and of C++ and its editions.
var (
	cLanguages   = []uint64{0x01, 0x02, 0x0c, 0x1d, 0x2c}
	cxxLanguages = []uint64{0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b}
)

// GCC has recorded alignment since version 7, and Clang does not for functions.
var (
	recordsAlignment = lazy.Regexp(`^GNU C\S* ([7-9]|\d\d+)\.`)
	hidesAlignment   = lazy.Regexp(` -(gstrict-dwarf|falign-functions|fmin-function-alignment|fpatchable-function-entry)`)
)

// describeUnit returns nil unless GCC or Clang described C or C++ in full.
func describeUnit(u *dwarfobj.Unit) *unit {
	producer := u.Producer()
	language, _ := u.Root().Constant(dwarf.AttrLanguage)
	d := &unit{clang: strings.Contains(producer, "clang"), cxx: slices.Contains(cxxLanguages, language)}
	if !d.clang && !strings.HasPrefix(producer, "GNU C") || !d.cxx && !slices.Contains(cLanguages, language) {
		return nil
	}
	// With -g1 nothing has a type, and every function looks like void f().
	if !u.Has(func(e *dwarfobj.Entry) bool { return e.Attr(dwarf.AttrType) != nil }) {
		return nil
	}
	_, switches, recorded := strings.Cut(producer, " -")
	d.showsAlignment = recorded && recordsAlignment().MatchString(producer) && !hidesAlignment().MatchString(producer)
	switch {
	case slices.Contains(strings.Fields(producer), dwarfobj.RewrittenMark):
	case recorded && !switchesKeepSlotsApart(strings.Fields("-"+switches)):
	case d.hidesOptimizer(u, switches):
	case !d.clang:
		d.level = recordedUnoptimized
	case !u.Has(d.betraysOptimizer):
		d.level = looksUnoptimized
	}
	return d
}

// switchesKeepSlotsApart reports whether a command line asks for -O0 and for
// nothing that makes GCC pack scalars into shared slots even then.
func switchesKeepSlotsApart(switches []string) bool {
	optimizes := false
	for _, s := range switches {
		if strings.HasPrefix(s, "-O") {
			optimizes = s != "-O0"
		}
		if strings.HasPrefix(s, "-fstack-protector") || strings.HasPrefix(s, "-fsanitize") || strings.Contains(s, "min-size-for-stack-sharing") {
			return false
		}
	}
	return !optimizes
}

// hidesOptimizer reports whether optimised code could pass for -O0, as it would have no call
// sites. An attribute or a pragma can optimise one function whatever the command line says.
func (u *unit) hidesOptimizer(in *dwarfobj.Unit, switches string) bool {
	if u.clang {
		return in.Version < 4
	}
	given := strings.Fields("-" + switches)
	return switches == "" || slices.Contains(given, "-fno-var-tracking") || in.Version < 5 && slices.Contains(given, "-gstrict-dwarf")
}

// betraysOptimizer reports whether an entry has something that -O0 never gives.
func (u *unit) betraysOptimizer(e *dwarfobj.Entry) bool {
	if location := e.Attr(dwarf.AttrLocation); e.IsCallSite() || location != nil && location.IsLocationList() {
		return true
	}
	if u.clang {
		// GCC sets these on leaf functions at any level.
		return e.Flag(dwarf.AttrCallAllCalls) || e.Flag(dwarfobj.AttrGNUAllCallSites)
	}
	return false
}
