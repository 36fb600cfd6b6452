package lift

import (
	"github.com/zrelink/zrelink/internal/debuginfo"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// convention is an ABI, with the sets of registers that follow from it.
type convention struct {
	*mir.ABI
	args, results mir.RegSet
	// scratch is what a call may overwrite, but for the link register.
	scratch mir.RegSet
	// bases is sp and the frame pointers.
	bases mir.RegSet
	// globalPointer is the register through which position-independent code finds its GOT,
	// and ownAddress that in which a function is told its own address, if there are such.
	globalPointer, ownAddress mir.RegSet
}

func newConvention(abi *mir.ABI) *convention {
	return &convention{
		ABI: abi, args: mir.Regs(abi.Args...), results: mir.Regs(abi.Results...),
		scratch: abi.Clobbered &^ abi.Link.Set(), bases: abi.FramePointers | abi.SP.Set(),
		globalPointer: abi.Linkage & abi.Reluctant, ownAddress: abi.Linkage & abi.Veneer,
	}
}

// firstRegs is the set of the first n registers of a sequence.
func firstRegs(regs []mir.Reg, n int) mir.RegSet { return mir.Regs(regs[:min(n, len(regs))]...) }

// resultsOf is the registers that a function with a signature, or with none, may
// return something in.
func (c *convention) resultsOf(signature *debuginfo.Signature) mir.RegSet {
	if signature == nil {
		return c.results
	}
	return firstRegs(c.Results, signature.ResultRegs)
}

// settledBy is the registers whose use a signature settles, if there is one.
func (c *convention) settledBy(signature *debuginfo.Signature) mir.RegSet {
	if signature == nil {
		return 0
	}
	return c.args | c.results | c.Veneer | c.Linkage
}
