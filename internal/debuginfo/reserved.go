package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// Reserved is the registers that a compilation unit takes out of the calling convention.
type Reserved struct {
	// Named is those of -ffixed-REG, and Numbered those of global register variables, by DWARF's numbers.
	Named    []string
	Numbered []int64
	// Reassigned says that -fcall-saved-REG or -fcall-used-REG gave some register another part.
	Reassigned bool
}

// reservedIn returns nil for a unit that reserves nothing.
func (r *reader) reservedIn(u *dwarfobj.Unit) *Reserved {
	var found Reserved
	for word := range strings.FieldsSeq(u.Producer()) {
		if name, ok := strings.CutPrefix(word, "-ffixed-"); ok {
			found.Named = append(found.Named, name)
		}
		found.Reassigned = found.Reassigned || strings.HasPrefix(word, "-fcall-saved-") || strings.HasPrefix(word, "-fcall-used-")
	}
	for e := u.Root().Child(); e != nil; e = e.Next() {
		if e.Tag != dwarf.TagVariable {
			continue
		}
		location := e.Attr(dwarf.AttrLocation)
		if location == nil || location.IsLocationList() {
			continue
		}
		r.decoder.Reset()
		x, _ := r.decoder.Expr(u, location)
		for _, op := range x {
			if op.Code == dwarfobj.OpRegx {
				found.Numbered = append(found.Numbered, op.Args[0])
			}
		}
	}
	if found.Named == nil && found.Numbered == nil && !found.Reassigned {
		return nil
	}
	return &found
}
