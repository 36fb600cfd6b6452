package share

import (
	"debug/elf"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// draft is a routine, new or not, as sites are fitted to it.
type draft struct {
	*Routine
	isNew bool
	// body is the repeat's instructions with the routine's registers, and tokens theirs.
	body   []*mir.Inst
	tokens []int32
	// defs is the general registers that the routine's own instructions write.
	defs mir.RegSet
	// bytes is what a new routine takes.
	bytes int
}

// chooseModel picks the site whose registers most others have too. Of equals it takes
// the middle one, so that the routine is within reach of the most.
func (o *outliner) chooseModel(sites []site, length int32) site {
	if i := slices.IndexFunc(sites, o.isRoutine); i >= 0 {
		return sites[i]
	}
	// votes counts, for each operand in turn, the sites that have each register there.
	votes := o.votes[:0]
	defer func() { o.votes = votes }()
	each := func(s site, visit func(operand int, r mir.Reg)) {
		n := 0
		for i := s.start; i < s.start+length; i++ {
			args := o.places[i].inst.Explicit()
			for j := range args {
				if arg := &args[j]; isGeneral(arg) {
					if n == len(votes) {
						votes = append(votes, [mir.FirstState]int32{})
					}
					visit(n, arg.Reg)
					n++
				}
			}
		}
	}
	for _, s := range sites {
		each(s, func(operand int, r mir.Reg) { votes[operand][r]++ })
	}
	var best []site
	most := int32(-1)
	for _, s := range sites {
		score := int32(0)
		each(s, func(operand int, r mir.Reg) { score += votes[operand][r] })
		if score > most {
			best, most = best[:0], score
		}
		if score == most {
			best = append(best, s)
		}
	}
	return best[len(best)/2]
}

// makeDraft returns the routine that a site is or would become, or nil.
func (o *outliner) makeDraft(model site, length int32, sites []site) *draft {
	from := o.places[model.start].run.fn
	d := &draft{Routine: from.routine, isNew: !o.isRoutine(model)}
	for i := model.start; i < model.start+length; i++ {
		in := o.places[i].inst
		if d.isNew {
			in = in.Clone()
			in.Args = slices.DeleteFunc(in.Args, func(arg mir.Operand) bool { return arg.Implicit && arg.Kind == mir.KindSpill })
			in.Disown()
		}
		if d.body, d.tokens = append(d.body, in), append(d.tokens, o.places[i].token); in.Flow == mir.Onward || in.Flow == mir.Return {
			d.defs |= in.Defs() & mir.GeneralRegs
		}
	}
	if !d.isNew {
		return d
	}
	d.Routine = &Routine{Symbol: &object.Symbol{Type: elf.STT_FUNC}, Model: from}
	if from.routine != nil {
		d.Model = from.routine.Model
	}
	d.Func = Func{Func: &mir.Func{Reserved: o.abi.Untouchable}, Section: d.Model.Section, Offset: d.Model.Offset, routine: d.Routine}
	if !o.ownsAnchors(from, d.body) || !o.complete(d) || !o.place(d, sites) || !o.describeFrame(d, o.places[model.start:][:length]) {
		return nil
	}
	d.MayWrite = d.writes
	d.bytes += o.TableCost(d.Model, d.Section == nil, d.Frame)
	return d
}

// complete gives a new routine its instructions and its size.
func (o *outliner) complete(d *draft) bool {
	insts := slices.Clone(d.body)
	switch last := insts[len(insts)-1]; last.Flow {
	case mir.Onward:
		insts = append(insts, o.Return())
		insts[len(insts)-1].Origin = last.Origin
	case mir.Call, mir.TailCall:
		ending, veneer := o.TailCall(last, last.Kills()&^last.Uses(), o.Static)
		if ending == nil {
			return false
		}
		for _, in := range ending {
			in.Origin, d.defs = last.Origin, d.defs|in.Defs()&mir.GeneralRegs
		}
		d.callee = last.Callee.Name
		insts, d.bytes = append(insts[:len(insts)-1], ending...), veneer
	}
	d.writes = d.defs &^ o.abi.Link.Set()
	d.Blocks = []*mir.Block{{Insts: insts, Origin: insts[0].Origin}}
	predicated, pooled := 0, false
	for _, in := range insts {
		if d.bytes += o.Size(in, 0); in.Cond != mir.Always {
			predicated++
		}
		if arg := in.Find(mir.KindConst); arg != nil {
			d.bytes, pooled = d.bytes+len(arg.Const().Data), true
		}
	}
	if pooled { // on average, Thumb pads a pool and then the routine that has it
		d.bytes += o.GuardSize(1)
	}
	d.bytes += o.GuardSize(predicated) + o.EmptySlots(insts)
	return true
}

// place decides whether a new routine follows its model or has a section of its own.
func (o *outliner) place(d *draft, sites []site) bool {
	stays := false
	for _, ref := range Refs(d.Func.Func) {
		to := o.bySymbol[ref.Symbol]
		if !ref.Resolved {
			// Outside a link, what lies among functions is only for those of its section.
			stays = stays || to != nil && to.Section != nil && !o.Linked
			continue
		}
		target := &Func{Section: d.Section, Offset: uint32(ref.Addend)}
		if stays = true; to != nil {
			target = &to.Func
		}
		if !o.inReach(&d.Func, target) {
			return false
		}
	}
	if o.Enter(&mir.Ref{}, false, 0, o.Static) == nil {
		return true
	}
	for _, s := range sites {
		if f := o.places[s.start].run.fn; !o.inReach(f, &d.Func) && (o.Linked || !stays || f.Section == d.Section) {
			if d.writes |= o.abi.Veneer; f.Section != d.Section && !o.Linked {
				d.Section = nil
			}
		}
	}
	return true
}

// Refs lists the references of a function's instructions and of their constants.
func Refs(fn *mir.Func) (refs []*mir.Ref) {
	for _, in := range fn.Insts() {
		for i := range in.Args {
			if ref := in.Args[i].Ref(); ref != nil {
				refs = append(refs, ref)
			} else if c := in.Args[i].Const(); c != nil {
				for j := range c.Refs {
					refs = append(refs, &c.Refs[j].Ref)
				}
			}
		}
	}
	return refs
}
