package encode

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func alignUp(offset, align uint32) uint32 {
	if align == 0 {
		return offset
	}
	return (offset + align - 1) &^ (align - 1)
}

// place gives every item its offset.
func (a *assembler) place() {
	offset := a.Start
	for _, it := range a.items {
		if it.table != nil {
			layout := a.TableLayout(it.table.Format)
			it.align, it.size = layout.Align, alignUp(layout.EntrySize*uint32(len(it.table.Targets)), 2)
		}
		it.offset = alignUp(offset, it.align)
		offset = it.offset + it.size
	}
	a.end = offset
}

// relax grows whatever cannot reach its target until everything can.
func (a *assembler) relax() error {
	for {
		a.place()
		changed, replaced := false, map[*item][]*item(nil)
		var stuck *mir.Inst
		for _, it := range a.items {
			switch {
			case it.table != nil && !a.entriesFit(it):
				if changed = true; !a.WidenTable(it.owner.inst) || a.encodeHere(it.owner) != int(it.owner.size) {
					return &ReachError{it.owner.inst}
				}
			case it.placeful:
				it.site.MinSize = int(it.size)
				if size := uint32(a.encodeHere(it)); size != 0 {
					changed, it.size = changed || size != it.size, size
				} else if longer := a.lengthen(it); longer == nil {
					stuck = it.inst
				} else if changed = true; replaced == nil {
					replaced = map[*item][]*item{it: longer}
				} else {
					replaced[it] = longer
				}
			}
		}
		if !changed && stuck != nil {
			return &ReachError{stuck.Clone()} // the error outlives the function
		}
		if !changed {
			return nil
		}
		a.splice(replaced)
	}
}

// splice replaces items by runs of items.
func (a *assembler) splice(replaced map[*item][]*item) {
	if len(replaced) == 0 {
		return
	}
	items := make([]*item, 0, len(a.items)+3*len(replaced))
	for _, it := range a.items {
		if run, ok := replaced[it]; ok {
			items = append(items, run...)
		} else {
			items = append(items, it)
		}
	}
	a.items = items
}

// lengthen returns the items that replace a branch that cannot reach, or nil.
func (a *assembler) lengthen(it *item) []*item {
	if it.site.Guarded || it.skips || it.inst.Find(mir.KindBlock) == nil {
		return nil
	}
	past, after := a.newBlock(), it.site.Live|mir.GeneralRegs
	if it.ends != nil {
		after = it.site.Live | a.liveOut()[it.ends.ID]
	}
	var run []*item
	for _, in := range a.Relax(it.inst, after, past) {
		in.Origin = it.inst.Origin
		live := it.site.Live
		if !in.EndsBlock() {
			live |= in.Defs()
		}
		made := a.instItem(in, it.serves, live)
		made.ends, made.glued = it.ends, it.glued || run != nil
		made.skips = in.Find(mir.KindBlock) != nil && in.Find(mir.KindBlock).Block() == past
		a.firstSize(made)
		run = append(run, made)
	}
	if run == nil {
		return nil
	}
	run = append(run, a.labelItem(past))
	run[len(run)-1].barrier, run[len(run)-1].glued = it.barrier, true
	return run
}

// tableEntry is what a table holds for one of its targets.
func (a *assembler) tableEntry(table *item, to *mir.Block, layout *mir.TableLayout) int32 {
	return (int32(a.labels[to.ID].offset-table.offset) + layout.Bias) >> layout.Shift
}

func (a *assembler) entriesFit(it *item) bool {
	layout := a.TableLayout(it.table.Format)
	if layout.EntrySize == 4 {
		return true
	}
	low, high := int32(0), int32(1)<<(8*layout.EntrySize)
	if layout.Signed {
		low, high = -high/2, high/2
	}
	for _, to := range it.table.Targets {
		if entry := a.tableEntry(it, to, &layout); entry < low || entry >= high {
			return false
		}
	}
	return true
}
