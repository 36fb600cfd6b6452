package image

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// reaches reports whether a branch can go straight to an entry, which
// has the Thumb bit. Before Thumb-2, bl has a quarter of its later range.
func (im *image) reaches(p *piece, r *mir.PlacedRef, entry uint32) bool {
	const oldThumbRange, always = 4 << 20, 0xe
	distance, thumb := int32(entry&^1-p.addr-r.Offset), isThumbBranch(r.Type)
	mayExchange := im.exchanges && isCall(r.Type) && (thumb || im.linked.Order.Uint32(p.obj.Data[r.Offset:])>>28 >= always)
	if thumb != (entry&1 != 0) && !mayExchange {
		return false
	}
	if thumb && max(distance, -distance) >= oldThumbRange && slices.ContainsFunc(im.pool, func(v *veneer) bool { return v.oldTarget == entry }) {
		return false
	}
	return im.target.Resolve(im.halves(0, thumbLinkBit), 0, r.Type, distance&^3) == nil
}

// route gives a veneer to each branch that needs one. It goes by the old addresses,
// which differ from the new by far less than any range that a veneer extends.
func (im *image) route() error {
	for _, v := range im.pool {
		v.target = nil
	}
	var failure *unlinkable
	for p := range im.pieces() {
		p.routes = map[uint32]*veneer{}
		for i, r := range p.refs {
			value, alive := im.valueOf(r.Symbol)
			if !im.isARM() || im.formula(r.Type) != branch || !alive {
				continue
			}
			entry := im.entryOf(p.obj.Data, &r, value)
			if im.reaches(p, &r, entry) {
				continue
			}
			v := im.chooseVeneer(p, &r, entry)
			if v == nil {
				failure = cmp.Or(failure, &unlinkable{error: fmt.Errorf("a branch to %q would need a new veneer", r.Symbol.Name)})
				failure.pieces = append(failure.pieces, p)
				continue
			}
			if p.routes[r.Offset], v.target = v, &p.refs[i].Ref; v.oldTarget != entry {
				v.name = "__" + r.Symbol.Name + "_veneer"
			}
		}
	}
	if failure != nil {
		return failure
	}
	return nil
}

// entryOf is where a branch leads, with the Thumb bit. Only a function's symbol says
// which instruction set that is; otherwise the instruction does.
func (im *image) entryOf(code []byte, r *mir.PlacedRef, value uint32) uint32 {
	entry := value + uint32(r.Addend)
	if im.kindOf(r.Symbol) != elf.STT_FUNC && isThumbBranch(r.Type) != im.isExchange(code[r.Offset:], r.Type) {
		entry |= 1
	}
	return entry
}

// chooseVeneer prefers one that leads there already, then one that did, then any that is
// free. Code keeps to the veneers of its own section, so code in RAM needs no flash.
func (im *image) chooseVeneer(p *piece, r *mir.PlacedRef, entry uint32) (best *veneer) {
	rank := 0
	for _, v := range im.pool {
		fit := 0
		switch {
		case v.oldTarget&1 != entry&1 || !im.reaches(p, r, v.symbol.Value):
		case v.target != nil && v.target.Symbol == r.Symbol && v.target.Addend == r.Addend:
			fit = 3
		case v.target != nil:
		case v.oldTarget == entry:
			fit = 2
		case v.piece.section == p.section && im.formula(v.fields[0].Type) != branch:
			fit = 1
		}
		if fit > 0 && v.piece.section == p.section {
			fit += 3
		}
		if fit > rank {
			best, rank = v, fit
		}
	}
	return best
}

// aim makes an ARM branch the kind that its destination needs, and returns the two
// addresses that its field is the distance between.
func (im *image) aim(p *piece, code []byte, r *mir.PlacedRef, value uint32) (to, from uint32) {
	to, from = im.entryOf(code, r, value), p.newAddr+r.Offset
	if v := p.routes[r.Offset]; v != nil {
		to = v.piece.newAddr | v.symbol.Value&1
	}
	if exchange := isThumbBranch(r.Type) != (to&1 != 0); isCall(r.Type) {
		if im.setExchange(code[r.Offset:], r.Type, exchange); exchange {
			from &^= 3
		}
	}
	return to &^ 1, from
}

// aimVeneers gives each veneer the references to its target.
func (im *image) aimVeneers() {
	for _, v := range im.pool {
		if v.target == nil && !v.piece.rigid {
			v.piece.remove()
		}
		for i := 0; v.target != nil && i < len(v.fields); i++ {
			f := v.fields[i]
			f.Symbol, f.Addend = v.target.Symbol, v.target.Addend
			if value, _ := im.valueOf(f.Symbol); im.formula(f.Type) != branch && (value+uint32(f.Addend))&1 < v.oldTarget&1 {
				f.Addend++
			}
			v.piece.refs = append(v.piece.refs, f)
		}
	}
}
