package dwarfobj

import (
	"debug/dwarf"

	"github.com/zrelink/zrelink/internal/object"
)

// Form is how an attribute's value is encoded.
type Form uint16

// The forms of DWARF 5, less those that refer to a supplementary file.
const (
	FormAddr          Form = 0x01
	FormBlock2        Form = 0x03
	FormBlock4        Form = 0x04
	FormData2         Form = 0x05
	FormData4         Form = 0x06
	FormData8         Form = 0x07
	FormString        Form = 0x08
	FormBlock         Form = 0x09
	FormBlock1        Form = 0x0a
	FormData1         Form = 0x0b
	FormFlag          Form = 0x0c
	FormSdata         Form = 0x0d
	FormStrp          Form = 0x0e
	FormUdata         Form = 0x0f
	FormRefAddr       Form = 0x10
	FormRef1          Form = 0x11
	FormRef2          Form = 0x12
	FormRef4          Form = 0x13
	FormRef8          Form = 0x14
	FormRefUdata      Form = 0x15
	FormIndirect      Form = 0x16
	FormSecOffset     Form = 0x17
	FormExprloc       Form = 0x18
	FormFlagPresent   Form = 0x19
	FormStrx          Form = 0x1a
	FormAddrx         Form = 0x1b
	FormData16        Form = 0x1e
	FormLineStrp      Form = 0x1f
	FormRefSig8       Form = 0x20
	FormImplicitConst Form = 0x21
	FormLoclistx      Form = 0x22
	FormRnglistx      Form = 0x23
	FormStrx1         Form = 0x25
	FormStrx2         Form = 0x26
	FormStrx3         Form = 0x27
	FormStrx4         Form = 0x28
	FormAddrx1        Form = 0x29
	FormAddrx2        Form = 0x2a
	FormAddrx3        Form = 0x2b
	FormAddrx4        Form = 0x2c
)

// The vendor tags and attributes that debug/dwarf has no names for.
const (
	TagGNUFormalParameterPack dwarf.Tag = 0x4108
	TagGNUCallSite            dwarf.Tag = 0x4109
	TagGNUCallSiteParameter   dwarf.Tag = 0x410a

	AttrMIPSLinkageName            dwarf.Attr = 0x2007
	AttrGNUVector                  dwarf.Attr = 0x2107
	AttrGNUCallSiteValue           dwarf.Attr = 0x2111
	AttrGNUCallSiteDataValue       dwarf.Attr = 0x2112
	AttrGNUCallSiteTarget          dwarf.Attr = 0x2113
	AttrGNUCallSiteTargetClobbered dwarf.Attr = 0x2114
	AttrGNUTailCall                dwarf.Attr = 0x2115
	AttrGNUAllTailCallSites        dwarf.Attr = 0x2116
	AttrGNUAllCallSites            dwarf.Attr = 0x2117
	AttrGNUDwoName                 dwarf.Attr = 0x2130
	AttrGNULocviews                dwarf.Attr = 0x2137
	AttrGNUEntryView               dwarf.Attr = 0x2138
)

// Size is how many bytes a form takes, or 0 if that varies or is none.
func (f Form) Size() int {
	switch f {
	case FormData1, FormFlag, FormRef1, FormStrx1, FormAddrx1:
		return 1
	case FormData2, FormRef2, FormStrx2, FormAddrx2:
		return 2
	case FormStrx3, FormAddrx3:
		return 3
	case FormAddr, FormData4, FormStrp, FormRefAddr, FormRef4, FormSecOffset, FormLineStrp, FormStrx4, FormAddrx4:
		return 4
	case FormData8, FormRef8, FormRefSig8:
		return 8
	}
	return 0
}

// IsULEB reports whether the form is one unsigned LEB128 number.
func (f Form) IsULEB() bool {
	return f == FormUdata || f == FormRefUdata || f == FormStrx || f == FormAddrx || f == FormLoclistx || f == FormRnglistx
}

// IsBlock reports whether the form is a length and that many bytes.
func (f Form) IsBlock() bool {
	return f == FormExprloc || f == FormBlock1 || f == FormBlock2 || f == FormBlock4 || f == FormBlock
}

// IsAddress reports whether the form is an address or the index of one.
func (f Form) IsAddress() bool {
	return f == FormAddr || f == FormAddrx || FormAddrx1 <= f && f <= FormAddrx4
}

// IsUnitRef reports whether the form is the offset of an entry in its unit.
func (f Form) IsUnitRef() bool { return FormRef1 <= f && f <= FormRefUdata }

// IsConstant reports whether the form is an integer.
func (f Form) IsConstant() bool {
	switch f {
	case FormData1, FormData2, FormData4, FormData8, FormSdata, FormUdata, FormImplicitConst:
		return true
	}
	return false
}

// Value reads a value of the given form.
func (r *Reader) Value(form Form) Attr {
	if form == FormIndirect {
		form = Form(min(r.ULEB(), 0xffff))
	}
	a := Attr{Form: form, pos: r.pos, reloc: uint32(r.nextReloc)}
	switch size := form.Size(); {
	case size == 4:
		w := r.Word()
		a.Value, a.link = uint64(w.Value), linkOf(form, w.Reloc)
	case size > 0:
		a.Value = r.Fixed(size)
	case form == FormFlagPresent:
		a.Value = 1
	case form.IsULEB():
		a.Value = r.ULEB()
	case form == FormSdata:
		a.Value = uint64(r.SLEB())
	case form == FormString:
		a.Value = uint64(len(r.CString()))
	case form.IsBlock() || form == FormData16:
		a.Value = r.blockLength(form)
		a.pos = r.pos
		r.skip(a.Value)
	default:
		r.Failf("unknown DWARF form %#x", uint16(form))
	}
	return a
}

// linkOf tells a list from a constant in every version of DWARF.
func linkOf(form Form, reloc *object.Reloc) link {
	if reloc == nil {
		return notLinked
	}
	if s := reloc.Symbol.Section; s != nil && (form == FormSecOffset || form == FormData4) {
		switch s.Name {
		case ".debug_loc", ".debug_loclists":
			return toLocations
		case ".debug_ranges", ".debug_rnglists":
			return toRanges
		}
	}
	return toOther
}

func (r *Reader) blockLength(form Form) uint64 {
	switch form {
	case FormBlock1:
		return r.Fixed(1)
	case FormBlock2:
		return r.Fixed(2)
	case FormBlock4:
		return r.Fixed(4)
	case FormData16:
		return 16
	}
	return r.ULEB()
}
