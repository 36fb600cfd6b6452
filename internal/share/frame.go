package share

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// describeFrame works out a new routine's frame, for its unwind data, and reports
// whether that can describe it.
func (o *outliner) describeFrame(d *draft, model []place) bool {
	insts := d.Blocks[0].Insts
	if isOpen(insts[0]) {
		return o.describeOpening(d)
	}
	d.Frame = &mir.Frame{}
	for _, in := range insts {
		in.Framing = nil
	}
	// To return is not enough: the end of another routine may load from a frame that stays.
	closes := slices.ContainsFunc(model, func(p place) bool { return p.role == closing || p.role == exit && !o.returnsByLink(&p) }) ||
		slices.ContainsFunc(insts, func(in *mir.Inst) bool { return in.Defs()&mir.Regs(o.abi.SP, o.abi.Link) != 0 })
	return !closes || o.describeClosing(d)
}

// restore is how a register of the caller gets its value back.
type restore struct {
	mir.Save
	// holder is where the value is, going backward, until its load is found.
	holder mir.Reg
	// loaded and done are the indices of that load and of the register's last write, or -1.
	loaded, done int
}

// describeClosing reads the frame off the code that ends it, from the exit backward. So
// it holds for every user, whatever each one's own tables say.
func (o *outliner) describeClosing(d *draft) bool {
	insts, abi := d.Blocks[0].Insts, o.abi
	last := insts[len(insts)-1]
	link := &restore{Save: mir.Save{Reg: abi.Link, Size: 4}, holder: abi.Link, loaded: -1, done: -1}
	if args := last.Explicit(); last.Flow == mir.Return {
		link.holder = args[len(args)-1].Reg
	}
	restores := []*restore{link}
	for r := range abi.Preserved.All() {
		restores = append(restores, &restore{Save: mir.Save{Reg: r, Size: 4}, holder: r, loaded: -1, done: -1})
	}
	depths, depth := make([]int32, len(insts)), int32(0)
	for i, in := range slices.Backward(insts) {
		t, isAccess := o.Transfer(in)
		fromStack := isAccess && in.Op.Is(mir.Loads) && t.Base == abi.SP && t.Index == nil && t.Each >= 4
		switch e := o.Expr(in); {
		case !in.Defs().Has(abi.SP):
		case in.Cond != mir.Always:
			return false
		case fromStack && t.Updates && t.Update > 0:
			depth += t.Update
		case e.Kind == mir.Add && e.A.Is(abi.SP) && e.B.Kind == mir.KindImm && e.B.Imm > 0:
			depth += e.B.Imm
		default:
			return false
		}
		depths[i] = depth
		for j := t.First; fromStack && j < t.First+t.Count; j++ {
			if r := in.Args[j].Reg; o.PreservedFloat(r, t.Each) != 0 && !slices.ContainsFunc(restores, func(other *restore) bool { return other.Reg == r }) {
				restores = append(restores, &restore{Save: mir.Save{Reg: r, Size: t.Each}, holder: r, loaded: -1, done: -1})
			}
		}
		for _, r := range restores {
			j := slices.IndexFunc(in.Explicit(), func(arg mir.Operand) bool { return arg.Def && arg.Is(r.holder) })
			if j < 0 || r.loaded >= 0 {
				continue
			}
			switch e := o.Expr(in); {
			case in.Cond != mir.Always:
				return false
			case fromStack && j < t.First+t.Count:
				r.loaded, r.Offset = i, t.Offset+int32(j-t.First)*t.Each-depth
			case e.Kind == mir.Move && e.A.IsPlain():
				r.holder = e.A.Reg
			default:
				return false
			}
			r.done = max(r.done, i)
		}
	}
	if slices.ContainsFunc(restores, func(r *restore) bool { return r.loaded < 0 && r.holder != r.Reg }) {
		return false
	}
	restores = slices.DeleteFunc(restores, func(r *restore) bool { return r.loaded < 0 })
	slices.SortFunc(restores, func(a, b *restore) int { return cmp.Compare(a.Offset, b.Offset) })
	d.Frame.Size = depth
	for _, r := range restores {
		d.Frame.Saves = append(d.Frame.Saves, r.Save)
	}
	for i, in := range insts {
		if depth == 0 && len(restores) == 0 {
			break
		}
		in.Framing = &mir.Framing{Epilogue: true, Depth: depths[i]}
		for n, r := range restores {
			if r != link && i <= r.done || i <= r.loaded {
				in.Framing.Saved |= 1 << n
			} else if r == link && r.holder != r.Reg && (i <= r.done || last.Flow == mir.Return) {
				in.Framing.ReturnIn = mir.InReg(r.holder)
			}
		}
	}
	return true
}
