package pipeline

import (
	"encoding/binary"
	"slices"

	"github.com/zrelink/zrelink/encode"
	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/valuemap"
	mir "github.com/zrelink/zrelink/machineir"
)

// describe says where a candidate's instructions came from and what its frame is.
func (j *job) describe(c *candidate, code *encode.Code, start uint32) *codemap.Func {
	u, frame := j.unit, c.fn.Frame
	f := &codemap.Func{
		OldStart: u.Start, OldEnd: u.Limit, NewStart: start, NewEnd: start + uint32(len(code.Bytes)),
		Labels: code.Labels, Spans: make([]codemap.Span, len(code.Spans)),
	}
	var body codemap.Unwind
	if frame != nil {
		f.Frame, body = &codemap.Frame{Size: uint32(frame.Size)}, codemap.Unwind{Depth: uint32(frame.Size), Saved: 1<<len(frame.Saves) - 1}
		for _, save := range frame.Saves {
			f.Frame.Saves = append(f.Frame.Saves, codemap.Save{Reg: j.target.DwarfReg(save.Reg), Offset: save.Offset, Size: uint8(save.Size)})
		}
	}
	for i, in := range j.states(c.fn, code) {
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
		switch framing := span.For.Framing; {
		case span.Inst.Flow == mir.Call || span.Inst.Flow == mir.TailCall:
			out.Role = codemap.Call
		case framing != nil && framing.Epilogue:
			out.Role = codemap.Epilogue
		case framing != nil:
			out.Role = codemap.Prologue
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

// values answers debug information's questions about one function.
type values struct {
	*valuemap.Map
	fn     *mir.Func
	spans  []encode.Span
	states []*mir.Inst
	// addresses holds the input's frame addresses, by offset and register.
	addresses map[uint32]map[mir.Reg]int32
	bigEndian bool
}

func (j *job) values(code *encode.Code) codemap.Values {
	fn := j.chosen.fn
	v := &values{
		Map: valuemap.Build(j.machine, fn, j.unit.SlotWrites()), fn: fn, spans: code.Spans, states: j.states(fn, code),
		bigEndian: j.machine.ByteOrder() == binary.BigEndian,
	}
	if fn.Frame != nil {
		v.addresses = j.unit.FrameAddresses()
	}
	return v
}

func (v *values) snapshot(at codemap.Moment) valuemap.Snapshot {
	if during, ok := v.During[v.spans[at.Span].For]; ok && at.InCallee {
		return during
	}
	return v.Before[v.states[at.Span]]
}

func (v *values) Locate(at codemap.Moment, old mir.Location, size uint32) (mir.Location, bool) {
	offset, inFrame := old.Frame()
	if r, _ := old.Reg(); inFrame && v.fn.Frame == nil || !inFrame && v.fn.Reserved.Has(r) {
		return old, true
	}
	if inFrame {
		wanted := mir.Extent{Start: offset, End: offset + int32(size)}
		i := slices.IndexFunc(v.fn.Frame.Promoted, wanted.Overlaps)
		if i < 0 {
			return v.inSlot(wanted)
		}
		if v.fn.Frame.Promoted[i] != wanted {
			return 0, false
		}
	}
	loc, ok := v.Find(v.snapshot(at), old)
	if word, spilled := loc.Frame(); spilled && v.bigEndian && size < 4 {
		loc = mir.InFrame(word + 4 - int32(size))
	}
	return loc, ok
}

// inSlot finds bytes of the input's frame that are still in memory.
func (v *values) inSlot(wanted mir.Extent) (mir.Location, bool) {
	for _, s := range v.fn.Frame.Slots {
		if s.FromInput && s.Placed && (mir.Extent{Start: s.Origin, End: s.Origin + s.Size}).Holds(wanted) {
			return mir.InFrame(s.Offset + wanted.Start - s.Origin), true
		}
	}
	return 0, false
}

func (v *values) FrameBase(at codemap.Moment, reg mir.Reg) (int32, bool) {
	in := v.states[at.Span]
	if at.InCallee {
		in = v.spans[at.Span].For
	}
	if in == nil {
		return 0, false
	}
	offset, ok := v.addresses[in.Origin][reg]
	return offset, ok
}
