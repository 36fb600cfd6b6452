package encode

import (
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// emit writes the placed items.
func (a *assembler) emit() (*Code, error) {
	code := &Code{Bytes: make([]byte, a.end-a.Start), Spans: make([]Span, 0, len(a.items)-len(a.labels))}
	anchors := map[*mir.Anchor]uint32{}
	refs := 0
	for _, it := range a.items {
		switch {
		case it.constant != nil:
			refs += len(it.constant.Refs)
		case !it.relocated:
		case it.inst.Find(mir.KindAnchor) != nil:
			anchor := it.inst.Find(mir.KindAnchor).Anchor()
			anchors[anchor] = it.offset + anchor.Bias
		case it.inst.Find(mir.KindRef) != nil:
			refs++
		}
	}
	code.Fixups = slices.Grow(code.Fixups, refs)
	for _, it := range a.items {
		dst := code.Bytes[it.offset-a.Start:][:it.size]
		code.Align = max(code.Align, it.align)
		switch {
		case it.label != nil && it.label.Named:
			if code.Labels == nil {
				code.Labels = map[uint32]uint32{}
			}
			code.Labels[it.label.Origin] = it.offset
		case it.inst != nil:
			if a.lend(it) && a.encodeHere(it) != len(dst) {
				return nil, fmt.Errorf("%s at %#x changed its size", it.inst.Op.Name, it.inst.Origin)
			}
			if copy(dst, it.bytes[:]); it.relocated || it.placeful {
				a.instructionFixups(code, it)
			}
		case it.table != nil:
			a.emitTable(code, it, dst)
		case it.constant != nil:
			copy(dst, it.constant.Data)
			code.Pool = append(code.Pool, Pooled{it.constant, it.offset})
			code.Align = max(code.Align, min(it.constant.Align, 4))
			for _, ref := range it.constant.Refs {
				fixup := Fixup{PlacedRef: mir.PlacedRef{Offset: it.offset + ref.Offset, Ref: ref.Ref}}
				if ref.Anchor != nil {
					pc, ok := anchors[ref.Anchor]
					if !ok {
						return nil, fmt.Errorf("the constant at %#x has lost its anchor", it.constant.Origin)
					}
					fixup.Skew = int32(fixup.Offset - pc)
				}
				code.Fixups = append(code.Fixups, fixup)
			}
		}
		a.addSpan(code, it)
	}
	return code, nil
}

// addSpan covers an item and the padding before it.
func (a *assembler) addSpan(code *Code, it *item) {
	end, last := a.Start, len(code.Spans)-1
	if last >= 0 {
		end = code.Spans[last].Offset + code.Spans[last].Size
	}
	if end < it.offset {
		a.Fill(code.Bytes[end-a.Start : it.offset-a.Start])
	}
	dataEnd := it.offset + it.size
	if it.inst != nil {
		dataEnd = it.offset
	}
	if last >= 0 && code.Spans[last].Inst == nil {
		code.Spans[last].Size += dataEnd - end
	} else if dataEnd > end {
		code.Spans = append(code.Spans, Span{Offset: end, Size: dataEnd - end})
	}
	if it.inst != nil {
		code.Spans = append(code.Spans, Span{it.offset, it.size, it.inst, it.serves})
	}
}

func (a *assembler) instructionFixups(code *Code, it *item) {
	for i := range it.inst.Args {
		if kind := it.inst.Args[i].Kind; kind != mir.KindRef && kind != mir.KindBlock {
			continue
		}
		var ref mir.Ref
		switch arg := &it.inst.Args[i]; {
		case arg.Kind == mir.KindRef:
			if ref = *arg.Ref(); !arg.Implicit {
				ref.Type = a.Relocation(it.inst, arg.Ref(), it.site)
			}
		case arg.Kind == mir.KindBlock && a.Relocation(it.inst, nil, it.site) != 0:
			ref = mir.Ref{Type: a.Relocation(it.inst, nil, it.site), Addend: int32(a.labels[arg.Block().ID].offset)}
		default:
			continue
		}
		code.Fixups = append(code.Fixups, Fixup{PlacedRef: mir.PlacedRef{Offset: it.offset, Ref: ref}, Own: it.inst.Args[i].Kind == mir.KindBlock})
	}
}

func (a *assembler) emitTable(code *Code, it *item, dst []byte) {
	layout, order := a.TableLayout(it.table.Format), a.ByteOrder()
	for i, to := range it.table.Targets {
		at, entry := uint32(i)*layout.EntrySize, a.tableEntry(it, to, &layout)
		switch {
		case layout.Relocation != 0:
			ref := mir.Ref{Type: layout.Relocation, Addend: entry + int32(it.offset)}
			code.Fixups = append(code.Fixups, Fixup{PlacedRef: mir.PlacedRef{Offset: it.offset + at, Ref: ref}, Own: true})
		case layout.EntrySize == 1:
			dst[at] = byte(entry)
		case layout.EntrySize == 2:
			order.PutUint16(dst[at:], uint16(entry))
		default:
			order.PutUint32(dst[at:], uint32(entry))
		}
	}
}
