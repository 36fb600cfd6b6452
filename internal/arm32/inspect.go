package arm32

import (
	"debug/elf"
	"strings"

	"github.com/zrelink/zrelink/internal/isa"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Inspect is Disassemble for code that is only read. Every ARM branch is relative, so
// the address of the section does not matter.
func (m *Machine) Inspect(text *listing.Text, _ uint32) *listing.Listing { return m.Disassemble(text) }

var relocationOperators = map[elf.R_ARM]string{
	elf.R_ARM_MOVW_ABS_NC: "#:lower16:", elf.R_ARM_THM_MOVW_ABS_NC: "#:lower16:",
	elf.R_ARM_MOVT_ABS: "#:upper16:", elf.R_ARM_THM_MOVT_ABS: "#:upper16:",
}

// Spell writes an instruction for people. Its Address or Ref is written as place.
func (*Machine) Spell(in *mir.Inst, place string) string {
	text := format(in)
	for _, arg := range in.Explicit() {
		if ref := arg.Ref(); ref != nil {
			place = relocationOperators[elf.R_ARM(ref.Type)] + place
		} else if arg.Kind != mir.KindAddress {
			continue
		}
		if before, after, ok := cutLast(text, isa.Place(&arg)); ok {
			return before + place + after
		}
	}
	return text
}

func cutLast(text, part string) (before, after string, found bool) {
	i := strings.LastIndex(text, part)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(part):], true
}
