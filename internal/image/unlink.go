package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// synthetic is the image as one relocatable object.
type synthetic struct {
	file    *object.File
	view    *linkage.View
	pieceOf map[*object.Section]*piece
	// twin maps the input's symbols to the object's, and original maps them back.
	twin, original map[*object.Symbol]*object.Symbol
	// helpers is the symbols that only the object needs.
	helpers map[*object.Symbol]bool
	imports map[*object.Symbol]*object.Symbol
	labels  map[place]*object.Symbol
	// discarded stands for whatever the linker left out.
	discarded *object.Symbol
}

func isFunction(sym *object.Symbol) bool { return sym.Type == elf.STT_FUNC }

func (p *piece) extent() listing.Range { return listing.Range{Start: p.addr, End: p.end()} }

func (im *image) unlink() error {
	file := *im.linked
	file.Type, file.Sections, file.Symbols = elf.ET_REL, nil, nil
	im.synthetic = synthetic{
		file: &file, pieceOf: map[*object.Section]*piece{}, helpers: map[*object.Symbol]bool{}, labels: map[place]*object.Symbol{},
		twin: map[*object.Symbol]*object.Symbol{}, original: map[*object.Symbol]*object.Symbol{}, imports: map[*object.Symbol]*object.Symbol{},
		view: &linkage.View{
			Bound: map[*object.Symbol]*object.Symbol{}, Open: map[*object.Symbol]bool{}, Output: map[*object.Section]string{},
			Kept: map[*object.Section]bool{}, Assembly: map[*object.Section]bool{}, Fixed: map[*object.Section]string{}, Static: true,
		},
	}
	im.discarded = im.addSection(&object.Section{Name: ".zrelink.discarded", Type: elf.SHT_PROGBITS, Flags: elfext.Exclude})
	if !im.isARM() {
		im.addSection(&object.Section{Name: ".mdebug.abi32", Type: elf.SHT_PROGBITS}) // says "compiled"; a script may have dropped it
	}
	roots := im.findRoots()
	for _, s := range im.sections {
		im.addPieces(s)
	}
	im.addSymbols(roots)
	for _, s := range im.sections {
		if err := im.addRefs(s); err != nil {
			return err
		}
	}
	return im.splitIndex()
}

// addSection returns the section's symbol.
func (im *image) addSection(s *object.Section) *object.Symbol {
	sym := &object.Symbol{Type: elf.STT_SECTION, Section: s}
	im.file.Sections, im.file.Symbols = append(im.file.Sections, s), append(im.file.Symbols, sym)
	return sym
}

// mainCode is the section with the most compiled code.
func (im *image) mainCode() (main *section) {
	sizes := map[*section]uint32{}
	for p := range im.pieces() {
		if p.kind == compiled {
			if sizes[p.section] += p.size; sizes[p.section] > sizes[main] {
				main = p.section
			}
		}
	}
	return main
}

func (im *image) addPieces(s *section) {
	name, stretch := s.Name, 0
	if s.Flags&elf.SHF_EXECINSTR != 0 && s == im.mainCode() && !strings.HasPrefix(name, ".text") {
		name = ".text" // the optimiser takes code of any other name to be placed for a reason
	}
	for _, p := range s.pieces {
		p.obj = &object.Section{
			Name: name, Type: s.Type, Flags: s.Flags, Align: min(max(p.modulus, 1), lowestBit(p.addr), max(s.Align, wordSize)),
			EntSize: s.EntSize, Compressed: s.Compressed, ZeroSize: s.ZeroSize,
		}
		if s.Type != elf.SHT_NOBITS {
			p.obj.Data = bytes.Clone(s.bytes(p.addr, p.end()))
		}
		if s.allocated() {
			p.obj.Flags &^= elf.SHF_MERGE | elf.SHF_STRINGS
		}
		if !p.isCode() {
			p.obj.Flags &^= elf.SHF_EXECINSTR
		}
		im.pieceOf[p.obj], p.symbol = p, &object.Symbol{Type: elf.STT_SECTION, Section: p.obj}
		// Code between two symbols of the script may be copied or protected on its own.
		if p.kind == label || p.kind == data {
			stretch++
		}
		if p.kind == label || p.kind == linkerCode || im.isIndex(s.Section) {
			continue
		}
		p.symbol = im.addSection(p.obj)
		im.view.Output[p.obj], im.view.Kept[p.obj] = fmt.Sprintf("%s#%d", s.Name, stretch), p.root || p.kind == data && s.allocated() || p.kind == assembly && !p.separate
		if im.view.Assembly[p.obj] = p.kind == assembly; p.isCode() && p.rigid {
			im.view.Fixed[p.obj] = p.why
		}
	}
}

// addSymbols gives the object the symbols that lie in its sections. The others are
// undefined there, and known only to the final link.
func (im *image) addSymbols(roots map[*object.Symbol]bool) {
	for _, sym := range im.linked.Symbols {
		if sym.Type == elf.STT_SECTION {
			continue
		}
		twin := *sym
		s := im.of[sym.Section]
		a, anchored := im.anchors[sym]
		home := a.piece
		if !anchored {
			home = s.pieceAt(im.address(sym))
		}
		switch inside := home != nil && !a.load && home.section == s && sym != im.gp; {
		case inside && im.view.Output[home.obj] != "" && im.address(sym) <= home.end():
			twin.Section, twin.Value = home.obj, sym.Value-home.addr
			if home.isCode() {
				twin.Size = min(twin.Size, home.end()-im.address(sym))
			}
			if twin.Bind = elf.STB_LOCAL; isShared(sym) && !s.IsDebug() {
				twin.Bind = elf.STB_GLOBAL // as it was if hidden, and as it now is if weak
			}
			if twin.Bind != elf.STB_LOCAL {
				im.view.Bound[&twin] = &twin
			}
			im.view.Open[&twin] = roots[sym] || home.root && isFunction(sym)
			im.file.Symbols = append(im.file.Symbols, &twin)
			delete(im.anchors, sym)
		default:
			im.anchors[sym] = anchor{home, a.load}
			twin = object.Symbol{Name: sym.Name, Bind: elf.STB_GLOBAL}
			if im.referenced[sym] {
				im.file.Symbols = append(im.file.Symbols, &twin)
			}
		}
		im.twin[sym], im.original[&twin] = &twin, sym
	}
	for p := range im.pieces() {
		// A piece that was cut from the middle of a run has no mapping symbol of its own.
		if mark := p.section.markAt(p.addr); mark != nil && mark.Value != p.addr && p.isCode() {
			im.file.Symbols = append(im.file.Symbols, &object.Symbol{Name: mark.Name, Section: p.obj})
		}
	}
}

// targetOf returns the piece that a reference by way of a section is to.
func (im *image) targetOf(from *section, r *ref) *piece {
	to := im.of[r.symbol.Section]
	i := to.indexAt(r.to)
	if r.ends {
		i = to.indexAt(max(r.to, 1) - 1)
	}
	if !to.bounds(r.to) && r.to-to.Addr > 1<<31 {
		i = 0
	}
	for i > 0 && to.pieces[i].kind == label || i > 0 && to.pieces[i].kind == linkerCode {
		i--
	}
	// No Thumb code is named by an even address, so this is the end of what lies before.
	if p := to.pieces[i]; from.allocated() && !r.transfers() && !im.isTable(from) && i > 0 && p.addr == r.to && p.kind == compiled &&
		im.modeAt(to, r.to) == thumbMode && to.pieces[i-1].kind != label && to.pieces[i-1].rigid && to.pieces[i-1].end() == r.to {
		i--
	}
	for i+1 < len(to.pieces) && (to.pieces[i].kind == label || to.pieces[i].kind == linkerCode) {
		i++
	}
	return to.pieces[i]
}

// translate returns a reference in the object's terms.
func (im *image) translate(s *section, r *ref) mir.Ref {
	out := mir.Ref{Type: r.typ, Symbol: im.twin[r.symbol], Addend: int32(r.to - r.symbol.Value)}
	switch {
	case r.discarded:
		out.Symbol, out.Addend = im.discarded, int32(r.to)
	case r.formula == threadLocal || r.symbol.Section == nil && r.bySection():
		out.Addend = int32(r.to)
	case r.transfers() && out.Addend == 0 && im.view.Bound[out.Symbol] != nil && im.crossesLanguages(s, r):
		out.Symbol = im.importOf(out.Symbol)
	case r.bySection():
		p := im.targetOf(s, r)
		out.Symbol, out.Addend = p.symbol, int32(r.to-p.addr)
		short := r.formula == armLow || r.formula == armHigh || r.formula == fromTable
		// The optimiser moves the symbols in a table, but cannot follow a bare offset.
		if short && out.Addend != int32(int16(out.Addend)) || p.kind == table && !im.isTable(s) && p.section.bounds(r.to) {
			out.Symbol, out.Addend = im.labelIn(p, r.to), 0
		}
	}
	return out
}

// crossesLanguages reports whether a reference is between compiled code and what is known
// to be assembly. In any other call, the compiler or an earlier run of the optimiser may
// have known more than the ABI says.
func (im *image) crossesLanguages(s *section, r *ref) bool {
	isAssembly := func(in *section, sym *object.Symbol) bool {
		isCompiled, known := im.origin(in, sym)
		return known && !isCompiled
	}
	to := im.of[r.symbol.Section]
	return s.pieceAt(r.at).kind == compiled && isAssembly(to, r.symbol) ||
		to.pieceAt(im.address(r.symbol)).kind == compiled && isAssembly(s, &object.Symbol{Value: r.at})
}

// importOf returns an undefined symbol that is bound to a definition. A call through it
// is known to have been compiled with no sight of the callee, and so to follow the ABI.
func (im *image) importOf(def *object.Symbol) *object.Symbol {
	if im.imports[def] == nil {
		sym := &object.Symbol{Name: def.Name, Bind: elf.STB_GLOBAL}
		// It goes first, so that a table by name ends up with the definition.
		im.imports[def], im.view.Bound[sym], im.file.Symbols = sym, def, slices.Insert(im.file.Symbols, 0, sym)
	}
	return im.imports[def]
}

func (im *image) labelIn(p *piece, addr uint32) *object.Symbol {
	key := place{p.load(), addr}
	if im.labels[key] == nil {
		sym := &object.Symbol{Name: fmt.Sprintf(".Lzrelink%x", addr), Section: p.obj, Value: addr - p.addr}
		im.labels[key], im.helpers[sym], im.file.Symbols = sym, true, append(im.file.Symbols, sym)
	}
	return im.labels[key]
}

func (im *image) addRefs(s *section) error {
	for _, r := range s.refs {
		p := s.pieceAt(r.at)
		placed := mir.PlacedRef{Offset: r.at - p.addr, Ref: im.translate(s, r)}
		if !p.extent().Has(r.at) || p.kind == linkerCode {
			return refuse("%s is in no code or data", im.where(s, r))
		}
		if to := im.pieceOf[im.definition(cmp.Or(placed.Symbol, noSymbol)).Section]; r.transfers() && to != nil && !r.bySection() && to.section.pieceAt(r.to&^1) != to {
			return refuse("%s leads to %#x, not to %q", im.where(s, r), r.to, r.symbol.Name)
		}
		if r.via != nil && r.via.piece == nil {
			return refuse("%s leads to a veneer that is inside something else", im.where(s, r))
		}
		if r.via != nil {
			if p.routes == nil {
				p.routes = map[uint32]*veneer{}
			}
			p.routes[placed.Offset], r.via.target = r.via, &placed.Ref
		}
		if im.isARM() && r.formula == branch {
			// The object says where the branch leads, and the link how it gets there.
			exchange := !isFunction(r.symbol) && (r.via == nil && im.isExchange(p.obj.Data[placed.Offset:], r.typ) ||
				r.via != nil && r.via.oldTarget&1 != 0 != isThumbBranch(r.typ) && isCall(r.typ))
			im.setExchange(p.obj.Data[placed.Offset:], r.typ, exchange)
		}
		p.refs = append(p.refs, placed)
	}
	for _, p := range s.pieces {
		if err := im.target.WriteRefs(p.obj, p.refs); err != nil {
			return refuse("%v", err)
		}
	}
	return nil
}
