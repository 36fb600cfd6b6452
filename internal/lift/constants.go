package lift

import (
	"cmp"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// makeConstants cuts the unit's data into the constants that its instructions
// read. Data that nothing reads must be padding.
func (b *builder) makeConstants() *hold.Error {
	extents, why := b.dataRead()
	if why != nil {
		return why
	}
	consts, space := make([]*mir.Const, 0, len(extents)), make([]mir.Const, len(extents))
	for i, r := range extents {
		c := &space[i]
		*c = mir.Const{Data: b.text.Bytes[r.Start:r.End], Origin: r.Start, Align: b.alignmentOf(r)}
		for _, ref := range b.text.RefsIn(r.Start, r.End) {
			if !b.program.Target.Known(ref.Type) || ref.Offset+4 > r.End {
				return hold.Errorf(hold.Relocation, "type %d at %#x", ref.Type, ref.Offset)
			}
			ref.Offset -= r.Start
			c.Refs = append(c.Refs, ref)
		}
		consts = append(consts, c)
	}
	for _, line := range b.reading {
		in := line.Inst
		arg := in.Find(mir.KindAddress)
		offset := uint32(arg.Imm)
		if table := b.tableAt[offset]; table != nil {
			*arg = mir.TableAt(table)
			continue
		}
		i, exact := slices.BinarySearchFunc(consts, offset, func(c *mir.Const, offset uint32) int { return cmp.Compare(c.Origin, offset) })
		if !exact {
			i--
		}
		c := consts[i]
		if rest := (listing.Range{Start: offset, End: c.Origin + uint32(len(c.Data))}); in.Op.Width == 0 && b.alignmentOf(rest) > max(c.Align, 4) {
			return hold.Errorf(hold.DataInCode, "the data at %#x may need more alignment than what it is part of", offset)
		}
		*arg = mir.ConstAt(c, int32(offset-c.Origin))
	}
	return b.makePools(consts)
}

// alignmentOf is the most alignment that data may have been given, for its size.
func (b *builder) alignmentOf(r listing.Range) uint32 {
	align := min(r.Start&-r.Start, 4)
	for next := 2 * align; next <= b.Section.Align && r.Start%next == 0 && next <= r.End-r.Start; next *= 2 {
		align = next
	}
	return align
}

// dataRead returns the ranges that instructions read, in order, with those that
// overlap joined. An address whose use is not known reaches its whole run.
func (b *builder) dataRead() ([]listing.Range, *hold.Error) {
	read := make([]listing.Range, 0, len(b.reading))
	for _, line := range b.reading {
		arg := line.Inst.Find(mir.KindAddress)
		if b.tableAt[uint32(arg.Imm)] != nil {
			continue
		}
		r := listing.Range{Start: uint32(arg.Imm), End: uint32(arg.Imm) + line.Extent}
		run, ok := b.text.DataAt(r.Start)
		if !ok || r.End > run.End {
			return nil, hold.Errorf(hold.ReadsPC, "%#x takes the address of code", line.Start)
		}
		if line.Extent == 0 {
			if r.End = run.End; !b.text.Compiled {
				r.Start = run.Start
			}
		}
		if b.inTable(r.Start) {
			return nil, hold.Errorf(hold.DataInCode, "%#x reads a jump table", line.Start)
		}
		read = append(read, r)
	}
	return join(read), nil
}

// makePools records where the constants were, with the padding between them.
func (b *builder) makePools(consts []*mir.Const) *hold.Error {
	lines := b.listing.Lines
	for i := range lines {
		line := &lines[i]
		at, end := line.End, b.End
		if line.Table != nil {
			at = line.Table.End
		}
		if i+1 < len(lines) {
			end = lines[i+1].Start
		}
		if at >= end {
			continue
		}
		pool := mir.Pool{After: b.dataAfter[at]}
		for at < end {
			next := end
			if len(consts) > 0 {
				next = min(next, consts[0].Origin)
			}
			var c *mir.Const
			if next == at {
				c, consts = consts[0], consts[1:]
			} else if c = (&mir.Const{Data: b.text.Bytes[at:next], Origin: at}); len(c.Data) >= 8 || !b.machine.IsPadding(c.Data) || len(b.text.RefsIn(at, next)) > 0 {
				return hold.Errorf(hold.DataInCode, "nothing reads the data at %#x", at)
			}
			pool.Consts, at = append(pool.Consts, c), at+uint32(len(c.Data))
		}
		b.fn.Pools = append(b.fn.Pools, pool)
	}
	return nil
}

// resolveAnchors ties each position-independent constant to the instruction that
// adds the pc to it, so that the two can move apart.
func (b *builder) resolveAnchors() *hold.Error {
	anchored, why := b.findAnchored()
	if why != nil {
		return why
	}
	var consts []*mir.Const
	for _, pool := range b.fn.Pools {
		for _, c := range pool.Consts {
			if _, ok := anchored[c.Origin]; ok {
				consts = append(consts, c)
			} else if slices.ContainsFunc(c.Refs, func(ref mir.PlacedRef) bool { return b.program.Target.IsPCRelative(ref.Type) }) {
				return hold.Errorf(hold.Relocation, "cannot tell what the word at %#x is relative to", c.Origin)
			}
		}
	}
	if len(consts) == 0 {
		return nil
	}
	b.Fixups = slices.DeleteFunc(slices.Clone(b.Fixups), func(old mir.PlacedRef) bool {
		_, replaced := anchored[old.Offset]
		return replaced
	})
	for _, c := range consts {
		ref := anchored[c.Origin]
		c.Refs, b.Fixups = []mir.PlacedRef{{Ref: ref}}, append(b.Fixups, mir.PlacedRef{Offset: c.Origin, Ref: ref})
	}
	return nil
}

// findAnchored marks the anchors, and returns what their constants stand for, by offset.
func (b *builder) findAnchored() (map[uint32]mir.Ref, *hold.Error) {
	if b.anchors == 0 {
		return nil, nil
	}
	anchored := make(map[uint32]mir.Ref, b.anchors)
	for _, block := range b.fn.Blocks {
		for i, in := range block.Insts {
			bias := b.lineAt(in.Origin).PCBias
			if bias == 0 {
				continue
			}
			anchor := &mir.Anchor{Origin: in.Origin, Bias: bias}
			sources, ok := b.constantsReaching(block, i)
			for _, c := range sources {
				if _, twice := anchored[c.Origin]; twice || len(c.Data) != 4 {
					ok = false
				} else if ok {
					anchored[c.Origin], ok = b.anchoredRef(c, anchor)
				}
			}
			if !ok {
				return nil, hold.Errorf(hold.Relocation, "cannot tell what %#x adds the pc to", in.Origin)
			}
			in.Args = append(in.Args, mir.AnchorAt(anchor))
		}
	}
	return anchored, nil
}

// anchoredRef restates a word as a target's distance from an anchor. A word with
// no relocation is the distance to code in the same section.
func (b *builder) anchoredRef(c *mir.Const, anchor *mir.Anchor) (mir.Ref, bool) {
	pc := int32(anchor.Origin + anchor.Bias)
	if len(c.Refs) == 0 {
		return mir.Ref{
			Type: b.program.Target.DistanceRelocation(), Symbol: b.Section.Symbol, Resolved: true, Anchor: anchor,
			Addend: pc + int32(b.program.File.Order.Uint32(c.Data)),
		}, true
	}
	ref := c.Refs[0].Ref
	ref.Anchor, ref.Addend = anchor, ref.Addend+pc-int32(c.Origin)
	return ref, len(c.Refs) == 1 && b.program.Target.IsPCRelative(ref.Type)
}

// constantsReaching returns the constants that an anchor's register was loaded from.
func (b *builder) constantsReaching(block *mir.Block, index int) ([]*mir.Const, bool) {
	var consts []*mir.Const
	in := block.Insts[index]
	regs := in.Uses() & mir.GeneralRegs &^ b.abi.Untouchable
	if regs.Len() != 1 {
		return nil, false
	}
	ok := b.traceBack(place{block, index}, mir.InReg(regs.First()), func(def *mir.Inst, _ place) bool {
		arg := def.Find(mir.KindConst)
		if arg == nil || def.Op.Width != 4 {
			return false
		}
		if !slices.Contains(consts, arg.Const()) {
			consts = append(consts, arg.Const())
		}
		return true
	})
	return consts, ok && len(consts) > 0
}
