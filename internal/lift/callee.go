package lift

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/debuginfo"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// callee is who a call goes to, as far as the call itself says.
type callee struct {
	name string
	// unit is set if the callee is defined in the link, and trusted if that
	// definition is sure to be the one that runs.
	unit    *Unit
	trusted bool
	// remote says that only the link shows the unit, so that the compiler knew nothing of it.
	remote bool
	// private says that the callee may have a convention of its own.
	private   bool
	indirect  bool
	linked    bool // the linker resolves the call, perhaps through a veneer
	signature *debuginfo.Signature
	noReturn  bool
}

// Routines whose meaning the language or the ABI reserves.
var (
	neverReturn = []string{
		"abort", "exit", "_exit", "_Exit", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
		"__assert_fail", "__assert_func", "__stack_chk_fail", "__stack_chk_fail_local", "__chk_fail",
		"__fortify_fail", "__libc_fatal", "__cxa_throw", "__cxa_rethrow", "__cxa_end_cleanup",
		"__cxa_call_unexpected", "__cxa_bad_cast", "__cxa_bad_typeid", "_Unwind_Resume", "_ZSt9terminatev",
	}
	returnTwice = []string{"setjmp", "sigsetjmp", "savectx", "vfork", "getcontext", "swapcontext"}
	// These take operands in odd places, pop the stack, or are pieces of their
	// callers. Each is the start of a name.
	ownConventions = []string{
		"mcount", "_mcount", "__mcount", "__gnu_mcount_nc", "__gnu_cmse_", "_call_via_",
		"_interwork_call_via_", "__morestack", "__chkstk", "OUTLINED_FUNCTION_", "__zrelink_",
	}
	// Compilers call these without declaring them. Each takes so many words,
	// and returns at most one.
	builtinArgs = map[string]int{
		"memcpy": 3, "memmove": 3, "memset": 3, "memcmp": 3, "memchr": 3, "strlen": 1, "strcmp": 2,
		"strncmp": 3, "strcpy": 2, "strncpy": 3, "strchr": 2, "strrchr": 2, "strcat": 2, "strstr": 2,
		"abort": 0, "__stack_chk_fail": 0, "__errno": 0, "__errno_location": 0, "__assert_fail": 4, "__assert_func": 4,
	}
)

// systemCallStub is what glibc's inline system calls go through in Thumb code.
const systemCallStub = "__libc_do_syscall"

// isHelper reports whether a name belongs to the compiler's runtime, some of whose
// routines promise their callers more than the ABI does.
func isHelper(name string) bool {
	return strings.HasPrefix(name, "__aeabi_") || strings.HasPrefix(name, "__gnu_")
}

func hasOwnConvention(name string) bool {
	return slices.ContainsFunc(ownConventions, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func returnsTwice(name string) bool {
	name = strings.TrimLeft(name, "_")
	return slices.Contains(returnTwice, name) || strings.HasSuffix(name, "setjmp")
}

// identify finds out who a call or a tail call goes to.
func (u *Unit) identify(in *mir.Inst) callee {
	p, arg := u.program, in.Find(mir.KindRef)
	if arg == nil || arg.Ref().Symbol == nil {
		return callee{indirect: true}
	}
	ref := arg.Ref()
	c := callee{name: ref.Symbol.Name, linked: !ref.Resolved && !arg.Implicit}
	to, offset := p.Locate(ref)
	def := p.definition(ref.Symbol)
	if to == nil || def != ref.Symbol {
		c.private = hasOwnConvention(c.name)
		if ref.Addend == 0 {
			c.signature = u.declared(c.name)
			c.noReturn = slices.Contains(neverReturn, c.name) || c.signature != nil && c.signature.NoReturn
		}
		to, offset = p.Resolve(ref)
		if to != nil && offset == to.Start && def.Type == elf.STT_FUNC && !c.private && (c.signature != nil || !isHelper(c.name)) {
			c.unit, c.trusted, c.remote, c.noReturn = to, true, true, c.noReturn || to.neverExits
			c.signature = cmp.Or(to.signature(), c.signature)
		}
		return c
	}
	if offset != to.Start || hasOwnConvention(to.Name) {
		c.private = true
		return c
	}
	c.unit, c.signature = to, to.signature()
	c.trusted = ref.Resolved || p.binds(ref.Symbol, u)
	c.noReturn = c.trusted && to.neverExits || c.signature != nil && c.signature.NoReturn && ref.Symbol.Bind != elf.STB_WEAK
	if !isFunction(ref.Symbol) {
		c.name = to.Name
	}
	if ref.Symbol.Type == elf.STT_GNU_IFUNC {
		return callee{name: c.name, linked: true}
	}
	return c
}

// binds reports whether a reference from a unit is sure to reach this definition.
func (p *Program) binds(sym *object.Symbol, from *Unit) bool {
	if p.View != nil && (sym.Bind == elf.STB_LOCAL || p.View.Bound[sym] == sym) {
		return true
	}
	if group := sym.Section.Group; group != nil && (group != from.Section.Group || sym.Bind != elf.STB_LOCAL) {
		return false
	}
	return sym.Bind == elf.STB_LOCAL ||
		sym.Bind == elf.STB_GLOBAL && p.View == nil && (elf.ST_VISIBILITY(sym.Other) != elf.STV_DEFAULT || !p.Target.Preemptible())
}

// declared is the signature of a function of another object, or nil.
func (u *Unit) declared(name string) *debuginfo.Signature {
	if isHelper(name) {
		return u.machine.Helper(name)
	}
	if signature := u.program.Facts.Declared[name]; signature != nil {
		return signature
	}
	if words, ok := builtinArgs[name]; ok {
		return &debuginfo.Signature{ArgsKnown: true, ArgRegs: words, StackArgs: u.abi.HomeBytes, ResultRegs: 1}
	}
	return nil
}

// signature is the unit's own signature, or nil. An alias may have another.
func (u *Unit) signature() *debuginfo.Signature {
	if u.facts == nil || u.helper || len(u.entries) > 1 {
		return nil
	}
	return u.facts.Signature
}
