package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/unwind"
)

// judge prices a candidate, and refuses one that breaks a rule that no single pass
// can see to.
func (j *job) judge(c *candidate) error {
	refs := make([]mir.PlacedRef, len(c.code.Fixups))
	for i, fixup := range c.code.Fixups {
		refs[i] = fixup.PlacedRef
	}
	if !j.target.Paired(refs) && j.target.Paired(j.unit.Fixups) {
		return errors.New("half of an address has lost the other half")
	}
	if avoided := j.avoided(); avoided != 0 {
		if used := registersNamed(c.fn) & avoided; used != 0 {
			return hold.Errorf(hold.NoRegisters, "it needs %s", j.machine.RegName(used.First()))
		}
	}
	if err := j.checkExclusives(c.code); err != nil {
		return err
	}
	c.bytes = len(c.code.Bytes)
	if align := max(j.unit.Section.Align, 1); c.code.Align > align {
		c.bytes += int(c.code.Align - align)
	}
	if j.unwinds {
		growth := j.tables.Growth(j.unit.Section.Section, j.describe(c, c.code, j.unit.Start))
		if c.bytes += max(growth, 0); growth >= unwind.Unencodable {
			return hold.Errorf(hold.UnwindTables, "they cannot describe the new code")
		}
	}
	return nil
}

// avoided is the registers that the function's new code must not name.
func (j *job) avoided() mir.RegSet { return j.banned | j.unit.OffLimits() }

// registersNamed is the general registers that a function's operands name.
func registersNamed(fn *mir.Func) mir.RegSet {
	var set mir.RegSet
	for _, in := range fn.Insts() {
		for i := range in.Args {
			if in.Args[i].Kind == mir.KindReg {
				set |= in.Args[i].Reg.Set()
			}
		}
	}
	return set & mir.GeneralRegs
}

// checkExclusives makes sure that no access, call or jump has come between a
// load-exclusive and its store. Any may clear the monitor on real hardware, and so
// make the loop endless.
func (j *job) checkExclusives(code *encode.Code) error {
	var output, input []*mir.Inst
	for _, span := range code.Spans {
		if span.Inst != nil && (output != nil || span.Inst.Op.Is(mir.Exclusive)) {
			output = append(output, span.Inst)
		}
	}
	if output == nil {
		return nil
	}
	for _, in := range j.unit.Raw.Graph.Insts() {
		input = append(input, in)
	}
	allowed, counts := disturbances(input), disturbances(output)
	for _, origin := range slices.Sorted(maps.Keys(counts)) {
		if counts[origin] > allowed[origin] {
			return fmt.Errorf("it would disturb the exclusive access at %#x", origin)
		}
	}
	return nil
}

// disturbances counts, for each load-exclusive by its origin, the accesses and the
// branches that are always taken before the next store-exclusive in order.
func disturbances(insts []*mir.Inst) map[uint32]int {
	counts := map[uint32]int{}
	for i, load := range insts {
		if !load.Op.Is(mir.Exclusive) || load.Op.Is(mir.Stores) {
			continue
		}
		end := slices.IndexFunc(insts[i+1:], func(in *mir.Inst) bool { return in.Op.Is(mir.Exclusive) })
		if end < 0 || !insts[i+1+end].Op.Is(mir.Stores) {
			counts[load.Origin] = 1 << 30
			continue
		}
		counts[load.Origin] = 0
		for _, in := range insts[i+1:][:end] {
			if in.Op.Is(mir.Loads|mir.Stores) || in.Flow != mir.Onward && !in.Conditional() {
				counts[load.Origin]++
			}
		}
	}
	return counts
}
