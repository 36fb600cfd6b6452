package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// The lower half of a MIPS address records only 16 bits of its addend. In a large section
// it may thus stand for any of several functions, which are 64 KiB apart until they move.
// The table of relocations only hints at which. The upper half that it is added to tells.

// lowBits is equal for the halves that may belong together.
type lowBits struct {
	symbol *object.Symbol
	low    uint16
}

// halfOf says whether a reference is the upper (1) or the lower (-1) half of an address in
// a large section of code.
func (u *Unit) halfOf(ref *mir.Ref) (lowBits, int) {
	sym := ref.Symbol
	if sym == nil || sym.Type != elf.STT_SECTION || sym.Section == nil || len(sym.Section.Data) < 1<<16 || !u.program.IsCode(sym.Section) {
		return lowBits{}, 0
	}
	return lowBits{sym, uint16(ref.Addend)}, u.machine.Half(ref)
}

// matchHalves gives each lower half the addend of its upper half.
func (u *Unit) matchHalves() {
	if u.machine == nil {
		return
	}
	addends, contested := map[lowBits]int32{}, map[lowBits]bool{}
	for i := range u.Fixups {
		if key, half := u.halfOf(&u.Fixups[i].Ref); half > 0 {
			if earlier, ok := addends[key]; ok && earlier != u.Fixups[i].Addend {
				contested[key] = true
			}
			addends[key] = u.Fixups[i].Addend
		}
	}
	if len(addends) == 0 {
		return
	}
	traced := u.traceUppers(contested)
	// Instructions point into the first list, of which the second may be a copy.
	for _, refs := range [][]mir.PlacedRef{u.text.Refs, u.Fixups} {
		for i := range refs {
			key, half := u.halfOf(&refs[i].Ref)
			addend, ok := addends[key]
			if contested[key] {
				addend, ok = traced[refs[i].Offset]
			}
			if half < 0 && ok {
				refs[i].Addend = addend
			}
		}
	}
}

// traceUppers returns the addend that reaches each contested lower half, by its offset. Where
// that is not known, the section that they name is noted as unsure.
func (u *Unit) traceUppers(contested map[lowBits]bool) map[uint32]int32 {
	if u.Raw == nil || len(contested) == 0 {
		for key := range contested {
			u.unsureOf = append(u.unsureOf, key.symbol.Section)
		}
		return nil
	}
	each := func(wanted int, visit func(at place, ref *mir.Ref, key lowBits)) {
		for _, b := range u.Raw.Graph.ReversePostorder() {
			for i, in := range b.Insts {
				if arg := in.Find(mir.KindRef); arg != nil {
					if key, half := u.halfOf(arg.Ref()); half == wanted && contested[key] {
						visit(place{b, i}, arg.Ref(), key)
					}
				}
			}
		}
	}
	reaching := map[*mir.Inst][]int32{}
	each(1, func(at place, upper *mir.Ref, key lowBits) {
		for _, in := range u.completers(at) {
			if own, _ := u.halfOf(in.Find(mir.KindRef).Ref()); own == key && !slices.Contains(reaching[in], upper.Addend) {
				reaching[in] = append(reaching[in], upper.Addend)
			}
		}
	})
	traced := map[uint32]int32{}
	each(-1, func(at place, _ *mir.Ref, key lowBits) {
		if in := at.block.Insts[at.index]; len(reaching[in]) == 1 {
			traced[in.Origin] = reaching[in][0]
		} else {
			u.unsureOf = append(u.unsureOf, key.symbol.Section)
		}
	})
	return traced
}

// carrier is a register, or the word at an offset from one, that holds an upper half at a place.
type carrier struct {
	place
	reg      mir.Reg
	offset   int32
	inMemory bool
}

// completers returns the instructions that add a lower half to the upper half made at a place.
func (u *Unit) completers(upper place) (found []*mir.Inst) {
	var work []carrier
	seen := map[carrier]bool{}
	follow := func(c carrier) {
		if !seen[c] {
			seen[c], work = true, append(work, c)
		}
	}
	follow(carrier{place: place{upper.block, upper.index + 1}, reg: upper.block.Insts[upper.index].Args[0].Reg})
	for len(work) > 0 {
		c := work[len(work)-1]
		if work = work[:len(work)-1]; c.index == len(c.block.Insts) {
			for _, next := range c.block.Succs {
				c.place = place{next, 0}
				follow(c)
			}
			continue
		}
		in := c.block.Insts[c.index]
		c.index++
		completes, lasts := u.carry(c, in, follow)
		if completes {
			found = append(found, in)
		}
		if lasts {
			follow(c)
		}
	}
	return found
}

// carry passes on the carriers that an instruction makes of one. It reports whether the
// instruction completes the address, and whether the carrier outlasts it.
func (u *Unit) carry(c carrier, in *mir.Inst, follow func(carrier)) (completes, lasts bool) {
	named, made := operandRegs(in)
	t, transfers := u.machine.Transfer(in)
	copies, lasts := named.Has(c.reg) && in.Flow == mir.Onward, !made.Has(c.reg)
	switch ref := in.Find(mir.KindRef); {
	case c.inMemory:
		accessed := transfers && t.Base == c.reg && t.Offset == c.offset
		copies, lasts = accessed, !accessed || !in.Op.Is(mir.Stores)
	case copies && ref != nil && u.machine.Half(ref.Ref()) < 0:
		return true, lasts
	case transfers:
		if copies = false; in.Op.Is(mir.Stores) && in.Args[t.First].Is(c.reg) {
			follow(carrier{c.place, t.Base, t.Offset, true})
		}
	}
	if copies {
		for r := range made.All() {
			follow(carrier{place: c.place, reg: r})
		}
	}
	return false, lasts
}

// keepUnsureTargets keeps the layout of the sections in which the unit may mean either of two places.
func (u *Unit) keepUnsureTargets() {
	for _, s := range u.unsureOf {
		u.program.bySection[s].Freeze(hold.Errorf(hold.FixedDistance, "%s has half an address that fits two places in it", u.Name))
	}
}
