package ssaopt_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/ssaopt"
)

// simplify checks cases that start with %0 and %1 and return %9.
func simplify(t *testing.T, cases []Case) {
	for i := range cases {
		c, start, end := &cases[i], arm, " | bx lr ; %9@r0 [return]"
		if c.On == MIPS {
			start, end = mips, " | jr $ra ; %9@$v0 [return]"
		}
		if c.Before = start + c.Before + end; c.After != Same {
			c.After = start + c.After + end
		}
	}
	Run(t, func(m ssaopt.Machine, fn *mir.Func) { ssaopt.Simplify(m, fn, true) }, cases)
}

func TestSimplifyExpressions(t *testing.T) {
	simplify(t, []Case{
		{"constants", ARM, "mov =%2, 6 | mov =%3, 7 | mul =%9, %2, %3", "mov =%9, 42"},
		{"constants", MIPS, "addiu =%2, $zero, 6 | sll =%9, %2, 2", "addiu =%9, $zero, 24"},
		{"immediate operand", ARM, "mov =%2, 3 | add =%9, %2, %0", "add =%9, %0, 3"},
		{"constant on the left", A32, "mov =%2, 3 | sub =%9, %2, %0", "rsb =%9, %0, 3"},
		{"sums merge", A32, "add =%2, %0, 12 | sub =%9, %2, 4", "add =%9, %0, 8"},
		{"shifts merge", ARM, "lsr =%2, %0, 3 | lsr =%9, %2, 4", "lsr =%9, %0, 7"},
		{"product by a power of two", ARM, "mov =%2, 8 | mul =%9, %0, %2", "lsl =%9, %0, 3"},
		{"shift into its user", A32 | M4, "lsl =%2, %1, 3 | add =%9, %0, %2", "add =%9, %0, %1 lsl 3"},
		{"shift with two users", A32, "lsl =%2, %1, 3 | str %2, %0, 0 | add =%9, %0, %2", Same},
		{"no shifted operands", Thumb1, "lsl =%2, %1, 3 | add =%9, %0, %2", Same},
		{"complement into its user", ARM, "mvn =%2, %1 | and =%9, %0, %2", "bic =%9, %0, %1"},
		{"flags are wanted", A32, "add =%2, %0, 0 [writes C] | adc =%9, %2, %1 [reads C]", Same},
		{"zero register", MIPS, "addiu =%2, $zero, 0 | sw %2, %0, 0 | lw =%9, %1, 0", "sw $zero, %0, 0 | lw =%9, %1, 0"},
	})
}

func TestSimplifyWithKnownBits(t *testing.T) {
	simplify(t, []Case{
		{"already zero-extended", A32 | M4 | M0, "ldrb =%2, %0, 0 | uxth =%9, %2", "ldrb =%9, %0, 0"},
		{"already sign-extended", MIPS, "lb =%2, %0, 0 | seh =%9, %2", "lb =%9, %0, 0"},
		{"a sum may carry", A32, "ldrb =%2, %0, 0 | add =%3, %2, 1 | uxtb =%9, %3", Same},
		{"but only one bit", A32, "ldrb =%2, %0, 0 | add =%3, %2, 1 | uxth =%9, %3", "ldrb =%2, %0, 0 | add =%9, %2, 1"},
		{"all bits known", MIPS, "sll =%2, %0, 4 | andi =%9, %2, 15", "addiu =%9, $zero, 0"},
		{"a narrow store ignores the rest", A32, "uxtb =%2, %1 | strb %2, %0, 0 | ldr =%9, %0, 0", "strb %1, %0, 0 | ldr =%9, %0, 0"},
		{"a wider one does not", A32, "uxtb =%2, %1 | strh %2, %0, 0 | ldr =%9, %0, 0", Same},
		{"through a phi", A32,
			"ldrb =%2, %0, 0 | next b1 | b1: | phi =%3, %2, %4 | lsr =%4, %3, 1 | b.ne b1 [jump] | next b2 | b2: | uxtb =%9, %4",
			"ldrb =%2, %0, 0 | next b1 | b1: | phi =%3, %2, %9 | lsr =%9, %3, 1 | b.ne b1 [jump] | next b2 | b2:"},
		{"a counter can be anything", A32,
			"mov =%2, 0 | next b1 | b1: | phi =%3, %2, %4 | add =%4, %3, 1 | b.ne b1 [jump] | next b2 | b2: | uxth =%9, %4", Same},
	})
}

func TestSimplifyDecidesBranches(t *testing.T) {
	const arms = " b2 [jump] | next b1 | b1: | udf 0 [halt] | b2: | ldr =%9, %0, 0"
	simplify(t, []Case{
		{"taken", A32, "mvn =%2, 0 | cmp %2, 1 [writes N Z C V] | b.lt" + arms, "next b1 | b1: | ldr =%9, %0, 0"},
		{"not taken, as unsigned", A32,
			"mvn =%2, 0 | cmp %2, 1 [writes N Z C V] | b.cc b1 [jump] | next b2 | b1: | udf 0 [halt] | b2: | ldr =%9, %0, 0",
			"next b1 | b1: | ldr =%9, %0, 0"},
		{"unknown", A32, "cmp %1, 1 [writes N Z C V] | b.lt" + arms, Same},
		{"taken", MIPS, "addiu =%2, $zero, 5 | bgtz %2, b2 [test] | next b1 | b1: | break 0 [halt] | b2: | lw =%9, %0, 0", "next b1 | b1: | lw =%9, %0, 0"},
	})
}

func TestSimplifyWithIdioms(t *testing.T) {
	const armTail, mipsTail = " | b.eq b1 [jump] | next b1 | b1: | ldr =%9, %0, 0", ", b1 [test] | next b1 | b1: | lw =%9, %0, 0"
	simplify(t, []Case{
		{"mla", A32 | M4, "mul =%2, %0, %1 | add =%9, %2, %1", "mla =%9, %0, %1, %1"},
		{"mls", A32 | M4, "mul =%2, %0, %1 | sub =%9, %1, %2", "mls =%9, %0, %1, %1"},
		{"a product minus a value", A32 | M4, "mul =%2, %0, %1 | sub =%9, %2, %1", Same},
		{"no mla", Thumb1, "mul =%2, %0, %1 | add =%9, %2, %1", Same},
		{"uxtab", A32, "uxtb =%2, %1 | add =%9, %0, %2", "uxtab =%9, %0, %1"},
		{"sbfx", A32, "lsl =%2, %0, 4 | asr =%9, %2, 20", "sbfx =%9, %0, 16, 12"},
		{"ubfx", A32, "lsr =%2, %0, 4 | and =%9, %2, 7", "ubfx =%9, %0, 4, 3"},
		{"ext", MIPS, "srl =%2, %0, 4 | andi =%9, %2, 7", "ext =%9, %0, 4, 3"},
		{"a field past the sign", MIPS, "sra =%2, %0, 28 | andi =%9, %2, 255", Same},
		{"extending load", A32 | M4, "ldrb =%2, %0, 0 | sxtb =%9, %2", "ldrsb =%9, %0, 0"},
		{"extending load", MIPS, "lh =%2, %0, 0 | andi =%9, %2, 65535", "lhu =%9, %0, 0"},
		{"a load keeps its width", MIPS, "lw =%2, %0, 0 | andi =%9, %2, 255", Same},
		{"cmn", A32, "mvn =%2, 4 | cmp %1, %2 [writes N Z C V]" + armTail, "cmn %1, 5 [writes N Z C V]" + armTail},
		{"branch on a difference", MIPS, "xor =%2, %0, %1 | beq %2, $zero" + mipsTail, "beq %0, %1" + mipsTail},
		{"branch on a sign", MIPS, "slti =%2, %1, 0 | beq %2, $zero" + mipsTail, "bgez %1" + mipsTail},
	})
}
