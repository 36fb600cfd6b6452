package verify_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/verify"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// assemble makes an object whose only function has some instructions, divided by semicolons.
func assemble(t *testing.T, target toolchain.Target, body string) *object.File {
	t.Helper()
	// Only the attribute says which processor it is for, so that the code may break that.
	prefix := ".syntax unified; .thumb; .cpu cortex-m4; .fpu fpv4-sp-d16; .thumb_func"
	suffix := map[string]string{"m0": ".ltorg; .cpu cortex-m0", "m4": ".ltorg"}[target.Name]
	if target.IsMIPS() {
		prefix = ".set noreorder; .set noat"
	}
	source := ".text; .balign 4; .globl f; .type f, %function; " + prefix + "; f: " + body + "; " + suffix + "\n"
	f, err := object.Parse(toolchain.ReadFile(t, target.Compile(t, toolchain.WriteFile(t, "f.s", source))))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// TestRules holds pairs of functions to the checker's rules. Most of those that must be
// refused would pass any test under an emulator.
func TestRules(t *testing.T) {
	m4, m0, mips := toolchain.M4, toolchain.M0, toolchain.MIPSEL
	const atomic = "1: ldrex r1, [r0]; adds r1, #1; %s strex r2, r1, [r0]; cmp r2, #0; bne 1b; movs r0, #0; bx lr"
	between := func(code string) string { return strings.Replace(atomic, "%s", code, 1) }
	local := func(code string) string {
		return "push {r4, lr}; sub sp, #8; str r0, [sp, #4];" + code + "add r0, sp, #4; bl strlen; add sp, #8; pop {r4, pc}; .balign 4; 9: .word g-."
	}
	localFrame := &verify.Frame{Areas: []verify.Area{{Extent: verify.Extent{Start: -16, End: -8}}}}
	// One path saves r4 where the other has a local.
	twoFrames := func(code string) string {
		return "cbz r1, 1f; push {r4, lr}; bl strlen; pop {r4, pc}; 1: push {lr}; sub sp, #4; str r0, [sp];" + code + "mov r0, sp; bl strlen; add sp, #4; pop {pc}"
	}
	// Clang uses $gp like any other register where code is not position-independent.
	const table = "li $28, 0; andi $4, 1; sll $4, 2; lui $2, %hi(3f); addu $2, $4; lw $2, %lo(3f)($2); jr $2; nop; " +
		"1: jr $31; li $2, 1; 2: jr $31; li $2, 2; .pushsection .rodata; 3: .word 1b, 2b; .popsection"
	for name, c := range map[string]struct {
		target     toolchain.Target
		old, next  string
		frame      *verify.Frame
		wantReason string
	}{
		"renamed loop": {m4, "movs r2, #0; 1: adds r2, r0; subs r1, #1; bne 1b; mov r0, r2; bx lr", "mov r3, r0; movs r0, #0; 1: add r0, r3; subs r1, #1; bne 1b; bx lr", nil, ""},
		"if-converted": {m4, "cmp r0, r1; bge 1f; mov r0, r1; 1: bx lr", "cmp r1, r0; it gt; movgt r0, r1; bx lr", nil, ""},
		"tail call":    {m4, "push {r4, lr}; bl g; pop {r4, pc}", "b g", nil, ""},
		"late in loop": {m4, "movs r2, #0; 1: adds r2, #1; str r2, [r0]; b 1b", "movs r2, #0; 1: adds r2, #1; uxth r2, r2; str r2, [r0]; b 1b", nil, "stored differs"},
		"dead loop":    {m4, "1: ldr r1, =5; subs r2, #3; bne 1b; bx lr", "bx lr", nil, "round a loop"},
		"new loop":     {m4, "bx lr", "1: subs r2, #3; bne 1b; bx lr", nil, "too long"},
		"gp is 0":      {mips, table, table, nil, ""},
		"dead load":    {m4, "ldr r1, [r0]; bx lr", "bx lr", nil, "old code loads"},
		"joined loads": {m4, "ldr r2, [r0]; ldr r3, [r0, #4]; adds r0, r2, r3; bx lr", "ldrd r2, r3, [r0]; adds r0, r2, r3; bx lr", nil, "joined or split"},
		"barrier":      {m4, "str r1, [r0]; dmb; bx lr", "dmb; str r1, [r0]; bx lr", nil, "special instruction"},
		"exclusive":    {m4, between(""), between("ldr r3, =0x12345678;"), nil, "load-exclusive"},
		"below sp":     {m4, "sub sp, #8; str r0, [sp]; ldr r0, [sp]; add sp, #8; bx lr", "str r0, [sp, #-8]; ldr r0, [sp, #-8]; bx lr", nil, "below sp"},
		"deeper":       {m4, "adds r0, #1; bx lr", "sub sp, #8; adds r0, #1; add sp, #8; bx lr", nil, "deeper"},
		"misaligned":   {m4, "push {r4, lr}; bl g; adds r0, #1; pop {r4, pc}", "push {lr}; bl g; adds r0, #1; pop {pc}", nil, "no longer aligned"},
		"caller's":     {m4, "bx lr", "str r0, [sp]; bx lr", nil, "caller's frame"},
		"saved":        {m4, "adds r0, #1; bx lr", "adds r4, r0, #1; mov r0, r4; bx lr", nil, "r4 on return"},
		"veneer": {m4, "push {r4, lr}; mov r4, r1; adds r0, #1; adds r0, r4; pop {r4, pc}",
			"push {r4, lr}; mov ip, r1; bl 1f; add r0, ip; pop {r4, pc}; .section .text.shared; .thumb_func; 1: adds r0, #1; bx lr", nil, "r0 on return"},
		"routine": {m4, "push {r4, lr}; mov r4, r1; adds r0, #1; adds r0, r4; pop {r4, pc}",
			"push {r4, lr}; bl 1f; add r0, r1; pop {r4, pc}; .section .text.shared; .thumb_func; 1: adds r0, #1; bx lr", nil, ""},
		"too new":                       {m0, "lsls r0, #20; lsrs r0, #24; bx lr", "ubfx r0, r0, #4, #8; bx lr", nil, "may lack"},
		"FPU":                           {m4, "bx lr", "vmov s0, r0; bx lr", nil, "floating-point unit"},
		"false hint":                    {m4, "push {r4, lr}; sub sp, #8; str r0, [sp, #4]; add r0, sp, #4; bl strlen; add sp, #8; pop {r4, pc}", "push {r4, lr}; sub sp, #8; add r0, sp, #4; bl strlen; add sp, #8; pop {r4, pc}", &verify.Frame{}, "r0 differs"},
		"distance spilled over a local": {m4, local(""), local("ldr r4, 9f; str r4, [sp, #4];"), localFrame, "saved where"},
		"distance spilled alike":        {m4, local("ldr r4, 9f; str r4, [sp];"), local("ldr r4, 9f; nop; str r4, [sp];"), localFrame, ""},
		"distance stored":               {m4, "ldr r1, 1f; str r1, [r0]; bx lr; .balign 4; 1: .word g-.", "ldr r1, 1f; str r1, [r0]; bx lr; .balign 4; 1: .word g-.+4", nil, "stored differs"},
		"save of another path":          {m4, twoFrames(""), twoFrames("str r4, [sp];"), nil, "saved where"},
		"two frames":                    {m4, twoFrames(""), twoFrames("nop;"), nil, ""},
		"push that makes room": {m4, "push {r2, r3, r4, lr}; str r0, [sp, #8]; add r0, sp, #8; bl strlen; add sp, #12; pop {pc}",
			"push {lr}; sub sp, #12; str r0, [sp, #8]; add r0, sp, #8; bl strlen; add sp, #12; pop {pc}",
			&verify.Frame{Areas: []verify.Area{{Extent: verify.Extent{Start: -16, End: -4}}}}, ""},
		"product sunk past a join": {m4, "cbz r2, 1f; ldr r1, [r0]; ldr r3, [r0, #4]; muls r1, r3; b 2f; 1: ldr r1, [r0, #8]; ldr r3, [r0, #12]; muls r1, r3; 2: ldr r2, [r0]; adds r0, r1, r2; bx lr",
			"cbz r2, 1f; ldr r1, [r0]; ldr r3, [r0, #4]; b 2f; 1: ldr r1, [r0, #8]; ldr r3, [r0, #12]; 2: ldr r2, [r0]; muls r1, r3; adds r0, r1, r2; bx lr", nil, ""},
		"unaligned word":     {mips, "lwl $2, 3($4); lwr $2, 0($4); jr $31; nop", "lwl $3, 3($4); lwr $3, 0($4); jr $31; move $2, $3", nil, ""},
		"parts of two words": {mips, "lwl $2, 4($4); lwr $2, 0($4); jr $31; nop", "lwl $3, 4($4); lwr $3, 0($4); jr $31; move $2, $3", nil, "$v0 on return"},
		"lo after mul":       {mips, "mult $4, $5; mflo $2; mul $3, $6, $6; jr $31; nop", "mult $4, $5; mul $3, $6, $6; jr $31; mflo $2", nil, "$v0 on return"},
		"delay slot":         {mips, "addiu $2, $4, 1; jr $31; nop", "jr $31; addiu $2, $4, 1", nil, ""},
		"slot reads":         {mips, "addiu $4, $4, 1; beqz $4, 1f; li $2, 0; li $2, 1; 1: jr $31; nop", "li $2, 0; beqz $4, 1f; addiu $4, $4, 1; li $2, 1; 1: jr $31; nop", nil, "$v0 on return"},
		"kernel's across a call": {mips, "addiu $sp, -24; sw $31, 20($sp); sw $16, 16($sp); jal g; move $16, $26; move $2, $16; lw $16, 16($sp); lw $31, 20($sp); jr $31; addiu $sp, 24",
			"addiu $sp, -24; sw $31, 20($sp); sw $16, 16($sp); jal g; nop; move $2, $26; lw $16, 16($sp); lw $31, 20($sp); jr $31; addiu $sp, 24", nil, "$v0 on return"},
		"a global given back": {m4, "push {r4, lr}; mov r4, r9; bl g; mov r9, r4; pop {r4, pc}", "push {r4, lr}; bl g; pop {r4, pc}", nil, "in a variable"},
		"kernel's":            {mips, "jr $31; move $2, $4", "move $26, $4; jr $31; move $2, $26", nil, "$k0 on return"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := [2]*object.File{assemble(t, c.target, c.old), assemble(t, c.target, c.next)}
			size := func(f *object.File) uint32 {
				return f.Sections[slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 })].Size()
			}
			all, result := cpu.Span(0, cpu.FirstTemp-1), cpu.Of(0)
			if c.target.IsMIPS() {
				result = cpu.Of(2)
			}
			// The function is no one else's to call, so its contract is all that it has to meet.
			for _, f := range files {
				for _, sym := range f.Symbols {
					if sym.Name == "f" {
						sym.Bind = elf.STB_LOCAL
					}
				}
			}
			hints := &verify.Hints{Functions: []verify.Function{{
				Name: "f", End: size(files[verify.Old]), NewEnd: size(files[verify.New]), Fate: verify.Rewritten, Frame: c.frame,
				Contract: &verify.Contract{Reads: all, Results: result, Clobbers: all, StackBytes: -1},
			}}}
			program, err := verify.NewProgram([]verify.Pair{{Files: files, Hints: hints}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			switch failure := program.Check(0, 0); {
			case failure == nil && c.wantReason != "":
				t.Errorf("proved, but want %q", c.wantReason)
			case failure != nil && (c.wantReason == "" || !strings.Contains(failure.Reason, c.wantReason)):
				t.Errorf("refused for %q, want %q", failure.Reason, c.wantReason)
			}
		})
	}
}

// TestCarriedRegister has a caller keep its counter in a scratch register across a call, as GCC
// does even where the loader could replace the callee.
func TestCarriedRegister(t *testing.T) {
	const callerBytes, all = 56, 64
	caller := func(count string) *object.File {
		return assemble(t, toolchain.MIPS, "addiu $29, -24; sw $31, 20($29); sw $28, 16($29); li $3, "+count+"; 1: lw $25, %call16(g)($28); .reloc ., R_MIPS_JALR, g; jalr $25; nop; addiu $3, -1; bnez $3, 1b; lw $28, 16($29);"+
			"lw $31, 20($29); li $2, 0; jr $31; addiu $29, 24; .globl g; .type g, %function; g: jr $31; nop")
	}
	everything := cpu.Span(0, cpu.FirstTemp-1)
	for count, proved := range map[string]bool{"20": true, "18": false} {
		hints := &verify.Hints{Preemptible: true, Functions: []verify.Function{
			{Name: "f", End: callerBytes, NewEnd: callerBytes, Fate: verify.Rewritten, Contract: &verify.Contract{Reads: everything, Clobbers: everything, StackBytes: -1}},
			{Name: "g", Start: callerBytes, End: all, NewStart: callerBytes, NewEnd: all, Contract: &verify.Contract{Reads: cpu.Of(3), Results: cpu.Of(3), Clobbers: everything}},
		}}
		program, err := verify.NewProgram([]verify.Pair{{Files: [2]*object.File{caller("20"), caller(count)}, Hints: hints}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if failure := program.Check(0, 0); (failure == nil) != proved {
			t.Errorf("counting from %s: %v", count, failure)
		}
	}
}

// TestCallersFrameIsNotPrivate drops a store to the stack above the declared arguments, as that
// of a handler to the registers which an exception has stacked.
func TestCallersFrameIsNotPrivate(t *testing.T) {
	const oldBytes, newBytes = 4, 2
	frame := &verify.Frame{Areas: []verify.Area{{Extent: verify.Extent{End: 1 << 30}, Private: []verify.Extent{{End: 4}}}}}
	for parameters, proved := range map[string]bool{"int a": false, "int a, int b, int c, int d, int e": true} {
		compile := func(body string) *object.File {
			source := toolchain.WriteFile(t, "f.c", `__attribute__((naked)) void f(`+parameters+`) { __asm__("`+body+`"); }`)
			f, err := object.Parse(toolchain.ReadFile(t, toolchain.M4.Compile(t, source, "-Os", "-g", "-fno-function-sections")))
			if err != nil {
				t.Fatal(err)
			}
			return f
		}
		all := cpu.Span(0, cpu.FirstTemp-1)
		hints := &verify.Hints{Functions: []verify.Function{{
			Name: "f", End: oldBytes, NewEnd: newBytes, Fate: verify.Rewritten, Frame: frame,
			Contract: &verify.Contract{Reads: all, Clobbers: all, StackBytes: -1},
		}}}
		files := [2]*object.File{compile("str r0, [sp]; bx lr"), compile("bx lr")}
		program, err := verify.NewProgram([]verify.Pair{{Files: files, Hints: hints}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if failure := program.Check(0, 0); (failure == nil) != proved {
			t.Errorf("f(%s): %v", parameters, failure)
		}
	}
}
