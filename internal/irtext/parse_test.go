package irtext_test

import (
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const everyARMForm = `slot0: size 8, private
slot1: size 64, align 8, pinned-outgoing, origin -72, offset -72, scalar 0 4, scalar 8 12
slot2: size 16, incoming, origin 0
b0:
	entry ; =%0@r0, =%1@r1
	add =%2, %0, %1 lsl 2 [writes N Z]
	str.pre.ne %1, %0, -4, =%3
	ldr =%4, %0, -%1 lsl 2
	vldr.64.gt =d8, {0102030405060708}, 0
	ldr =%5, {0102030405060708}+4, 0
	ldr =%6, {"v"-4:2}, 0
	adr =%7, .+24
	add =%8, pc, %6 ; anchor
	copy =%9, &slot1-4
	copy slot0+4, r4
	bl "a|b, c; \"d\" [e]\u00e9"+0:28 ; %0@r0, =%10@r0 [call] [reads sp] [writes r0 r12 lr]
	pad b2
	next b1
b1:
	tbb pc, %0 ; table b2 b3 b2 [switch]
b2:
	phi =%11, %0, %1
	b.eq b2 [jump]
	next b3
b3:
	nop
	bx lr ; ""+0:40 [return]
`

const everyMIPSForm = `b0:
	lui =$v0, "v"+8:5
	c.eq.s 0, $f0, $f2
	mult $a0, $a1 [writes $hi $lo]
	bne $a0, $zero, b1 [test]
	next b2
b1:
	j "f"+0:4 [tailcall] [reads $a0 $sp]
b2:
	break 7 [halt]
`

func TestPrintUndoesParse(t *testing.T) {
	for cpu, text := range map[irtext.CPUs]string{irtext.M4: everyARMForm, irtext.MIPS: everyMIPSForm} {
		fn, err := irtext.Parse(cpu.Machine(), text)
		if err != nil {
			t.Fatal(err)
		}
		for _, fn := range []*mir.Func{fn, fn.Clone()} {
			if got := fn.Print(cpu.Machine()); got != text {
				t.Errorf("got:\n%swant:\n%s", got, text)
			}
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"frob r0":          "unknown operation",
		"add.xx =r0, r0":   "unknown word",
		"mov =r99, 0":      "unknown register",
		"mov =r0, 1x":      "no number",
		"next b1":          "no block",
		"b2:":              "in order",
		"slot1: size 4":    "in order",
		"copy =r0, &slot0": "no slot0",
		`bl "f"`:           "malformed reference",
		"bx lr [leave]":    "unknown word",
	} {
		if _, err := irtext.Parse(irtext.A32.Machine(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", text, err, want)
		}
	}
}
