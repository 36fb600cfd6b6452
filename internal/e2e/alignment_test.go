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
