package unwind_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

func TestRowsOutOfProportionHoldTheFunction(t *testing.T) {
	for registers, held := range map[int]bool{16: false, 150: true} {
		var saves strings.Builder
		for r := range registers {
			fmt.Fprintf(&saves, ".cfi_offset %d, -4\n", r)
		}
		rows := strings.Repeat("nop\n.cfi_offset 4, -8\nnop\n.cfi_offset 4, -12\n", 500)
		source := ".cfi_sections .debug_frame\nf: .cfi_startproc\n" + saves.String() + rows + "bx lr\n.cfi_endproc\n"
		f := toolchain.LoadObject(t, toolchain.A32.Compile(t, toolchain.WriteFile(t, "rows.s", source)))
		text := f.Sections[0]
		if why := unwind.Parse(f).Describe(text, 0, text.Size()).Obstacle; strings.Contains(why, "too many") != held {
			t.Errorf("with %d registers the obstacle is %q", registers, why)
		}
	}
}
