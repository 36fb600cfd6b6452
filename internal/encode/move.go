package encode

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Moved returns what Encode would for a start that is further on by a distance, given
// that no constant is borrowed from a known place. It is nil if more than offsets may differ.
// The result shares its Bytes.
func (c *Code) Moved(distance uint32) *Code {
	if distance%max(c.Align, 1) != 0 || distance%4 != 0 && slices.ContainsFunc(c.Spans, Span.readsAlignedPC) {
		return nil
	}
	moved := *c
	moved.Spans, moved.Fixups, moved.Pool = slices.Clone(c.Spans), slices.Clone(c.Fixups), slices.Clone(c.Pool)
	for i := range moved.Spans {
		moved.Spans[i].Offset += distance
	}
	for i := range moved.Fixups {
		f := &moved.Fixups[i]
		if f.Offset += distance; f.Own {
			f.Addend += int32(distance)
		}
	}
	for i := range moved.Pool {
		moved.Pool[i].Offset += distance
	}
	moved.Labels = nil
	if len(c.Labels) > 0 {
		moved.Labels = make(map[uint32]uint32, len(c.Labels))
	}
	for origin, offset := range c.Labels {
		moved.Labels[origin] = offset + distance
	}
	return &moved
}

// readsAlignedPC reports whether the span's bytes may depend on where in a word it starts.
// Of all that names a place, only branches are sure not to.
func (s Span) readsAlignedPC() bool {
	if s.Inst == nil {
		return true
	}
	for i := range s.Inst.Args {
		if kind := s.Inst.Args[i].Kind; kind == mir.KindConst || kind == mir.KindTable || kind == mir.KindBlock && s.Inst.Flow != mir.Jump {
			return true
		}
	}
	return false
}
