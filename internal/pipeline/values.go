package pipeline

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/valuemap"
)

// values answers debug information's questions about one function.
type values struct {
	*valuemap.Map
	job    *job
	fn     *mir.Func
	spans  []encode.Span
	states []*mir.Inst
	times  []spanTimes
	steadiness
	// addresses holds the input's frame addresses, by offset and register.
	addresses *lift.FrameAddresses
	// promoted and slots are the parts of the input's frame, in order.
	promoted  []mir.Extent
	slots     []*mir.Slot
	bigEndian bool
}

// spanTimes is the times of a span's state, and of the call that it serves if any.
type spanTimes struct{ state, call valuemap.Time }

func (j *job) values(code *encode.Code) codemap.Values {
	fn := j.chosen.fn
	found, times := valuemap.Build(j.machine, fn, j.unit.SlotWrites(), j.replaced)
	v := &values{
		Map: found, job: j, fn: fn, spans: code.Spans, states: j.states(fn, code),
		bigEndian: j.machine.ByteOrder() == binary.BigEndian,
	}
	v.times = make([]spanTimes, len(v.spans))
	for i, span := range v.spans {
		if v.times[i].state = times.Get(v.states[i]); span.For != nil && span.For.Flow == mir.Call {
			v.times[i].call = times.Get(span.For)
		}
	}
	if fn.Frame != nil {
		v.addresses = j.unit.FrameAddresses()
		v.promoted = slices.SortedFunc(slices.Values(fn.Frame.Promoted), func(a, b mir.Extent) int { return cmp.Compare(a.Start, b.Start) })
		v.slots = slices.DeleteFunc(slices.Clone(fn.Frame.Slots), func(s *mir.Slot) bool { return !s.FromInput || !s.Placed })
		slices.SortFunc(v.slots, func(a, b *mir.Slot) int { return cmp.Compare(a.Origin, b.Origin) })
	}
	return v
}

func (v *values) find(at codemap.Moment, old mir.Location) (mir.Location, bool) {
	times := v.times[at.Span]
	if at.InCallee && times.call != 0 {
		return v.During(times.call, old)
	}
	return v.Before(times.state, old)
}

func (v *values) Locate(at codemap.Moment, old mir.Location, size uint32) (mir.Location, bool) {
	offset, inFrame := old.Frame()
	if r, _ := old.Reg(); inFrame && v.fn.Frame == nil || !inFrame && v.fn.Reserved.Has(r) {
		return old, true
	}
	if word, ok := old.Float(); ok && size == 8 {
		return v.together(at, old, mir.InFloat(word+1))
	}
	if inFrame {
		wanted := mir.Extent{Start: offset, End: offset + int32(size)}
		i := sort.Search(len(v.promoted), func(i int) bool { return v.promoted[i].End > offset })
		switch low, high := old, mir.InFrame(offset+4); {
		case i == len(v.promoted) || !v.promoted[i].Overlaps(wanted):
			return v.inSlot(wanted)
		case size == 8 && v.promoted[i] == mir.Extent{Start: offset, End: offset + 4}:
			if v.bigEndian {
				low, high = high, low
			}
			return v.together(at, low, high)
		case v.promoted[i] != wanted:
			return 0, false
		}
	}
	loc, ok := v.find(at, old)
	if word, spilled := loc.Frame(); spilled && v.bigEndian && size < 4 {
		loc = mir.InFrame(word + 4 - int32(size))
	}
	return loc, ok
}

// together finds two words that are the halves of one floating-point register.
func (v *values) together(at codemap.Moment, low, high mir.Location) (mir.Location, bool) {
	first, _ := v.find(at, low)
	second, _ := v.find(at, high)
	word, ok := first.Float()
	// GDB takes an FPU whose halves may share a register to have them apart, and shows nonsense.
	return first, ok && !v.job.machine.ABI().Floats.HalvesShare && word%2 == 0 && second == mir.InFloat(word+1)
}

// inSlot finds bytes of the input's frame that are still in memory.
func (v *values) inSlot(wanted mir.Extent) (mir.Location, bool) {
	i := sort.Search(len(v.slots), func(i int) bool { return v.slots[i].Origin > wanted.Start }) - 1
	if i < 0 || wanted.End > v.slots[i].Origin+v.slots[i].Size {
		return 0, false
	}
	return mir.InFrame(v.slots[i].Offset + wanted.Start - v.slots[i].Origin), true
}

func (v *values) FrameBase(at codemap.Moment, reg mir.Reg) (int32, bool) {
	in := v.states[at.Span]
	if at.InCallee {
		in = cmp.Or(v.job.realCall(v.spans[at.Span].For), v.spans[at.Span].For)
	}
	if in == nil || v.addresses == nil {
		return 0, false
	}
	return v.addresses.At(in.Origin, reg)
}

func (v *values) BaseInBody(reg mir.Reg) (int32, bool) {
	if v.addresses == nil {
		return 0, false
	}
	return v.addresses.InBody(reg)
}
