package verify

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// The relocation of a lower half holds only 16 bits, which several places in a section of
// code may share. The rest of its addend is a guess. What it means is decided by the upper
// half that it is added to.

func (p *proof) isLowerHalfOfCode(ref *cpu.Ref) bool {
	sym := ref.Symbol
	return ref.Form == cpu.Low && sym != nil && sym.Type == elf.STT_SECTION && sym.Section != nil && p.sections[sym.Section].isCode
}

// matchHalves restates the lower half of an address in code as that of the upper half that
// it is added to.
func (p *proof) matchHalves(s *section, ref *cpu.Ref, upper, lower value) value {
	if !p.isLowerHalfOfCode(ref) {
		return lower
	}
	half, factor, _ := p.Find(p.force(upper), func(x term.Term) bool {
		function, of, ok := p.Parts(x, term.Apply)
		if f := p.meaning(of).function; ok && f != nil && function == p.Const(lowOf) {
			return f.at[s.side].section == p.sections[ref.Symbol.Section] && uint16(f.at[s.side].offset) == uint16(ref.Addend)
		}
		return false
	})
	if factor != ^uint32(0) {
		return lower
	}
	return p.given(half)
}

// lowBits is what the relocation of a lower half records.
type lowBits struct {
	symbol *object.Symbol
	low    uint16
}

func lowBitsOf(ref *cpu.Ref) lowBits { return lowBits{ref.Symbol, uint16(ref.Addend)} }

// keptUppers is for a function that has kept its bytes. It lists what the lower bits of its
// upper halves have become.
type keptUppers struct {
	became map[lowBits][]lowBits
	// contested says that a lower half fitted several, so that only a proof can tell which is meant.
	contested bool
}

func newKeptUppers(f *function) *keptUppers {
	k, to := &keptUppers{}, f.at[New]
	refs := f.at[Old].RefsIn(f.Start, f.End)
	for i := range refs {
		old := &refs[i]
		if old.Form != cpu.High && old.Form != cpu.PageSlot {
			continue
		}
		if k.became == nil {
			k.became = map[lowBits][]lowBits{}
		}
		key := lowBitsOf(old)
		if ref := to.RefAt(old.Offset - f.Start + to.offset); ref != nil && !slices.Contains(k.became[key], lowBitsOf(ref)) {
			k.became[key] = append(k.became[key], lowBitsOf(ref))
		}
	}
	return k
}

// follows reports whether a lower half has changed as an upper half has, if any fits it.
func (k *keptUppers) follows(old, ref *cpu.Ref) (same, fits bool) {
	choices := k.became[lowBitsOf(old)]
	k.contested = k.contested || len(choices) > 1
	return slices.Contains(choices, lowBitsOf(ref)), len(choices) > 0
}
