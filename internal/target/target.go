// Package target chooses the architecture of an object. It is the one package that
// names them; every other asks for what it needs through an interface of its own.
package target

import (
	"debug/elf"
	"fmt"

	"github.com/zrelink/zrelink/internal/arm32"
	"github.com/zrelink/zrelink/internal/blockorder"
	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/floatalloc"
	"github.com/zrelink/zrelink/internal/fold"
	"github.com/zrelink/zrelink/internal/frame"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/mips32"
	"github.com/zrelink/zrelink/internal/nops"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/physopt"
	"github.com/zrelink/zrelink/internal/postlegal"
	"github.com/zrelink/zrelink/internal/regalloc"
	"github.com/zrelink/zrelink/internal/relink"
	"github.com/zrelink/zrelink/internal/share"
	"github.com/zrelink/zrelink/internal/ssaopt"
)

// Architecture is all that the pipeline needs to know of an object's CPU and ABI.
type Architecture interface {
	lift.Target
	relink.Target
	DebugABI() debuginfo.ABI
	// AllocatedForSize reports whether the choice of registers had size in mind, or need not have.
	AllocatedForSize() bool
	// Paired reports whether each relocation that needs a partner has one.
	Paired([]mir.PlacedRef) bool
}

// Machine is all that the pipeline needs to know of an instruction set.
type Machine interface {
	mir.Dialect
	lift.Machine
	ssaopt.Machine
	fold.Machine
	floatalloc.Machine
	regalloc.Machine
	frame.Machine
	postlegal.Machine
	physopt.Machine
	blockorder.Machine
	nops.Machine
	encode.Machine
	share.Machine
	// Allocatable is the registers worth giving out in a function of so many instructions.
	Allocatable(instructions int) mir.RegSet
	// Finish makes jumps explicit and lowers all that the encoder does not know.
	Finish(*mir.Func, mir.Slots) error
}

// Target is an architecture and its instruction sets, by listing.Mode.
type Target struct {
	Architecture
	Machines []Machine
}

// For returns the target of an object.
func For(f *object.File) (*Target, error) {
	switch f.Machine {
	case elf.EM_ARM:
		return assemble(arm32.New(f))
	case elf.EM_MIPS:
		return assemble(mips32.New(f))
	}
	return nil, fmt.Errorf("the architecture is %v, not ARM or MIPS", f.Machine)
}

func assemble[M Machine, A interface {
	Architecture
	Machines() []M
}](architecture A, err error) (*Target, error) {
	if err != nil {
		return nil, err
	}
	t := &Target{Architecture: architecture}
	for _, m := range architecture.Machines() {
		t.Machines = append(t.Machines, m)
	}
	return t, nil
}
