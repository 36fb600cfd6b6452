package e2e

import (
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// The functions are well aligned with no padding, until they shrink.
func TestOnlyAlignmentByChanceGoes(t *testing.T) {
	const body = "int %s(int a, int b) { return a + b + 1; }\n"
	source := fmt.Sprintf(body+body+"__attribute__((aligned(16))) "+body, "first", "chance", "asked")
	for flags, chanceMoves := range map[string]bool{"-g": true, "-g0": false, "-g -gdwarf-4 -gstrict-dwarf": false} {
		object := compileText(t, toolchain.MIPS, "aligned.c", source, strings.Fields(flags)...)
		starts := func(path string) map[string]uint64 {
			symbols, err := readELF(t, toolchain.ReadFile(t, path)).Symbols()
			if err != nil {
				t.Fatal(err)
			}
			found := map[string]uint64{}
			for _, s := range symbols {
				if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
					found[s.Name] = s.Value
				}
			}
			return found
		}
		before, after := starts(object), starts(rewrite(t, zrelink.Options{}, object)[0])
		if before["chance"]%8 != 0 || after["asked"]%16 != 0 || (after["chance"]%8 != 0) != chanceMoves {
			t.Errorf("%s: the functions went from %v to %v", flags, before, after)
		}
	}
}

// The nops of an .org look like padding that could go.
func TestAssemblyStaysWhereOrgPutIt(t *testing.T) {
	for _, c := range []struct {
		offsets, size string
	}{
		{"0, 32, 64", `.size at\n, . - at\n`},
		{"0, 48, 80", `.size at\n, . - at\n`},
		{"0, 48, 80", ""},
	} {
		object := compileText(t, toolchain.MIPSEL, "vectors.s", `.text
			.irp n, `+c.offsets+`
			.org \n; .type at\n, %function; at\n: li $2, \n; addu $2, $4; addu $2, $5; jr $31; `+c.size+`
			.endr`)
		rewritten := rewrite(t, zrelink.Options{Level: zrelink.O1}, object)[0]
		for offset := range strings.SplitSeq(c.offsets, ", ") {
			if got := fmt.Sprint(addressIn(t, rewritten, "at"+offset)); got != offset {
				t.Errorf("%+v: what was at %s is at %s", c, offset, got)
			}
		}
	}
}
