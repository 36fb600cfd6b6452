package explain

import "github.com/zrelink/zrelink/internal/hold"

// Advice that several reasons share.
const (
	adviceSplit  = "Move the part that does so into a small function of its own, marked noinline, so that the rest can be rewritten."
	adviceReport = "Please report it with the object. The function is safe as it is."
)

// advise says what a reason means, and what the user can do about it.
func advise(reason hold.Reason) (meaning, advice string) {
	words, ok := reasons[reason]
	if !ok && reason != "" {
		return "", "docs/guarantees.md describes this reason."
	}
	return words[0], words[1]
}

var reasons = map[hold.Reason][2]string{
	hold.NotSelected: {"The flags leave it out.", "Change --only, --skip or --max-funcs."},
	hold.Instruction: {"It has an instruction that zrelink does not know, or bytes that are none.",
		"For MIPS16, microMIPS or vector code, nothing short of compiling without them. If it is inline assembly, move that into a function of its own."},
	hold.Relocation: {"It has a relocation that zrelink cannot move.",
		"Compile without -fPIC if the code is linked statically, and with -mtls-dialect=gnu if it uses TLS descriptors."},
	hold.DataInCode: {"It holds data that no load is seen to read, so the data cannot be moved.",
		"Put the data in .rodata, or load it with ldr and a label."},
	hold.Unreachable: {"It has code that no known branch leads to. An unknown one might.",
		"In assembly, remove the dead code, or give it a symbol of type %function."},
	hold.IndirectJump: {"It jumps to a computed address, and not all the targets are recorded.",
		"Compile it with -fno-jump-tables, and store labels' addresses in place of their differences."},
	hold.ReadsPC:  {"It uses its own address as a value, so its layout is part of what it computes.", adviceSplit},
	hold.NoSymbol: {"No function symbol starts this code.", "In assembly, add .type NAME, %function and .size NAME, .-NAME."},
	hold.FixedDistance: {"It, or held code in its section, relies on a distance that no relocation records.",
		"Compile with -ffunction-sections, or give each routine of an assembly file its own section."},
	hold.DelayLoop:    {"It has a loop that only takes time, and faster code would shorten the delay.", adviceSplit},
	hold.UnwindTables: {"Its unwind tables say more than zrelink can write anew.", "If nothing throws through it, compile it with -fno-exceptions -fno-unwind-tables."},
	hold.DebugInfo: {"Its debug information cannot be brought up to date.",
		"Pass --strip-debug, or compile with plain -g, without -gsplit-dwarf."},
	hold.CannotEncode: {"No new version of it could be encoded, as when a branch would not reach.",
		"Compile with -ffunction-sections, so that the linker resolves its calls."},
	hold.NotProved:     {"No smaller version of it was shown to do the same.", adviceReport},
	hold.InternalError: {"zrelink has a fault.", adviceReport},

	hold.Assembly: {"No compiler made the object, so any register may be an argument or a result.",
		"Nothing, unless the routine can be written in C."},
	hold.SideEntry: {"Something branches to, or takes the address of, a place inside it.",
		"Make each entry a function of its own."},
	hold.NoConvention: {"It, or a function that it calls, uses registers or stacks in a way that the ABI does not describe.",
		"Keep interrupt entries and stack switches small, and do their work in ordinary functions."},
	hold.ReturnsTwice:    {"It calls a function that returns twice, and the second return needs its registers and frame as they were.", adviceSplit},
	hold.AsyncExceptions: {"Any of its instructions may throw.", "Compile without -fnon-call-exceptions."},
	hold.DynamicFrame: {"Its frame's size or alignment is decided when it runs.",
		"Use an array of fixed size in place of alloca or a variable-length array."},
	hold.UnusualFrame: {"It saves registers or moves sp in a way that compilers do not.", adviceSplit},
	hold.FramePointer: {"The flags ask for its frame pointer.", "Leave out --keep-frame-pointer, unless something walks the frames."},
	hold.DeeperStack:  {"Each smaller frame layout would have used more stack.", "Nothing is needed."},
	hold.NoRegisters:  {"No new allocation fitted in the registers.", "Name fewer registers with --fixed-reg, if you name any."},
}
