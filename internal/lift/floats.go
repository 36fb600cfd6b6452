package lift

import (
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Calls pass values in the scratch floating-point words, and a compiler that sees the
// callee may keep values in those that it does not write. This finds both, as calls.go
// does for general registers. Other objects are taken to expect only what the ABI says.

// floatSummary is what a unit and its callers need to know of each other.
type floatSummary struct {
	mir.FloatFacts
	// opaque says that not all of its use of the words is known.
	opaque bool
	// reads is the words that it may read on entry, touches those that it or its
	// callees read anywhere, and spoils those that they write.
	reads, touches, spoils mir.FloatSet
	// unsaved is the callee-saved words that it uses as global variables.
	unsaved mir.FloatSet
	// outline lasts until the link is analysed.
	outline *outline
}

// FloatFacts is what a unit shares with others, or nil if its floating-point registers
// must stay as they are.
func (u *Unit) FloatFacts() *mir.FloatFacts {
	if u.floats == nil || u.floats.opaque {
		return nil
	}
	return &u.floats.FloatFacts
}

// analyzeFloats summarises the units of each object that uses floating point.
func (l *Link) analyzeFloats() {
	globals := map[*Program]mir.FloatSet{}
	for _, u := range l.units {
		if u.floats != nil {
			globals[u.program] |= u.floats.unsaved
		}
	}
	for _, u := range l.units {
		if u.floats != nil {
			u.floats.Globals = globals[u.program]
			continue
		}
		for _, to := range slices.Concat(u.branchesTo, u.takes) {
			if to.floats != nil && (to.program == u.program || !u.program.Target.Compiled()) {
				to.floats.AtExit = to.abi.Floats.Clobbered
			}
		}
	}
	l.iterate(func(u *Unit, _ func(*Unit)) bool { return u.floats != nil && u.growFloatSpoils() })
	l.iterate(func(u *Unit, again func(*Unit)) bool { return u.floats != nil && u.growFloatLiveness(again) })
	l.each(func(u *Unit) {
		if f := u.floats; f != nil {
			f.outline, f.Calls = nil, make(map[uint32]mir.FloatCall, len(u.sites))
			for i := range u.sites {
				f.Calls[u.sites[i].inst.Origin] = u.floatEffect(&u.sites[i])
			}
		}
	})
}

// seedFloats starts a summary.
func (u *Unit) seedFloats() {
	abi := &u.abi.Floats
	f := &floatSummary{FloatFacts: mir.FloatFacts{AtExit: abi.Results}}
	if signature := u.signature(); signature != nil {
		f.AtExit = firstWords(abi.Results, signature.FloatResults)
	}
	f.outline = u.makeOutline(func(in *mir.Inst) (uses, kills mir.FloatSet) {
		if !in.Op.Is(mir.Effect | mir.System) {
			return 0, 0
		}
		reads, writes := mir.NamedFloats(u.machine, in)
		if role := u.machine.FloatRole(in); role == mir.FloatsOpaque {
			f.opaque, f.reads = true, abi.Clobbered
		} else if role != mir.NoFloats {
			f.touches, f.spoils = f.touches|reads, f.spoils|writes
		}
		if in.Flow != mir.Onward {
			return reads, writes
		}
		passed, spoiled := f.Implicit(abi, in)
		f.touches |= passed
		return reads | passed, writes | spoiled
	})
	if f.unsaved = (f.touches | f.spoils) & abi.Preserved; f.unsaved != 0 {
		t := u.solveFrame(nil)
		defer t.release()
		for _, save := range t.floatSaves {
			saved, _ := mir.NamedFloats(u.machine, u.machine.Access(mir.Use(save.Reg), mir.Operand{}, save.Size))
			f.unsaved &^= saved
		}
	}
	u.floats, f.spoils = f, f.spoils&abi.Clobbered
}

func firstWords(words mir.FloatSet, count int) mir.FloatSet {
	return words & (1<<(int(words.First())+count) - 1)
}

func (u *Unit) floatEffect(s *site) mir.FloatCall {
	abi := &u.abi.Floats
	call := mir.FloatCall{Reads: abi.Args}
	if s.signature != nil && s.signature.ArgsKnown {
		call.Reads = firstWords(abi.Args, s.signature.FloatArgs)
	}
	switch to := s.unit; {
	case u.isForeign(s):
		call.Spoils = abi.Clobbered
	case to == nil:
	case to.program != u.program || to.floats == nil:
		call.Reads = abi.Clobbered
	case s.trusted:
		call = mir.FloatCall{Reads: to.floats.reads &^ (abi.Args &^ call.Reads), Spoils: to.floats.spoils}
	default:
		call = mir.FloatCall{Reads: call.Reads | to.floats.reads&^abi.Args, Spoils: to.floats.spoils}
	}
	return call
}

func (u *Unit) growFloatSpoils() bool {
	f := u.floats
	spoils, mayLongjmp := f.spoils, f.MayLongjmp
	for i := 0; i < len(u.sites) && (!f.MayLongjmp || f.spoils != u.abi.Floats.Clobbered); i++ {
		s := &u.sites[i]
		if f.spoils |= u.floatEffect(s).Spoils; s.trusted && s.unit.floats != nil {
			f.MayLongjmp = f.MayLongjmp || s.unit.floats.MayLongjmp
		} else {
			f.MayLongjmp = f.MayLongjmp || !neverLongjmps(s.name)
		}
	}
	return f.spoils != spoils || f.MayLongjmp != mayLongjmp
}

// mathFunctions is those of C that floating-point code commonly calls, less the suffix f.
var mathFunctions = strings.Fields(`acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs floor
	fma fmax fmin fmod frexp hypot ldexp log log10 log1p log2 lrint lround modf nearbyint pow remainder rint round scalbn sin sincos sinh
	sqrt tan tanh trunc`)

// neverLongjmps reports whether a reserved name stands for a routine that calls nothing of
// the program's.
func neverLongjmps(name string) bool {
	_, builtin := builtinArgs[name]
	return builtin && !slices.Contains(neverReturn, name) || isHelper(name) || strings.HasPrefix(name, "__cxa_") ||
		slices.Contains(mathFunctions, name) || slices.Contains(mathFunctions, strings.TrimSuffix(name, "f"))
}

// growFloatLiveness takes one step toward what the unit reads and what its callees must
// leave. It asks for the callees that changed, and reports whether its own reads did.
func (u *Unit) growFloatLiveness(again func(*Unit)) bool {
	f, scratch := u.floats, u.abi.Floats.Clobbered
	if u.helper {
		f.AtExit |= scratch &^ f.spoils
	}
	for i := range u.sites {
		call := u.floatEffect(&u.sites[i])
		if f.touches |= call.Reads; u.sites[i].tail {
			call.Reads |= f.AtExit &^ call.Spoils
		}
		f.outline.setCall(i, call.Reads, call.Spoils)
	}
	f.outline.solve(f.AtExit)
	for i := range u.sites {
		s, after := &u.sites[i], f.outline.afterCall(i)
		if f.opaque {
			after = scratch
		} else if s.tail {
			after = f.AtExit
		}
		switch after &= scratch; {
		case after == 0 || u.isForeign(s):
		case s.unit != nil:
			s.unit.mustLeaveFloats(after, again)
		case s.indirect: // the compiler may have known that it is one of these
			for _, to := range u.takes {
				if to.program == u.program {
					to.mustLeaveFloats(after, again)
				}
			}
		}
	}
	before := f.reads
	f.reads |= f.outline.In[0] & (f.touches | f.spoils) & scratch
	return f.reads != before
}

// mustLeaveFloats notes words that a caller reads after a call of the unit.
func (u *Unit) mustLeaveFloats(needed mir.FloatSet, again func(*Unit)) {
	if f := u.floats; f != nil && needed&^f.spoils&^f.AtExit != 0 {
		f.AtExit |= needed &^ f.spoils
		again(u)
	}
}
