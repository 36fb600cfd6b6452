package dwarfedit

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"sort"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// oracle asks the same questions of the DWARF before and after a rewrite, one
// instruction at a time. All its sections are those of the object as read before.
type oracle struct {
	*testing.T
	before, after *Info
	twin          map[*object.Section]*object.Section // in after
	probes        map[*object.Section][]probe
	// shown counts the times that a variable could be found, before and after.
	shown [2]int
}

// probe is a new address and what it stands for in the input.
type probe struct {
	address, origin, state uint32
	span                   int
	inCallee               bool
	fn                     *codemap.Func
}

func (o *oracle) addProbes(s *object.Section, section *codemap.Section, delaySlots bool) {
	for _, fn := range section.Funcs {
		for old := fn.OldStart; fn.Spans == nil && old < fn.OldEnd; old += 2 {
			o.probes[s] = append(o.probes[s], probe{address: old - fn.OldStart + fn.NewStart, origin: old, state: old, fn: fn})
		}
		for i, span := range fn.Spans {
			if span.Role != codemap.Prologue {
				o.probes[s] = append(o.probes[s], probe{address: span.New, origin: span.Origin, state: span.State, span: i, fn: fn})
			}
			if last := span.Size - 1; span.Role == codemap.Call {
				if delaySlots {
					last += 4
				}
				o.probes[s] = append(o.probes[s], probe{span.New + last, span.Origin + last, span.Origin + last, i, true, fn})
			}
		}
	}
}

func (o *oracle) checkLines() {
	rowsOf := func(info *Info) func(*object.Section, uint32) (row, row) {
		type run struct {
			dwarfobj.Range
			groups []rowGroup
		}
		runs := map[*object.Section][]run{}
		for _, table := range info.lineTables {
			for _, s := range table.sequences {
				runs[s.Section] = append(runs[s.Section], run{s.Range, (&lineMapper{unread: s.rows}).groupsIn(s.Range)})
			}
		}
		return func(s *object.Section, address uint32) (last, shown row) {
			for _, r := range runs[s] {
				if r.Begin <= address && address < r.End {
					g := &r.groups[groupAt(r.groups, address, 0)]
					last, shown = g.last(), g.shown
					last.address, last.flags = 0, 0
				}
			}
			return last, shown
		}
	}
	before, after := rowsOf(o.before), rowsOf(o.after)
	for s, probes := range o.probes {
		for _, p := range probes {
			want, wantShown := before(s, p.origin)
			got, gotShown := after(o.twin[s], p.address)
			if got != want || p.inCallee && gotShown.sourceLine != wantShown.sourceLine {
				o.Fatalf("%s+%#x has rows %v and %v; its origin %#x had %v and %v", s.Name, p.address, got, gotShown, p.origin, want, wantShown)
			}
		}
	}
}

func covers(ranges []dwarfobj.Range, s *object.Section, offset uint32) bool {
	return slices.ContainsFunc(ranges, func(r dwarfobj.Range) bool { return r.Section == s && r.Begin <= offset && offset < r.End })
}

func (o *oracle) checkEntries() {
	for i, u := range o.before.data.Units {
		o.checkEntry(u.Root(), o.after.data.Units[i].Root(), nil, nil, [2]dwarfobj.FrameBase{})
	}
}

// checkEntry compares two entries that lie in the scope of some probes.
func (o *oracle) checkEntry(before, after *dwarfobj.Entry, s *object.Section, probes []probe, bases [2]dwarfobj.FrameBase) {
	name := fmt.Sprintf("%v at %#x", before.Tag, before.Offset)
	if after == nil || after.Tag != before.Tag || after.Text(dwarf.AttrName) != before.Text(dwarf.AttrName) ||
		dwarfobj.SizeOf(after.Type()) != dwarfobj.SizeOf(before.Type()) {
		o.Fatalf("%s became %+v", name, after)
	}
	if old, _ := before.Ranges(); len(old) > 0 && before.Parent() != nil {
		if before.Tag == dwarf.TagSubprogram {
			s, bases = old[0].Section, [2]dwarfobj.FrameBase{new(dwarfobj.Decoder).FrameBase(before), new(dwarfobj.Decoder).FrameBase(after)}
			probes = o.probes[s]
		}
		now, _ := after.Ranges()
		var inside []probe
		for _, p := range probes {
			if want := covers(old, s, p.origin); want != covers(now, o.twin[s], p.address) {
				o.Fatalf("%s covered %v and covers %v, but %#x came from %#x", name, old, now, p.address, p.origin)
			} else if want {
				inside = append(inside, p)
			}
		}
		probes = inside
	}
	if before.Attr(dwarf.AttrLocation) != nil && len(probes) > 0 {
		o.checkLocations(before, after, s, probes, bases)
	}
	child := after.Child()
	for old := before.Child(); old != nil; old = old.Next() {
		if !old.IsCallSite() {
			for child != nil && child.IsCallSite() {
				child = child.Next()
			}
			o.checkEntry(old, child, s, probes, bases)
			child = child.Next()
		} else if p, ok := o.callProbe(old, s); ok {
			o.checkCallSite(old, after, s, p, bases)
		}
	}
}

func returnPC(site *dwarfobj.Entry) uint32 {
	at, ok := site.Place(dwarf.AttrCallReturnPC)
	if !ok {
		at, _ = site.Place(dwarf.AttrLowpc)
	}
	return at.Offset
}

func (o *oracle) callProbe(site *dwarfobj.Entry, s *object.Section) (probe, bool) {
	i := slices.IndexFunc(o.probes[s], func(p probe) bool { return p.inCallee && p.state+1 == returnPC(site) })
	if i < 0 {
		return probe{}, false
	}
	return o.probes[s][i], true
}

func (o *oracle) checkCallSite(before, newParent *dwarfobj.Entry, s *object.Section, p probe, bases [2]dwarfobj.FrameBase) {
	after := newParent.Child()
	for after != nil && (!after.IsCallSite() || returnPC(after) != p.address+1) {
		after = after.Next()
	}
	if after == nil {
		o.Fatalf("no call site returns to %s+%#x", s.Name, p.address+1)
	}
	arguments := func(site *dwarfobj.Entry, r reading) (values []string) {
		for e := site.Child(); e != nil; e = e.Next() {
			for _, name := range []dwarf.Attr{dwarf.AttrCallValue, dwarfobj.AttrGNUCallSiteValue} {
				if a := e.Attr(name); a != nil {
					x, _ := new(dwarfobj.Decoder).Expr(e.Unit, a)
					values = append(values, r.value(x))
				}
			}
		}
		return values
	}
	want := arguments(before, reading{probe: p, base: bases[0]})
	for _, got := range arguments(after, reading{probe: p, base: bases[1], isOutput: true}) {
		if !slices.Contains(want, got) {
			o.Fatalf("the call that returns to %s+%#x passes %q, not one of %q", s.Name, p.address+1, got, want)
		}
	}
}

func locationsOf(e *dwarfobj.Entry, s *object.Section) (at func(uint32) dwarfobj.Expr) {
	var list []dwarfobj.Location
	if a := e.Attr(dwarf.AttrLocation); a != nil && a.IsExpr() {
		x, _ := new(dwarfobj.Decoder).Expr(e.Unit, a)
		return func(uint32) dwarfobj.Expr { return x }
	} else if a != nil {
		list, _ = new(dwarfobj.Decoder).LocationList(e, a)
	}
	list = slices.DeleteFunc(list, func(l dwarfobj.Location) bool { return l.Section != s || l.Begin == l.End })
	sort.Slice(list, func(i, j int) bool { return list[i].Begin < list[j].Begin })
	return func(offset uint32) dwarfobj.Expr {
		if i := sort.Search(len(list), func(i int) bool { return list[i].End > offset }); i < len(list) && list[i].Begin <= offset {
			return list[i].Expr
		}
		return nil
	}
}

func (o *oracle) checkLocations(before, after *dwarfobj.Entry, s *object.Section, probes []probe, bases [2]dwarfobj.FrameBase) {
	oldAt, newAt := locationsOf(before, s), locationsOf(after, o.twin[s])
	size := min(dwarfobj.SizeOf(before.Type()), 40)
	for _, p := range probes {
		old, now := oldAt(p.state), newAt(p.address)
		want := reading{probe: p, base: bases[0], bigEndian: o.before.file.Order.String() == "BigEndian"}
		got := want
		got.base, got.isOutput = bases[1], true
		wantBytes, gotBytes := want.variable(old, size), got.variable(now, size)
		for i, source := range gotBytes {
			if source != wantBytes[i] && (source != "" || p.fn.Values == nil) {
				o.Fatalf("byte %d of the variable at %#x is %q at %s+%#x, and was %q at %#x\n%v\n%v",
					i, before.Offset, source, s.Name, p.address, wantBytes[i], p.state, now, old)
			}
		}
		o.shown[0] += min(len(old), 1)
		o.shown[1] += min(len(now), 1)
	}
}

// reading restates expressions in terms of the input's registers and frame, so
// that those which mean the same read the same.
type reading struct {
	probe
	base                dwarfobj.FrameBase
	isOutput, bigEndian bool
}

// variable names the source of each of a variable's first bytes, or gives "".
func (r reading) variable(x dwarfobj.Expr, size uint32) []string {
	var sources []string
	for len(x) > 0 && len(sources) < int(size) {
		piece, end, rest := x.CutPiece()
		n := int32(size)
		if x = rest; end != nil {
			n = min(int32(end.Args[0]), n)
		}
		for i := range n {
			sources = append(sources, r.byteOf(piece, i, n))
		}
	}
	return append(sources, make([]string, size)...)[:size]
}

func (r reading) byteOf(piece dwarfobj.Expr, i, size int32) string {
	if len(piece) == 0 {
		return ""
	}
	if piece[len(piece)-1].Code == dwarfobj.OpGNUUninit {
		return r.byteOf(piece[:len(piece)-1], i, size)
	}
	var holder mir.Location
	if offset, rest, ok := r.frameAddress(piece); ok && len(rest) == 0 {
		holder = mir.InFrame(offset)
		if _, isSpill := r.old(holder).Reg(); isSpill && r.bigEndian && size < 4 && offset&3 != 4-size {
			return "the high bytes of a register"
		}
	} else if piece.Is(dwarfobj.OpRegx) {
		holder = mir.InReg(mir.Reg(piece[0].Args[0]) + mir.Reg(i/4))
		i %= 4
	} else if piece[len(piece)-1].Code == dwarfobj.OpStackValue {
		return fmt.Sprint(r.value(piece[:len(piece)-1]), " byte ", i)
	} else {
		return fmt.Sprint("memory at ", r.value(piece), " byte ", i)
	}
	if offset, ok := r.old(holder).Frame(); ok {
		return fmt.Sprint("frame byte ", offset+i)
	}
	reg, _ := r.old(holder).Reg()
	r.isOutput = false // reg is the input's
	return fmt.Sprint(r.value(dwarfobj.Expr{dwarfobj.NewOp(dwarfobj.OpBregx, int64(reg))}), " byte ", i)
}

// value spells out a computation.
func (r reading) value(x dwarfobj.Expr) (text string) {
	for len(x) > 0 {
		op := x[0]
		offset, rest, inFrame := r.frameAddress(x)
		holder, isHeld := mir.InReg(mir.Reg(op.Args[0])), false
		switch {
		case inFrame && len(rest) > 0 && rest[0].Code == dwarfobj.OpDeref:
			holder, isHeld, x = mir.InFrame(offset), true, rest[1:]
			op.Args[1] = 0
		case inFrame:
			text, x = text+fmt.Sprint(" address ", r.old(mir.InFrame(offset))), rest
		case op.Code == dwarfobj.OpBregx || op.Code == dwarfobj.OpRegx:
			isHeld, x = true, x[1:]
		case readsMachine(x[:1]) || op.Code == dwarfobj.OpDerefSize || op.Code == dwarfobj.OpDerefType || op.Code == dwarfobj.OpGNUDerefType:
			return "" // beyond this oracle, and left to the tests of single expressions
		default:
			text, x = text+fmt.Sprint(" op ", op.Code), x[1:]
			if kind := op.Code.Operands()[0]; kind == dwarfobj.OperandULEB || kind == dwarfobj.OperandSLEB {
				text += fmt.Sprint(op.Args)
			}
		}
		if isHeld {
			var added int64
			added, x = constantsAdded(x)
			text += fmt.Sprint(" contents ", r.old(holder), "+", op.Args[1]+added)
		}
	}
	return text
}

func constantsAdded(x dwarfobj.Expr) (sum int64, rest dwarfobj.Expr) {
	for {
		switch {
		case len(x) > 0 && x[0].Code == dwarfobj.OpPlusUconst:
			sum, x = sum+x[0].Args[0], x[1:]
		case len(x) > 1 && x[:2].Is(dwarfobj.OpConsts, dwarfobj.OpPlus):
			sum, x = sum+x[0].Args[0], x[2:]
		default:
			return sum, x
		}
	}
}

func (r reading) old(l mir.Location) mir.Location {
	if values, ok := r.fn.Values.(fakeValues); ok && r.isOutput {
		return values.origin(r.span, l)
	}
	return l
}

func (r reading) frameAddress(x dwarfobj.Expr) (offset int32, rest dwarfobj.Expr, ok bool) {
	added, rest := constantsAdded(x[1:])
	op := x[0]
	if op.Code == dwarfobj.OpFbreg && r.base.Kind == dwarfobj.FrameBaseReg {
		op = dwarfobj.NewOp(dwarfobj.OpBregx, r.base.Reg, r.base.Offset+op.Args[0])
		offset, ok = -64, true
	} else if op.Code == dwarfobj.OpBregx && r.fn.Values != nil && !r.isOutput {
		offset, ok = r.fn.Values.FrameBase(codemap.Moment{Span: r.span}, mir.Reg(op.Args[0]))
	}
	if op.Code == dwarfobj.OpFbreg || op.Code == dwarfobj.OpCallFrameCFA {
		return int32(op.Args[0] + added), rest, true
	}
	return offset + int32(op.Args[1]+added), rest, ok
}
