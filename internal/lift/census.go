package lift

import (
	"sync"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// census is what a unit's own instructions do, apart from its callees.
type census struct {
	// writes is sp and the registers that their operands write, and reads all that they read.
	writes, reads mir.RegSet
	// clobbers and spoils are their part in those of the summary.
	clobbers, spoils mir.RegSet
	// framePointers is the registers that unwind data may take the frame's address from.
	framePointers mir.RegSet
	usesFloats    bool
}

// takeCensus returns how many calls and tail calls there are.
func (u *Unit) takeCensus() (sites int) {
	abi, own := u.abi, census{writes: u.abi.SP.Set()}
	savesLink := sync.OnceValue(u.savesLink)
	for _, in := range u.Func.Insts() {
		named, made := operandRegs(in)
		switch own.reads |= named; {
		case in.Flow == mir.Call:
			sites, own.writes = sites+1, own.writes|made&^in.Writes&^abi.Clobbered
			continue
		case in.Flow == mir.TailCall:
			sites++
		case in.Flow == mir.Return:
		case in.Op.Is(mir.System):
			u.annotateTrap(in, savesLink())
			fallthrough
		default:
			own.reads |= in.Reads | in.Cond.Reads()
		}
		own.writes |= made &^ in.Writes
		own.clobbers, own.spoils = own.clobbers|(made|in.Writes)&abi.Clobbered, own.spoils|(made|in.Writes)&^in.Partial
		own.usesFloats = own.usesFloats || in.Op.Is(mir.Effect) && u.machine.FloatRole(in) != mir.NoFloats
		if named.Has(abi.SP) && made&abi.FramePointers != 0 {
			if e := u.machine.Expr(in); (e.Kind == mir.Move || e.Kind == mir.Add || e.Kind == mir.Sub) && (e.A.Is(abi.SP) || e.B.Is(abi.SP)) {
				own.framePointers |= made & abi.FramePointers
			}
		}
	}
	u.own = own
	return sites
}

func (u *Unit) savesLink() bool {
	for _, in := range u.Func.Insts() {
		if in.Op.Is(mir.Stores) && in.ReadsReg(u.abi.Link) {
			return true
		}
	}
	return false
}

// annotateTrap has a system call or a breakpoint read and write all that it might.
func (u *Unit) annotateTrap(in *mir.Inst, savesLink bool) {
	abi := u.abi
	in.Reads |= abi.scratch&mir.GeneralRegs | abi.Preserved | abi.SP.Set()
	if in.Writes |= abi.scratch; u.program.link.absolute {
		in.Reads &^= abi.Linkage // Linux has no use for them
	}
	// A supervisor call overwrites lr if it is made in that mode, and only then is lr saved for it.
	if savesLink && abi.HomeBytes == 0 {
		in.Writes |= abi.Link.Set()
	}
	in.Partial, in.Callee = in.Writes, &mir.Callee{StackArgs: mir.UnknownStackArgs, ReadsAll: true, Results: in.Writes}
}

// findSites lists the calls and tail calls. Until more is known, a call overwrites all
// that the ABI allows.
func (u *Unit) findSites(count int) {
	u.sites = make([]site, 0, count)
	for _, in := range u.Func.Insts() {
		if in.Flow != mir.Call && in.Flow != mir.TailCall {
			continue
		}
		s := site{inst: in, callee: u.identify(in), own: in.Writes, tail: in.Flow == mir.TailCall}
		if _, s.made = operandRegs(in); !s.tail {
			in.Writes |= u.abi.Clobbered
		}
		if u.sites = append(u.sites, s); s.private {
			u.demote(hold.Errorf(hold.NoConvention, "the call at %#x", in.Origin))
		}
	}
}
