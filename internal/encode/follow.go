package encode

import mir "github.com/zrelink/zrelink/internal/machineir"

// Follow makes the code of a function that of a clone of it.
func (c *Code) Follow(fn, clone *mir.Func) {
	twins := mir.NewInstTable[*mir.Inst](fn)
	for id, b := range fn.Blocks {
		for i, in := range b.Insts {
			*twins.At(in) = clone.Blocks[id].Insts[i]
		}
	}
	follow := func(in *mir.Inst) *mir.Inst {
		if twin := twins.Get(in); twin != nil {
			return twin
		}
		// The encoder made it, and perhaps the blocks that it leads to.
		in.Retarget(func(to *mir.Block) *mir.Block {
			if to.ID < len(fn.Blocks) && fn.Blocks[to.ID] == to {
				return clone.Blocks[to.ID]
			}
			return to
		})
		return in
	}
	for i := range c.Spans {
		if span := &c.Spans[i]; span.Inst != nil {
			span.Inst, span.For = follow(span.Inst), follow(span.For)
		}
	}
}
