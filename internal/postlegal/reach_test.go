package postlegal_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// accessKinds gives, from the manuals, the offsets that each access takes from a frame
// pointer, and on Thumb-1 also from sp. Before ARMv6 no sum of low registers keeps the
// flags, so there only sp can be the base.
var accessKinds = []struct {
	on             CPUs
	fromSP         bool
	accesses       string
	min, max, step int32
}{
	{A32, false, "ldr =r0|str r0|ldrb =r0|strb r0", -4095, 4095, 1},
	{A32, false, "ldrh =r0|strh r0|ldrsb =r0|ldrsh =r0|ldrd =r0, =r1|strd r0, r1", -255, 255, 1},
	{A32 | M4, false, "vldr.32 =s0|vstr.64 d0", -1020, 1020, 4},
	{M4, false, "ldr =r0|str r0|ldrb =r0|strb r0|ldrh =r0|strh r0|ldrsb =r0|ldrsh =r0", -255, 4095, 1},
	{M4, false, "ldrd =r0, =r1|strd r0, r1", -1020, 1020, 4},
	{Thumb1, true, "ldr =r0|str r0", 0, 1020, 4},
	{M0, false, "ldr =r0|str r0", 0, 124, 4},
	{M0, false, "ldrh =r0|strh r0", 0, 62, 2},
	{M0, false, "ldrb =r0|strb r0", 0, 31, 1},
	{MIPS, false, "lw =$v0|sw $v0|lh =$v0|lbu =$v0|sb $v0|lwc1 =$f0|sdc1 $f0", -32768, 32767, 1},
}

// An access is left as it is just when its offset fits, and reaches the right address
// either way, without disturbing the flags or what it stores.
func TestEachAccessReachesItsAddress(t *testing.T) {
	for _, kind := range accessKinds {
		for access := range strings.SplitSeq(kind.accesses, "|") {
			kind.on.Each(t, access, func(t *testing.T, m target.Machine) {
				base := m.ABI().FramePointers.First()
				if kind.fromSP {
					base = m.ABI().SP
				}
				for _, offset := range []int32{kind.min, kind.max, kind.min - kind.step, kind.max + kind.step, 0, 0x8000, 0x1fffc, -0x12344} {
					fn := Func(t, m, fmt.Sprintf("%s%s, &slot0%+d, 0", atBase, access, offset))
					fn.Frame.Base = base
					length := checkAddresses(t, m, fn, offset)
					if fits := kind.min <= offset && offset <= kind.max; fits != (length == 1) {
						t.Errorf("offset %d:\n%s", offset, fn.Print(m))
					}
				}
			})
		}
	}
}

// checkAddresses legalizes one block with the flags live, runs it, and returns its length.
func checkAddresses(t *testing.T, m target.Machine, fn *mir.Func, offsets ...int32) int {
	t.Helper()
	b, exit := fn.Blocks[0], m.Return()
	exit.Reads = mir.Flags
	b.Insts = append(b.Insts, exit)
	if err := legalize(m, fn); err != nil {
		t.Fatalf("offsets %d: %v", offsets, err)
	}
	state := NewState(m)
	base := state.Regs[fn.Frame.Base]
	for _, in := range b.Insts {
		state.Step(t, m, in, mir.Flags)
	}
	if !slices.EqualFunc(state.Accessed, offsets, func(address, offset int32) bool { return address == base+offset }) {
		t.Errorf("does not reach offsets %d:\n%s", offsets, fn.Print(m))
	}
	return len(b.Insts) - 1
}

// Bases are made, shared, stepped and overwritten in every order.
func TestRandomAccessesReachTheirAddresses(t *testing.T) {
	(ARM | MIPS).Each(t, "words", func(t *testing.T, m target.Machine) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 200 {
			fn := Func(t, m, atBase)
			var offsets []int32
			near := int32(1) << random.IntN(18)
			for range 8 {
				offset := 4 * (near + random.Int32N(1<<random.IntN(14)))
				data, address := mir.Def(m.ABI().Args[random.IntN(3)]), mir.SlotAt(fn.Frame.Slots[0], offset)
				in := &mir.Inst{Op: mir.Copy, Args: []mir.Operand{data, address}}
				if random.IntN(4) > 0 {
					data.Def = random.IntN(2) == 0
					in, offsets = m.Access(data, address, 4), append(offsets, offset)
				}
				fn.Blocks[0].Insts = append(fn.Blocks[0].Insts, in)
			}
			checkAddresses(t, m, fn, offsets...)
		}
	})
}
