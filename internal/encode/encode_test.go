package encode_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/encode"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

const exit = "bx lr [return]"

// gap is so many instructions that listing leaves out.
func gap(count int) string { return strings.Repeat("mov =r8, r9 | ", count) }

func assemble(t *testing.T, m target.Machine, text string) (*encode.Code, error) {
	t.Helper()
	fn := Func(t, m, text)
	for _, in := range fn.Insts() {
		if arg := in.Find(mir.KindTable); arg != nil {
			for arg.Table().Format = 1; m.TableLayout(arg.Table().Format) != (mir.TableLayout{EntrySize: 1, Shift: 1}); {
				arg.Table().Format++
			}
		}
	}
	if err := m.Finish(fn, mir.SlotsFilled); err != nil {
		t.Fatal(err)
	}
	return encode.Encode(m, fn, encode.Options{})
}

// listing spells code as objdump does: in halfwords for Thumb, and else in words.
func listing(m target.Machine, code *encode.Code) string {
	var words []string
	for _, span := range code.Spans {
		if span.Inst != nil && span.Inst.Print(m) == "mov =r8, r9" {
			if len(words) == 0 || words[len(words)-1] != "..." {
				words = append(words, "...")
			}
			continue
		}
		for data := code.Bytes[span.Offset:][:span.Size]; len(data) > 0; {
			if m.Size(m.Nop(), 0) == 2 {
				words, data = append(words, fmt.Sprintf("%04x", binary.LittleEndian.Uint16(data))), data[2:]
			} else {
				words, data = append(words, fmt.Sprintf("%08x", binary.LittleEndian.Uint32(data))), data[4:]
			}
		}
	}
	return strings.Join(words, " ")
}

func run(t *testing.T, cases []Case) {
	for _, c := range cases {
		c.On.Each(t, c.Name, func(t *testing.T, m target.Machine) {
			code, err := assemble(t, m, c.Before)
			if err != nil {
				t.Fatal(err)
			}
			if got := listing(m, code); got != c.After {
				t.Errorf("got  %s\nwant %s", got, c.After)
			}
		})
	}
}

func TestShortestForms(t *testing.T) {
	run(t, []Case{
		{"flags are dead", M4 | Thumb1, "add =r0, r1, 1 | " + exit, "1c48 4770"},
		{"flags are live", M4, "add =r0, r1, 1 | " + exit + " [reads Z]", "f101 0001 4770"},
		{"a slot follows its branch", MIPS, "addiu =$v0, $a0, 1 | jr $ra [return]", "03e00008 24820001"},
		{"a branch counts from its slot", MIPS, "addiu =$v0, $v0, 1 | bne $a0, $a1, b0 [test] | next b1 | b1: | jr $ra [return]", "1485ffff 24420001 03e00008 00000000"},
	})
}

func TestITBlocks(t *testing.T) {
	run(t, []Case{
		{"it", M4, "mov.eq =r0, 1", "bf08 2001"},
		{"ite", M4, "mov.gt =r0, 1 | mov.le =r0, 0", "bfcc 2001 2000"},
		{"itet", M4, "mov.ne =r0, 1 | mov.eq =r0, 0 | mov.ne =r1, 2", "bf16 2001 2000 2102"},
		{"four at most", M4, strings.Repeat("mov.eq =r0, 1 | ", 5), "bf01 2001 2001 2001 2001 bf08 2001"},
		{"another condition", M4, "mov.eq =r0, 1 | mov.cs =r0, 0", "bf08 2001 bf28 2000"},
		{"setting flags takes the wide form", M4, "add.eq =r0, r0, 1 [writes N Z C V] | " + exit + " [reads Z]", "bf08 f110 0001 4770"},
		{"a call comes last", M4, "blx.eq r1 [call] | mov.eq =r0, 1", "bf08 4788 bf08 2001"},
		{"a branch needs none", M4, "mov.eq =r0, 1 | b.eq b0 [jump]", "bf08 2001 d0fc"},
		{"nor does A32", A32, "mov.gt =r0, 1 | mov.le =r0, 0", "c3a00001 d3a00000"},
	})
}

// over has a branch past so many instructions.
func over(branch string, count int) string {
	return branch + " | next b1 | b1: | " + gap(count) + "next b2 | b2: | " + exit
}

func TestRelaxation(t *testing.T) {
	const beq, cbz = "b.eq b2 [jump]", "cbz r0, b2 [test]"
	run(t, []Case{
		{"just reaches", M4 | Thumb1, over(beq, 128), "d07f ... 4770"},
		{"grows wide", M4, over(beq, 129), "f000 8081 ... 4770"},
		{"becomes two", Thumb1, over(beq, 129), "d100 e080 ... 4770"},
		{"just reaches back", M4 | Thumb1, gap(126) + "b.eq b0 [jump]", "... d080"},
		{"grows wide back", M4, gap(127) + "b.eq b0 [jump]", "... f43f af7f"},
		{"jumps by bl", Thumb1, gap(1023) + "next b0", "... f7ff fbff"},
		{"one growth forces another", M4,
			"b.eq b2 [jump] | next b1 | b1: | " + gap(127) + "b.ne b3 [jump] | next b2 | b2: | " + gap(129) + "next b3 | b3: | " + exit,
			"f000 8081 ... f040 8081 ... 4770"},
		{"cbz just reaches", M4, over(cbz, 64), "b3f8 ... 4770"},
		{"cbz becomes a compare", M4, over(cbz, 65), "2800 d040 ... 4770"},
		{"cbz keeps live flags", M4, over(cbz, 65) + " [reads Z]", "b900 e040 ... 4770"},
		{"cbnz cannot go back", M4, "nop | cbnz r0, b0 [test]", "bf00 2800 d1fc"},
	})
}

func TestUnreachableTarget(t *testing.T) {
	Thumb1.Each(t, "bl would overwrite lr", func(t *testing.T, m target.Machine) {
		_, err := assemble(t, m, over("b.eq b2 [jump]", 1100))
		if _, ok := errors.AsType[*encode.ReachError](err); !ok {
			t.Errorf("got error %v", err)
		}
	})
}

func TestJumpTables(t *testing.T) {
	table := func(count int) string {
		return "tbb pc, r0 ; table b1 b2 [switch] | b1: | " + gap(count) + "next b2 | b2: | " + exit
	}
	run(t, []Case{
		{"bytes", M4, table(254), "e8df f000 ff01 ... 4770"},
		{"halfwords", M4, table(255), "e8df f010 0002 0101 ... 4770"},
		{"an odd count is padded", M4, "tbb pc, r0 ; table b1 b1 b1 [switch] | b1: | " + exit, "e8df f000 0202 0002 4770"},
		{"a case behind gets a jump", M4, "tbb pc, r0 ; table b0 b1 [switch] | b1: | " + exit, "e8df f000 0201 e7fb 4770"},
	})
}

func TestPools(t *testing.T) {
	const load = "ldr =r0, {78563412}, 0 | "
	run(t, []Case{
		{"at the end", M4 | Thumb1, load + exit, "4800 4770 5678 1234"},
		{"shared and aligned", M4, load + load + exit, "4801 4801 4770 bf00 5678 1234"},
		{"at the end", A32, load + exit, "e59f0000 e12fff1e 12345678"},
		{"a wide load is shorter than an island", M4, load + gap(601) + exit, "f8df 04b4 ... 4770 5678 1234"},
	})
}
