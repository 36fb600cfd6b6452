package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// TailCalls turns a function's calls into jumps if each is followed only by a return, so
// that the function needs no frame for them. It runs before the frame is laid out. One
// such call among others would cost an epilogue of its own, and gain nothing.
//
// hasHomes says that the function's callers are sure to leave it the room for argument
// registers that the ABI asks for, which the callee then takes over.
func TailCalls(m Machine, fn *mir.Func, hasHomes, static bool, allowed func(call *mir.Inst) bool) {
	abi := m.ABI()
	if abi.HomeBytes > 0 && !hasHomes {
		return
	}
	for _, in := range fn.Insts() {
		if arg := in.Find(mir.KindSlot); arg != nil && (in.Op.Width == 0 || !arg.IsPrivate(int32(in.Op.Width))) {
			return // the callee might reach the frame
		}
	}
	endings := map[*mir.Block][]*mir.Inst{}
	for _, b := range fn.Blocks {
		i := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return in.Flow == mir.Call })
		if i < 0 {
			continue
		}
		call, exit := b.Insts[i], returnAfter(b, i)
		// Outgoing arguments would show as accesses that are not private.
		if exit == nil || b.Pad != nil || call.Callee.ReadsAll || call.Uses()&abi.Preserved != 0 || !allowed(call) {
			return
		}
		free := call.Kills() &^ call.Uses()
		ending, veneer := m.TailCall(call, free, static)
		if len(ending) != 1 || veneer > 0 {
			return
		}
		jump := ending[0]
		jump.Origin, jump.Notes, jump.Callee = call.Origin, call.Notes, call.Callee
		jump.Reads |= exit.Reads &^ call.Kills() &^ abi.Link.Set()
		endings[b] = append(b.Insts[:i:i], jump)
	}
	if len(endings) == 0 {
		return
	}
	for b, insts := range endings {
		b.Insts, b.Next, b.Notes = insts, nil, nil
	}
	fn.Frame.Align = 4
	fn.Frame.Slots = slices.Clone(fn.Frame.Slots)
	for _, s := range fn.Frame.Slots {
		if s.Placement == mir.Outgoing {
			s.Placement = mir.Local // and so is left out, as nothing uses it
		}
	}
	fn.Prune()
}

// returnAfter is the return that directly follows an instruction, or nil.
func returnAfter(b *mir.Block, i int) *mir.Inst {
	rest := b.Insts[i+1:]
	if len(rest) == 0 && b.Next != nil {
		rest = b.Next.Insts
	}
	if len(rest) > 0 && rest[0].Flow == mir.Return && rest[0].Cond == mir.Always {
		return rest[0]
	}
	return nil
}
