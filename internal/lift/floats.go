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
		if _, listed := globals[u.program]; !listed && u.regular() && u.usesFloats() {
			globals[u.program] = 0
		}
	}
	for _, u := range l.units {
		if _, listed := globals[u.program]; listed && u.regular() {
			globals[u.program] |= u.seedFloats()
		}
	}
	for _, u := range l.units {
		if u.floats != nil {
			u.floats.Globals = globals[u.program]
			continue
		}
		for _, to := range slices.Concat(u.branchesTo, u.takes) {
			if to.floats != nil && (to.program == u.program || !u.program.Target.Compiled()) {
				to.floats.AtExit = to.machine.ABI().Floats.Clobbered
			}
		}
	}
	l.iterate(func(u *Unit, _ func(*Unit)) bool { return u.floats != nil && u.growFloatSpoils() })
	l.iterate(func(u *Unit, again func(*Unit)) bool { return u.floats != nil && u.growFloatLiveness(again) })
}

func (u *Unit) usesFloats() bool {
	for _, in := range u.Func.Insts() {
		if u.machine.FloatRole(in) != mir.NoFloats {
			return true
		}
	}
	return false
}

// seedFloats starts a summary, and returns the callee-saved words that the unit uses as
// global variables.
func (u *Unit) seedFloats() (globals mir.FloatSet) {
	abi := &u.machine.ABI().Floats
	f := &floatSummary{FloatFacts: mir.FloatFacts{Calls: map[uint32]mir.FloatCall{}, AtExit: abi.Results}}
	if signature := u.signature(); signature != nil {
		f.AtExit = firstWords(abi.Results, signature.FloatResults)
	}
	for _, in := range u.Func.Insts() {
		if role := u.machine.FloatRole(in); role == mir.FloatsOpaque {
			f.opaque, f.reads = true, abi.Clobbered
		} else if role != mir.NoFloats {
			reads, writes := mir.NamedFloats(u.machine, in)
			f.touches, f.spoils = f.touches|reads, f.spoils|writes
		}
	}
	if globals = (f.touches | f.spoils) & abi.Preserved; globals != 0 {
		for _, save := range u.traceFrame().floatSaves {
			saved, _ := mir.NamedFloats(u.machine, u.machine.Access(mir.Use(save.Reg), mir.Operand{}, save.Size))
			globals &^= saved
		}
	}
	u.floats, f.spoils = f, f.spoils&abi.Clobbered
	return globals
}

func firstWords(words mir.FloatSet, count int) mir.FloatSet {
	return words & (1<<(int(words.First())+count) - 1)
}

// floatCallees is the units of the object that a call may reach with the compiler knowing it.
func (u *Unit) floatCallees(s *site) []*Unit {
	switch {
	case u.isForeign(s):
		return nil
	case s.unit != nil:
		return []*Unit{s.unit}
	case s.indirect:
		return slices.DeleteFunc(slices.Clone(u.takes), func(to *Unit) bool { return to.program != u.program })
	}
	return nil
}

func (u *Unit) floatEffect(s *site) mir.FloatCall {
	abi := &u.machine.ABI().Floats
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
	for i := range u.sites {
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
	f, scratch := u.floats, u.machine.ABI().Floats.Clobbered
	if u.isHelper() {
		f.AtExit |= scratch &^ f.spoils
	}
	sites := map[*mir.Inst]*site{}
	for i := range u.sites {
		s := &u.sites[i]
		call := u.floatEffect(s)
		sites[s.inst], f.Calls[s.inst.Origin], f.touches = s, call, f.touches|call.Reads
	}
	live := f.Liveness(u.machine, u.Func)
	for _, b := range u.Func.Blocks {
		after := live.Out[b.ID]
		for _, in := range slices.Backward(b.Insts) {
			if in.Flow == mir.TailCall {
				after = f.AtExit
			}
			if f.opaque {
				after = scratch
			}
			if in.Op.Is(mir.System) {
				f.touches |= scratch
			} else if in.RunsOtherCode() && sites[in] != nil {
				for _, to := range u.floatCallees(sites[in]) {
					if to.floats != nil && after&scratch&^to.floats.spoils&^to.floats.AtExit != 0 {
						to.floats.AtExit |= after & scratch &^ to.floats.spoils
						again(to)
					}
				}
			}
			after = f.LiveBefore(u.machine, in, after)
		}
	}
	before := f.reads
	f.reads |= live.In[0] & (f.touches | f.spoils) & scratch
	return f.reads != before
}
