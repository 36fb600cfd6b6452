package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Twins groups the functions that have the same code, in their order. It leaves out one
// with a block that anything else leads to, such as a landing pad.
func Twins(m Machine, funcs []*Func, options Options) [][]*Func {
	o := newOutliner(m, options)
	var groups [][]*Func
	index := map[string]int{}
	// Few functions are even as long as another.
	type length struct{ blocks, insts int }
	counts := map[length]int{}
	for _, f := range funcs {
		counts[length{len(f.Blocks), f.InstCount()}]++
	}
	for _, f := range funcs {
		if counts[length{len(f.Blocks), f.InstCount()}] == 1 {
			continue
		}
		if f.Link(); slices.ContainsFunc(f.Blocks, func(b *mir.Block) bool { return b.Named }) {
			continue
		}
		o.key = o.key[:0]
		o.putFunc(f)
		i, seen := index[string(o.key)]
		if !seen {
			i, index[string(o.key)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return slices.DeleteFunc(groups, func(g []*Func) bool { return len(g) < 2 })
}

func (o *outliner) putFunc(f *Func) {
	var anchors []*mir.Anchor
	putAnchor := func(a *mir.Anchor) {
		if !slices.Contains(anchors, a) {
			anchors = append(anchors, a)
		}
		o.put(uint64(slices.Index(anchors, a)))
	}
	for _, b := range f.Blocks {
		o.put(uint64(len(b.Insts)), bit(b.Next != nil))
		for to := range b.Targets() {
			o.put(uint64(to.ID))
		}
		for _, in := range b.Insts {
			o.putOp(in.Op)
			o.put(uint64(in.Cond), uint64(in.Indexing), uint64(in.Flow), uint64(in.Reads), uint64(in.Writes), uint64(len(in.Args)))
			for i := range in.Args {
				arg := &in.Args[i]
				o.putOperand(arg, true, true)
				if table := arg.Table(); table != nil {
					o.put(uint64(table.Format), uint64(len(table.Targets)))
				} else if c := arg.Const(); c != nil && len(c.Refs) == 1 {
					putAnchor(c.Refs[0].Anchor)
				} else if arg.Kind == mir.KindAnchor {
					putAnchor(arg.Anchor())
				}
			}
		}
	}
}

// BranchTo returns a function that only jumps to other code with the same effect as f,
// or nil if nothing can.
func BranchTo(m Machine, f *Func, to *mir.Ref, static bool) *mir.Func {
	abi, live := m.ABI(), f.Liveness().In[0]|m.ABI().Link.Set()
	// A position-independent function reads its own address.
	lost := abi.Linkage & abi.Veneer
	if !to.Resolved {
		if lost = abi.Veneer | mir.Flags; abi.Veneer&^f.MayWrite != 0 {
			return nil
		}
	}
	insts := []*mir.Inst{m.Enter(to, true, live, static)}
	if call := m.Enter(to, false, live, static); insts[0] == nil && call != nil {
		insts, _ = m.TailCall(call, f.MayWrite&^live, static)
	}
	if len(insts) == 0 || insts[0] == nil || live&lost != 0 {
		return nil
	}
	for _, in := range insts {
		in.Origin = f.Blocks[0].Origin
	}
	jump := insts[len(insts)-1]
	jump.Reads, jump.Callee = live, &mir.Callee{Clobbers: f.MayWrite}
	fn := &mir.Func{Name: f.Name, Reserved: f.Reserved, Blocks: []*mir.Block{{Origin: jump.Origin, Insts: insts}}}
	fn.Link()
	return fn
}
