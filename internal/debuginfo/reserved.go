package debuginfo

import (
	"debug/dwarf"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// Reserved is the registers that a compilation unit takes out of the calling convention.
type Reserved struct {
	// These come from -ffixed-REG and from global register variables. GCC and DWARF give
	// the general registers the same numbers.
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
			if number, err := strconv.ParseInt(name, 10, 64); err == nil {
				found.Numbered = append(found.Numbered, number)
			} else {
				found.Named = append(found.Named, name)
			}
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
