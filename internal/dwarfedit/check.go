package dwarfedit

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// checkReferences decodes all that Rewrite will, and follows every reference
// that it must renew. Rewrite comes too late to fail: the code has changed.
func (i *Info) checkReferences() error {
	for _, s := range i.file.Symbols {
		if s.Bind != elf.STB_LOCAL && roleOf(s.Section) == roleUnits && !isGroupSignature(s) {
			return fmt.Errorf("other objects may refer into %s through %s", s.Section.Name, s.Name)
		}
	}
	for _, u := range i.data.Units {
		if roleOf(u.Abbrevs.Section) != roleAbbrevs || u.Type == dwarfobj.UnitType && u.EntryAt(uint64(u.TypeOffset)) == nil {
			return fmt.Errorf("damaged unit at %v", u.Start)
		}
		for e := range u.Entries() {
			if err := i.checkEntry(e); err != nil {
				return err
			}
			if i.listItems > i.data.Allowance() {
				return fmt.Errorf("lists are used too often, up to the entry at %v", u.Start.Plus(e.Offset))
			}
		}
	}
	for _, table := range i.lineTables {
		if err := i.checkWords(table.header, true); err != nil {
			return err
		}
	}
	for _, s := range i.file.Sections {
		if role := roleOf(s); role == roleIndex || role == roleAddresses || role == roleOpaque {
			if err := i.checkWords(i.data.Open(dwarfobj.Place{Section: s}), role == roleAddresses); err != nil {
				return err
			}
		}
	}
	return nil
}

func isGroupSignature(s *object.Symbol) bool {
	return s.Section.Group != nil && s.Section.Group.Signature == s
}

func (i *Info) checkEntry(e *dwarfobj.Entry) error {
	ranges, err := e.Ranges()
	if err != nil {
		return err
	}
	i.listItems += len(ranges)
	i.decoder.Reset()
	attrs := e.Attrs()
	for n := range attrs {
		if err := i.checkAttr(e, &attrs[n]); err != nil {
			return err
		}
	}
	return nil
}

func (i *Info) checkAttr(e *dwarfobj.Entry, a *dwarfobj.Attr) error {
	switch u := e.Unit; {
	case isDropped(a.Name):
		return nil
	case a.Form.IsUnitRef():
		if u.Target(a) == nil {
			return danglingIn(e)
		}
	case a.Form == dwarfobj.FormRefAddr && !a.IsRelocated():
		return danglingIn(e)
	case a.Form.IsAddress():
		w, err := u.Address(a)
		if err != nil {
			return err
		}
		return i.checkWord(w)
	case a.IsRangeList() && a == e.Attr(dwarf.AttrRanges): // checkEntry has read it
	case a.IsRangeList():
		list, err := u.RangeList(a)
		i.listItems += len(list)
		return err
	case a.IsLocationList():
		list, err := i.decoder.LocationList(e, a)
		for n := 0; n < len(list) && err == nil; n++ {
			i.listItems += 1 + len(list[n].Expr)
			err = i.checkExpr(e, list[n].Expr)
		}
		return err
	case a.IsExpr():
		x, err := i.decoder.Expr(u, a)
		if err != nil {
			return err
		}
		return i.checkExpr(e, x)
	case a.Form.IsBlock() || a.Form == dwarfobj.FormData16:
		return i.checkWords(u.Block(a), true)
	case a.IsRelocated():
		return i.checkWord(u.Word(a))
	}
	return nil
}

func (i *Info) checkExpr(e *dwarfobj.Entry, x dwarfobj.Expr) (err error) {
	for _, op := range x {
		for n, kind := range op.Code.Operands() {
			switch kind {
			case dwarfobj.OperandType, dwarfobj.OperandUnitRef:
				isGenericType := kind == dwarfobj.OperandType && op.Args[n] == 0
				if !isGenericType && e.Unit.EntryAt(uint64(op.Args[n])) == nil {
					err = danglingIn(e)
				}
			case dwarfobj.OperandWord, dwarfobj.OperandEntry:
				err = i.checkWord(op.Payload.Word)
			case dwarfobj.OperandExpr:
				err = i.checkExpr(e, op.Payload.Inner)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkWords checks the relocated words in bytes that will be copied.
func (i *Info) checkWords(r dwarfobj.Reader, mayPointToCode bool) error {
	for r.Plain(); r.More(); r.Plain() {
		w := r.Word()
		if !mayPointToCode && isCode(i.data.Resolve(w).Section) {
			r.Failf("address of unknown meaning")
		}
		r.Fail(i.checkWord(w))
	}
	return r.Err()
}

// checkWord makes sure that what a word points to will have a new place.
func (i *Info) checkWord(w dwarfobj.Word) error {
	ok := true
	at := i.data.Resolve(w)
	switch roleOf(at.Section) {
	case roleUnits:
		u := i.data.UnitAt(at)
		ok = u != nil && (u.Start == at || i.data.EntryAt(at) != nil)
	case roleLines:
		ok = i.lineTable[at] != nil
	case roleAbbrevs, roleLists, roleAranges:
		ok = false
	}
	if !ok {
		return fmt.Errorf("reference of unknown meaning to %v", at)
	}
	return nil
}

func danglingIn(e *dwarfobj.Entry) error {
	return fmt.Errorf("dangling reference at %v", e.Unit.Start.Plus(e.Offset))
}
