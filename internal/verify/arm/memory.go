package arm

import (
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// addressing is how a load or a store finds its address.
type addressing struct {
	base                      cpu.Loc
	offset                    cpu.Val
	subtracts, after, updates bool
}

func offsetFrom(base cpu.Loc, offset uint32) addressing {
	return addressing{base: base, offset: cpu.Imm(offset)}
}

// indexed runs an access at its address, and updates the base. Nothing may be stored below
// sp or loaded from there, so a store follows the update and a load precedes it.
func (d *decoder) indexed(a addressing, load bool, access func(address cpu.Val)) {
	var moved cpu.Val
	base := d.reg(a.base)
	switch {
	case a.offset.Loc == cpu.Number && a.subtracts:
		moved = d.Offset(d.base(a.base), -a.offset.K)
	case a.offset.Loc == cpu.Number:
		moved = d.Offset(d.base(a.base), a.offset.K)
	case a.subtracts:
		moved = d.Op(term.Sub, base, a.offset)
	default:
		moved = d.Op(term.Add, base, a.offset)
	}
	address := moved
	if a.after {
		address = d.Keep(base)
	}
	d.Require(a.base != pc || !a.updates)
	if a.updates && !load {
		d.Set(a.base, moved)
	}
	if access(address); a.updates && load {
		d.Set(a.base, moved)
	}
}

func (d *decoder) alignment() cpu.Attr {
	if d.m.Has&looseAlignment != 0 {
		return 0
	}
	return cpu.Aligned
}

// loadedPC jumps to what was loaded.
func (d *decoder) loadedPC(target cpu.Val, base cpu.Loc) {
	var attr cpu.Attr
	if d.m.Has&needsV5 != 0 {
		attr = cpu.Exchange
	}
	if base == sp {
		attr |= cpu.Leaves
	}
	d.jump(target, attr)
}

// single is a load or a store of one register.
func (d *decoder) single(load bool, r cpu.Loc, size uint32, signed bool, a addressing) {
	d.Require((!a.updates || r != a.base) && (r != pc || load && size == 4))
	attr, dst := d.alignment(), r
	if r == pc {
		attr, dst = attr|cpu.Entry, d.Temp()
	}
	d.indexed(a, load, func(address cpu.Val) {
		if !load {
			d.Store(address, cpu.In(r), size, attr)
		} else if d.Load(dst, address, size, attr); signed {
			d.To(dst, term.Extend, cpu.In(dst), cpu.Imm(8*size))
		}
	})
	if r == pc {
		d.loadedPC(cpu.In(dst), a.base)
	}
}

// pair is ldrd or strd.
func (d *decoder) pair(load bool, first, second cpu.Loc, a addressing) {
	d.Require(first < pc && second < pc && (first != second || !load) && (!a.updates || a.base != first && a.base != second))
	attr := cpu.Aligned
	if d.Needs |= needsV5E; d.m.Has&needsV6 == 0 {
		attr |= cpu.Aligned8
	}
	if load && first == a.base {
		d.Needs |= needsWholeLoads
	}
	d.indexed(a, load, func(address cpu.Val) { d.Words(load, address, []cpu.Loc{first, second}, attr, nil) })
}

// block moves words that lie together, upwards or downwards from a base register, or
// from the word next to that.
func (d *decoder) block(load bool, base cpu.Loc, places []cpu.Loc, size uint32, down, skips, updates bool) {
	d.Require(len(places) > 0 && base != pc)
	start, end := uint32(0), size
	if down {
		start, end = -size, -size
	}
	if skips != down {
		start += 4
	}
	var marks func(cpu.Loc) cpu.Attr
	if base == sp && updates && slices.ContainsFunc(places, func(l cpu.Loc) bool { return l >= lr && l <= pc || d.m.Preserved.Has(l) }) {
		marks = func(l cpu.Loc) cpu.Attr {
			if l <= 3 || l == ip {
				return cpu.Filler
			}
			return 0
		}
	}
	address, moved, target := d.Keep(d.Offset(cpu.In(base), start)), d.Offset(cpu.In(base), end), cpu.Nowhere
	for i, l := range places {
		switch {
		case l == pc:
			target = d.Temp()
			d.Require(load)
			places[i] = target
		case l == base && updates:
			d.Require(!load && i == 0)
			places[i] = d.Keep(cpu.In(l)).Loc
		}
	}
	if updates && !load {
		d.Set(base, moved)
	}
	attr := cpu.Aligned
	if base == sp && updates {
		attr |= cpu.Stacked
	}
	if d.Words(load, address, places, attr, marks); updates && load {
		d.Set(base, moved)
	}
	if target != cpu.Nowhere {
		d.loadedPC(cpu.In(target), base)
	}
}

// multiple is ldm or stm.
func (d *decoder) multiple(load bool, base cpu.Loc, list uint32, down, skips, updates bool) {
	places := make([]cpu.Loc, 0, 16)
	for l := range (cpu.Set{Regs: uint64(list)}).All() {
		places = append(places, l)
	}
	d.block(load, base, places, 4*uint32(len(places)), down, skips, updates)
}

// ordered is an access with more to it than a plain one: exclusive, acquiring, releasing
// or unprivileged. Its registers are in the fields that start at the bits given.
func (d *decoder) ordered(address cpu.Val, attr cpu.Attr, id uint32, writes []cpu.Loc, reads ...cpu.Loc) {
	operands := []cpu.Val{address}
	for _, r := range reads {
		operands = append(operands, d.reg(r))
	}
	for _, r := range slices.Concat(writes, reads) {
		d.Require(r != pc && (r != sp || !d.thumb()))
	}
	// The status of a store may be neither its data nor its base.
	d.Require(attr != cpu.Commit || !slices.Contains(reads, writes[0]) && writes[0] != d.field(16))
	d.Require(len(writes) < 2 || writes[0] != writes[1])
	d.Results(d.Effect(id, attr, operands...), writes...)
}

// preload is pld or pli.
func (d *decoder) preload(id uint32, a addressing) {
	d.indexed(a, true, func(address cpu.Val) { d.Effect(id, 0, address) })
}
