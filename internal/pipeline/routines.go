package pipeline

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/encode"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/relink"
	"github.com/zrelink/zrelink/internal/share"
)

// routinePrefix starts the name of all shared code.
const routinePrefix = "__zrelink_"

// routine is shared code on its way into the file of its model.
type routine struct {
	relink.Routine
	model *job
	fn    *mir.Func
	// uses is the routines that it jumps to.
	uses []*routine
	// bytes is what it takes, or 0 if it could not be encoded.
	bytes int
}

// adopt names and encodes a class's routines, and gives the functions their new code.
func (p *pool) adopt(routines []*share.Routine) {
	bySymbol := map[*object.Symbol]*routine{}
	for _, made := range routines {
		j := p.jobs[made.Model]
		r := &routine{Routine: relink.Routine{Symbol: made.Symbol, Model: j.unit}, model: j, fn: made.Func.Func}
		p.routines[made], bySymbol[made.Symbol], j.hosted = r, r, append(j.hosted, r)
		r.Symbol.Name = fmt.Sprintf("%s%s_%d", routinePrefix, made.Purpose(), len(p.routines))
		if s := j.unit.Section; made.Section == nil {
			r.Alone = &object.Section{Name: ".text." + r.Symbol.Name, Type: s.Type, Flags: s.Flags & ordinaryFlags}
		}
		r.Encode = func(start uint32, farCalls bool) (*encode.Code, error) {
			return encode.Encode(j.machine, r.fn, encode.Options{Start: start, FarCalls: farCalls})
		}
	}
	// link also makes a routine's name known beyond its file, where it has to be.
	link := func(fn *mir.Func, from *module) (uses []*routine) {
		for _, ref := range share.Refs(fn) {
			r := bySymbol[ref.Symbol]
			if r == nil {
				continue
			}
			if !slices.Contains(uses, r) {
				uses = append(uses, r)
			}
			if r.model.module != from {
				r.Symbol.Bind, r.Symbol.Other = elf.STB_GLOBAL, uint8(elf.STV_HIDDEN)
				ref.Symbol, ref.New = &object.Symbol{Name: r.Symbol.Name, Bind: elf.STB_GLOBAL}, true
			}
		}
		return uses
	}
	for _, made := range routines {
		r := p.routines[made]
		r.uses = link(r.fn, r.model.module)
	}
	uses := make([][]*routine, len(p.funcs))
	for i, f := range p.funcs {
		if p.jobs[f].twin == nil {
			uses[i] = link(f.Func, p.jobs[f].module)
		}
	}
	p.parallel(len(routines), func(i int) { p.routines[routines[i]].finish() })
	p.parallel(len(p.funcs), func(i int) {
		j, used := p.jobs[p.funcs[i]], map[*routine]bool{}
		markUsed(used, uses[i])
		for r := range used {
			if r.bytes == 0 {
				return
			}
		}
		if len(used) > 0 && j.useShared(p.funcs[i].Func, j.base.recipe) {
			j.routines = uses[i]
		}
	})
}

// ordinaryFlags is what a new section takes over from its model's: all but what ties that
// one to a group, an order or the garbage collector's roots. The last bit is execute-only.
const ordinaryFlags = elf.SHF_ALLOC | elf.SHF_EXECINSTR | elf.SHF_WRITE | elfext.ARMPureCode

func (r *routine) finish() {
	r.fn.Link()
	if r.model.machine.Finish(r.fn, mir.SlotsFilled) != nil {
		return
	}
	if code, err := r.Encode(0, false); err == nil {
		r.bytes = len(code.Bytes)
	}
}

func markUsed(used map[*routine]bool, routines []*routine) {
	for _, r := range routines {
		if !used[r] {
			used[r] = true
			markUsed(used, r.uses)
		}
	}
}

// findUsedRoutines notes, for each object, the routines in it that some function uses.
func (r *run) findUsedRoutines() {
	used := map[*routine]bool{}
	for _, u := range r.units {
		markUsed(used, r.jobs[u].routines)
	}
	for _, o := range r.modules {
		o.used = nil
		for _, u := range o.program.Units {
			for _, hosted := range r.jobs[u].hosted {
				if used[hosted] {
					o.used = append(o.used, hosted)
				}
			}
		}
	}
}

// Routines is the shared code that lies in this object.
func (o *module) Routines() []*relink.Routine {
	list := make([]*relink.Routine, len(o.used))
	for i, r := range o.used {
		list[i] = &r.Routine
	}
	return list
}

// describe says where the routine is and what its frame is.
func (r *routine) describe() *codemap.Routine {
	f := r.model.describeCode(r.fn, r.Code, r.Start)
	for i := range f.Spans {
		if span := &f.Spans[i]; span.Role != codemap.Data {
			span.Role, span.BecameTail = codemap.Body, false
		}
	}
	return &codemap.Routine{
		Symbol: r.Symbol, NewStart: f.NewStart, NewEnd: f.NewEnd, Model: r.Model.Section.Section, Spans: f.Spans, Frame: *f.Frame,
	}
}
