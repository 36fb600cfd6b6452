package pipeline

import (
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/valuemap"
)

// A long function can have many variables that are in scope all through it, each of which
// moves only a few times. Steady spares debug information from asking about every span.

// steadiness is what Steady works out when it is first needed.
type steadiness struct {
	// chunks has the times of each chunkSize spans.
	chunks []chunkTimes
	// baseChanges lists the spans at which FrameBase may have news of a register.
	baseChanges map[mir.Reg][]int
}

const chunkSize = 64

type chunkTimes struct{ states, calls valuemap.Period }

func (v *values) Steady(at codemap.Moment, old mir.Location, size uint32) int {
	end := v.stays(at, old, len(v.spans))
	offset, inFrame := old.Frame()
	switch word, inFloat := old.Float(); {
	case inFrame && size == 8:
		return v.stays(at, mir.InFrame(offset+4), end)
	case inFloat && size == 8:
		return v.stays(at, mir.InFloat(word+1), end)
	case inFrame || inFloat || v.fn.Frame == nil:
		return end
	}
	reg, _ := old.Reg()
	changes := v.changesOfBase(reg)
	if i, _ := slices.BinarySearch(changes, at.Span); i < len(changes) {
		return min(end, changes[i])
	}
	return end
}

// stays returns the first span from a moment on, up to a limit, at which a value has moved.
func (v *values) stays(at codemap.Moment, input mir.Location, limit int) int {
	if v.chunks == nil {
		v.findChunks()
	}
	output, _ := v.find(at, input)
	for i := at.Span; i < limit; i++ {
		if c := &v.chunks[i/chunkSize]; i%chunkSize == 0 && v.Stays(input, output, c.states, c.calls) {
			i += chunkSize - 1
			continue
		}
		before, _ := v.find(codemap.Moment{Span: i}, input)
		during, _ := v.find(codemap.Moment{Span: i, InCallee: true}, input)
		if v.spans[i].Inst != nil && (before != output || during != output) {
			return i
		}
	}
	return limit
}

func (v *values) findChunks() {
	widen := func(p *valuemap.Period, t valuemap.Time) {
		if *p == (valuemap.Period{}) {
			p.First = t
		}
		// A period that starts at 0, for code that is never reached, must not look empty.
		p.First, p.Last = min(p.First, t), max(p.Last, t, 1)
	}
	v.chunks = make([]chunkTimes, len(v.spans)/chunkSize+1)
	for i, times := range v.times {
		if v.spans[i].Inst != nil {
			widen(&v.chunks[i/chunkSize].states, times.state)
		}
		if times.call != 0 {
			widen(&v.chunks[i/chunkSize].calls, times.call)
		}
	}
}

func (v *values) changesOfBase(reg mir.Reg) []int {
	changes, known := v.baseChanges[reg]
	if known {
		return changes
	}
	var lastOffset int32
	var lastOK bool
	for i, span := range v.spans {
		for _, inCallee := range [...]bool{false, true} {
			if span.Inst == nil || inCallee && span.Inst.Flow == mir.Onward {
				continue
			}
			if offset, ok := v.FrameBase(codemap.Moment{Span: i, InCallee: inCallee}, reg); offset != lastOffset || ok != lastOK {
				changes, lastOffset, lastOK = append(changes, i), offset, ok
			}
		}
	}
	if v.baseChanges == nil {
		v.baseChanges = map[mir.Reg][]int{}
	}
	v.baseChanges[reg] = changes
	return changes
}
