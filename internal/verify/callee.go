package verify

import (
	"debug/elf"
	"math/bits"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// effect is what a call needs and does.
type effect struct {
	// reads must be equal before it, and results are after it.
	reads, results cpu.Set
	// passes are equal after it if they were before.
	passes cpu.Set
	// keeps is what it leaves alone on each side. Of the rest, undefined is what the old code
	// may not rely on.
	keeps     [2]cpu.Set
	undefined cpu.Set
	// stackBytes is how much above sp belongs to the callee, or -1 if that is not known.
	stackBytes int32
	stops      bool
	// contract is set if the callee's proof is relied on.
	contract *Contract
}

// What C and C++ and their run-time libraries reserve these names for.
var (
	neverReturn = strings.Fields(`abort exit _exit _Exit longjmp _longjmp siglongjmp __longjmp_chk __assert_fail __assert_func
		__stack_chk_fail __stack_chk_fail_local __chk_fail __fortify_fail __libc_fatal _Unwind_Resume _ZSt9terminatev
		__cxa_throw __cxa_rethrow __cxa_end_cleanup __cxa_call_unexpected __cxa_bad_cast __cxa_bad_typeid`)
	// byArgumentCount lists routines that return one word at most.
	byArgumentCount = [...]string{
		"abort __stack_chk_fail __errno __errno_location", "strlen", "strcmp strcpy strcat strchr strrchr strstr",
		"memcpy memmove memset memcmp memchr strncmp strncpy", "__assert_fail __assert_func",
	}
	builtinArguments = func() map[string]int {
		counts := map[string]int{}
		for count, names := range byArgumentCount {
			for name := range strings.FieldsSeq(names) {
				counts[name] = count
			}
		}
		return counts
	}()
)

func isHelper(name string) bool {
	return strings.HasPrefix(name, "__aeabi_") || strings.HasPrefix(name, "__gnu_")
}

func returnsTwice(name string) bool {
	return strings.HasSuffix(name, "setjmp") || slices.Contains([]string{"savectx", "vfork", "getcontext", "swapcontext"}, strings.TrimLeft(name, "_"))
}

func isFunction(sym *object.Symbol) bool { return sym.Type == elf.STT_FUNC }

// declared is the prototype that a name has in an object, or nil.
func (u *unit) declared(name string) *debuginfo.Signature {
	if isHelper(name) {
		known, ok := u.helpers.Load(name)
		if !ok {
			known = (*debuginfo.Signature)(nil)
			if args, results, ok := u.Helper(name); ok {
				known = &debuginfo.Signature{ArgsKnown: true, ArgRegs: args, ResultRegs: results}
			}
			u.helpers.Store(name, known)
		}
		return known.(*debuginfo.Signature)
	}
	if prototype := u.Facts.Declared[name]; prototype != nil {
		return prototype
	}
	if count, ok := builtinArguments[name]; ok {
		return &debuginfo.Signature{ArgsKnown: true, ArgRegs: count, StackArgs: u.Home, ResultRegs: 1}
	}
	return nil
}

func first(regs []cpu.Loc, count int) cpu.Set { return cpu.Of(regs[:max(0, min(count, len(regs)))]...) }

// resultsOf is the registers that a function may return something in.
func (u *unit) resultsOf(prototype *debuginfo.Signature) cpu.Set {
	if prototype == nil {
		return cpu.Of(u.Results...).Or(u.FloatResults)
	}
	return first(u.Results, prototype.ResultRegs).Or(firstWords(u.FloatResults, prototype.FloatResults))
}

func firstWords(words cpu.Set, count int) cpu.Set {
	return cpu.Set{Floats: words.Floats & (1<<max(0, bits.TrailingZeros64(words.Floats)+count) - 1)}
}

// hint returns the relocation that names the callee of a jump through a register, or nil.
func (p *proof) hint(pt *point) *cpu.Ref {
	refs := pt.section.RefsIn(pt.Offset, pt.Offset+1)
	if i := slices.IndexFunc(refs, func(ref cpu.Ref) bool { return ref.Form == cpu.CallHint }); i >= 0 {
		return &refs[i]
	}
	return nil
}

// calleeOf is the address that a side's call goes to. A linker goes by the hint.
func (p *proof) calleeOf(h *half) term.Term {
	target := p.jumpTarget(h)
	if ref := p.hint(h.at); ref != nil {
		named := p.force(p.linkedAt(h.at, 2, func() *cpu.Ref { return ref }))
		if !p.surveying && h.at.section.side == New && !p.isDynamic(target) && target != named {
			p.differ("a call names one function and goes to another")
		}
		return named
	}
	return target
}

// effectOf is what a call from a point of the old code does. The callee may be none.
func (p *proof) effectOf(pt *point, callee term.Term) effect {
	u, meaning := pt.section.unit, p.meaning(callee)
	f, name, sure := meaning.function, meaning.name, meaning.function != nil
	if sym := u.globals[Old][name]; sym != nil && sym.Section != nil && isFunction(sym) {
		f = p.sections[sym.Section].entryAt(sym.Value &^ 1)
		sure = sure && f != nil
	}
	if f == nil && name == "" {
		name = p.sideEntryName(pt)
	}
	var prototype *debuginfo.Signature
	if name != "" {
		prototype = u.declared(name)
	}
	// An image is one object, but its assembly came from others.
	foreign := f == nil || f.unit != u || p.view != nil && p.view.Assembly[f.at[Old].Section]
	if f != nil {
		if name, prototype = f.Name, f.prototype; prototype == nil && foreign {
			prototype = f.declaredIn(u)
		}
	}
	e := effect{stackBytes: -1, stops: foreign && slices.Contains(neverReturn, name) || prototype != nil && prototype.NoReturn}
	if !p.surveying && !p.exact && (!p.keepsFrame || len(p.areas) == 0) && returnsTwice(name) {
		p.differ("it calls %s, which may return with the frame changed", name)
	}
	args := cpu.Of(u.Args...).Or(u.FloatArgs)
	if prototype != nil && prototype.ArgsKnown {
		args, e.stackBytes = first(u.Args, prototype.ArgRegs).Or(firstWords(u.FloatArgs, prototype.FloatArgs)), max(prototype.StackArgs, u.Home)
	}
	if sure && f.Contract != nil && f.Contract.NeverReturns && f.Contract.Exact {
		e.stops = e.stops || !f.scan().mayLeave
	}
	byPointer := isIndirect(pt) && p.hint(pt) == nil
	if sure && f.Contract != nil && !f.Contract.Exact {
		if p.applyContract(&e, f, args, prototype); f.unit != u || byPointer {
			p.narrowToABI(&e, args, prototype)
		}
	} else {
		p.applyABI(&e, f, name, args, prototype)
	}
	if byPointer && !isHelper(name) {
		// Nothing but a contract could have let its compiler count on a scratch register.
		unsure := p.scratch.Less(e.results).Less(e.keeps[Old])
		if e.contract != nil {
			unsure = unsure.Less(e.passes)
		}
		e.passes, e.undefined = e.passes.Less(unsure), e.undefined.Or(unsure)
	}
	// A tail call through a pointer is one that several paths share, each with its own callee.
	if links := pt.Steps[len(pt.Steps)-1].Attr&cpu.Links != 0; f != nil && f.unit == u && f.Contract != nil && !f.Contract.Exact && (links || !byPointer) {
		p.carryThrough(&e, f, prototype)
	}
	e.reads, e.results = e.reads.Or(p.fixed).Or(u.Shared).And(p.tracked), e.results.Or(u.Shared).Or(p.fixed.Less(cpu.Of(u.GP)))
	if p.alone {
		e.results, e.contract = e.results.Or(p.scratch.Less(e.keeps[Old])), nil
	}
	if p.exact {
		e.reads, e.results = p.tracked.Less(cpu.Of(u.Link)), p.tracked
	}
	return e
}

// carryThrough deals with the registers that a callee of the same object hands back as it got them.
// Its compiler may have kept values there, however the call is made and even if another definition
// could take the callee's place. So they are equal after the call only if they were before.
func (p *proof) carryThrough(e *effect, f *function, prototype *debuginfo.Signature) {
	c, u := f.Contract, p.unit
	carried := c.Results.And(c.Reads.Or(p.scratch.Less(c.Clobbers))).And(p.scratch).And(p.general).Less(cpu.Of(u.GP, u.Link))
	if prototype != nil {
		carried = carried.Less(u.resultsOf(prototype))
	}
	// A result is as good if the call compares what the register held.
	carried = carried.Less(e.results.And(e.reads)).Less(e.keeps[Old])
	if p.careful && !p.surveying {
		carried = carried.Less(f.overwrites())
	}
	e.results, e.undefined, e.passes = e.results.Less(carried), e.undefined.Less(carried), e.passes.Or(carried)
}

// sideEntryName is the name by which a point calls into the middle of another object's function, or "".
func (p *proof) sideEntryName(call *point) string {
	target := call.Steps[len(call.Steps)-1].A
	if p.view == nil || target.Loc != cpu.Linked {
		return ""
	}
	if ref := call.section.RefAt(target.K); ref.Symbol != nil && ref.Addend == 0 && ref.Symbol.Section == nil {
		return ref.Symbol.Name
	}
	return ""
}

func isIndirect(call *point) bool { return call.Steps[len(call.Steps)-1].A.Loc < cpu.Locs }

// declaredIn is the prototype that another object has for the function, or nil.
func (f *function) declaredIn(u *unit) *debuginfo.Signature {
	for _, sym := range f.symbols {
		if prototype := u.declared(sym.Name); prototype != nil && u.globals[Old][sym.Name] != nil {
			return prototype
		}
	}
	return nil
}

func (p *proof) applyContract(e *effect, f *function, args cpu.Set, prototype *debuginfo.Signature) {
	c, u := f.Contract, p.unit
	if e.contract, e.stops = c, e.stops || c.NeverReturns; c.StackBytes >= 0 {
		e.stackBytes = max(c.StackBytes, u.Home)
	}
	unpassed := cpu.Of(u.Args...).Or(u.FloatArgs).Less(args)
	e.reads = c.Reads.And(p.scratch).Less(unpassed)
	e.keeps[New] = p.scratch.Less(c.Clobbers)
	e.keeps[Old] = e.keeps[New].And(c.Results)
	changed := c.Results.And(c.Clobbers).And(p.scratch)
	e.passes = changed.And(c.Reads).And(unpassed).Less(u.resultsOf(prototype))
	if e.results = changed.Less(e.passes); prototype != nil {
		e.undefined = cpu.Of(u.Args...).Or(cpu.Of(u.Results...)).Or(u.Veneer).Or(u.Linkage).Less(u.resultsOf(prototype)).Less(c.Results)
	}
	if p.careful && !p.surveying {
		spent := f.spent().Less(u.resultsOf(prototype)).And(c.Clobbers)
		e.results, e.passes, e.undefined = e.results.Less(spent), e.passes.Less(spent), e.undefined.Or(spent)
	}
	e.passes.Floats |= c.Passes
	e.undefined.Floats = ^uint64(0)
}

// narrowToABI is for a callee in another object or behind a pointer. The two had only the
// ABI in common, so any other register of its contract carries nothing.
func (p *proof) narrowToABI(e *effect, args cpu.Set, prototype *debuginfo.Signature) {
	u, results := p.unit, p.unit.resultsOf(prototype)
	if e.reads = e.reads.And(args.Or(u.Linkage)); p.process {
		e.reads = e.reads.Less(cpu.Of(u.GP))
	}
	e.results, e.passes, e.keeps[Old] = e.results.And(results), e.passes.And(results), e.keeps[Old].And(results)
	e.undefined = e.undefined.Or(p.scratch.Less(results))
}

// applyABI is for a callee that is not in sight, not understood, or not sure to be the one that runs.
func (p *proof) applyABI(e *effect, f *function, name string, args cpu.Set, prototype *debuginfo.Signature) {
	u := p.unit
	e.reads, e.results = args.Or(u.Linkage), u.resultsOf(prototype)
	if p.process {
		e.reads = e.reads.Less(cpu.Of(u.GP))
	}
	if name == "__libc_do_syscall" {
		e.reads = e.reads.Or(p.general.And(u.Preserved))
	}
	if f != nil && f.Contract != nil && !f.Contract.Reads.Has(u.Callee) && f.Contract.Exact {
		e.reads = e.reads.Less(cpu.Of(u.Callee))
	}
	if prototype != nil {
		e.undefined = p.scratch.Less(e.results)
	}
	switch {
	case f != nil && f.Contract != nil && !f.Contract.Exact:
		e.undefined.Regs = p.scratch.Less(e.results).Less(f.Contract.Results.Less(f.Contract.Clobbers.Less(cpu.Of(u.GP)))).Regs
		e.undefined.Floats = ^f.Contract.Passes
	case f == nil && !isHelper(name):
		e.undefined.Floats = ^uint64(0)
	}
	if !isHelper(name) {
		e.undefined = e.undefined.Or(cpu.Of(u.Link))
	}
	if name == "__aeabi_read_tp" { // The run-time ABI has it leave the other arguments' registers alone.
		rest := cpu.Of(u.Args[1:]...)
		e.reads, e.results, e.keeps = e.reads.Less(cpu.Of(u.Args...)), e.results.Less(rest), [2]cpu.Set{rest, rest}
	}
	e.passes = p.scratch.Less(e.results).Less(e.undefined).Less(e.keeps[Old])
}

// trapEffect is that of a system call or the like, which may read any general register.
func (p *proof) trapEffect() effect {
	u := p.unit
	e := effect{stackBytes: -1, reads: p.general.Less(cpu.Of(u.Link, u.SP)), passes: p.scratch.Less(cpu.Of(u.Link))}
	if p.process {
		e.reads = e.reads.Less(u.Linkage)
	}
	// The assembler's temporary is no operand of a system call.
	if u.GP != cpu.Nowhere {
		e.reads = e.reads.Less(u.Veneer.Less(u.Linkage))
	}
	e.passes = e.passes.Less(cpu.Of(u.GP))
	e.keeps[Old], e.keeps[New] = cpu.Of(u.Link, u.GP), cpu.Of(u.Link, u.GP)
	if p.exact {
		e.reads, e.results = p.general.Less(cpu.Of(u.Link)), p.general.Less(cpu.Of(u.Link))
	}
	return e
}
