package pipeline

import (
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/encode"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// describe says where a candidate's instructions came from and what its frame is.
func (j *job) describe(c *candidate, code *encode.Code, start uint32) *codemap.Func {
	return j.describeCode(c.fn, code, start)
}

func (j *job) describeFrame(frame *mir.Frame) *codemap.Frame {
	f := &codemap.Frame{Size: uint32(frame.Size), FloatsMoved: frame.FloatsMoved}
	for _, save := range frame.Saves {
		f.Saves = append(f.Saves, codemap.Save{Reg: j.target.DwarfReg(save.Reg), Offset: save.Offset, Size: uint8(save.Size)})
	}
	return f
}

// realCall is the call or tail call of the input that an instruction is or ends in, or nil.
func (j *job) realCall(in *mir.Inst) *mir.Inst {
	for parts := j.replaced[in.Callee]; parts != nil; parts = j.replaced[in.Callee] {
		in = parts[len(parts)-1]
	}
	if in.Flow != mir.Call && in.Flow != mir.TailCall {
		return nil
	}
	return in
}

// wasTailCall reports whether the input had a tail call at an offset.
func (j *job) wasTailCall(origin uint32) bool {
	return slices.ContainsFunc(j.unit.Func.Blocks, func(b *mir.Block) bool {
		last := b.Last()
		return last != nil && last.Flow == mir.TailCall && last.Origin == origin
	})
}

func (j *job) describeCode(fn *mir.Func, code *encode.Code, start uint32) *codemap.Func {
	u, frame := j.unit, fn.Frame
	f := &codemap.Func{
		OldStart: u.Start, OldEnd: u.Limit, NewStart: start, NewEnd: start + uint32(len(code.Bytes)),
		Labels: code.Labels, Spans: make([]codemap.Span, len(code.Spans)),
	}
	var body codemap.Unwind
	if frame != nil {
		f.Frame, body = j.describeFrame(frame), codemap.Unwind{Depth: uint32(frame.Size), Saved: 1<<len(frame.Saves) - 1}
	}
	for i, in := range j.states(fn, code) {
		span, out := &code.Spans[i], &f.Spans[i]
		if span.Inst == nil {
			*out = f.Spans[i-1]
			out.New, out.Size, out.Role = span.Offset, span.Size, codemap.Data
			continue
		}
		*out = codemap.Span{New: span.Offset, Size: span.Size, Origin: span.Inst.Origin, State: in.Origin, Unwind: body}
		if framing := in.Framing; framing != nil {
			out.Unwind = codemap.Unwind{Depth: uint32(framing.Depth), Saved: framing.Saved}
			if r, ok := framing.ReturnIn.Reg(); ok {
				out.Unwind.ReturnIn = uint8(r) + 1
			}
		}
		switch framing, call := span.For.Framing, j.realCall(span.Inst); {
		case call != nil:
			out.Role, out.Origin = codemap.Call, call.Origin
			out.BecameTail = call.Flow == mir.TailCall && j.mergesCode() && !j.wasTailCall(call.Origin)
		case span.Inst.Flow == mir.Call:
			out.Role = codemap.Detour
		case framing != nil && framing.Epilogue:
			out.Role = codemap.Epilogue
		case framing != nil:
			out.Role = codemap.Prologue
		}
		if to := span.Inst.Find(mir.KindRef); to != nil && span.Inst.Flow == mir.TailCall && (out.Role != codemap.Call || out.BecameTail) {
			if ref := to.Ref(); ref.Symbol != nil && ref.Symbol.Name != "" {
				if f.Jumps == nil {
					f.Jumps = map[int]string{}
				}
				f.Jumps[i] = ref.Symbol.Name
			}
		}
		if span.For.Merged {
			if f.Merged == nil {
				f.Merged = map[uint32]bool{}
			}
			f.Merged[out.Origin], f.Merged[span.For.Origin] = true, true
		}
	}
	return f
}

// states returns, for each span of code, the instruction of the function before which
// the machine is as it is before the span. For a branch that is its delay slot, which
// has yet to run, and for a plain jump it is the instruction that it leads to.
func (j *job) states(fn *mir.Func, code *encode.Code) []*mir.Inst {
	states := make([]*mir.Inst, len(code.Spans))
	for i, span := range code.Spans {
		switch states[i] = span.For; {
		case span.Inst == nil:
		case j.machine.Delayed(span.Inst):
			states[i] = code.Spans[i+1].For
		case span.For.Flow == mir.Jump && span.For.Cond == mir.Always && fn.Pools == nil:
			to := span.For.Find(mir.KindBlock).Block()
			for len(to.Insts) == 0 && to.Next != nil {
				to = to.Next
			}
			if len(to.Insts) > 0 {
				states[i] = to.Insts[0]
			}
		}
	}
	return states
}
