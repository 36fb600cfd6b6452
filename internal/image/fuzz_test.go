package image_test

import (
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// What sound images become is tested in package e2e, which boots them.
func FuzzRewrite(f *testing.F) {
	var images [][]byte
	for _, board := range []string{"m4", "mipsel"} {
		path := toolchain.DemoFirmware(f, "../../testdata/firmware", board)
		images = append(images, toolchain.ReadFile(f, path))
		// Without DWARF, more of the damage hits the tables.
		toolchain.Output(f, "llvm-objcopy-19", "--strip-debug", path)
		images = append(images, toolchain.ReadFile(f, path))
	}
	toolchain.FuzzDamage(f, images, 200, func(t *testing.T, _ int, damaged []byte, _ int) {
		output, _, err := zrelink.Optimize(damaged, zrelink.Options{Name: "app.elf", Level: zrelink.O1, NoVerify: true, Jobs: 1})
		if err != nil {
			if text := err.Error(); !strings.HasPrefix(text, "app.elf: ") || strings.Contains(text, "\n") || strings.Contains(text, "internal error") {
				t.Fatalf("%q", text)
			}
		}
		if len(output) > 64<<20 {
			t.Fatalf("%d bytes became %d", len(damaged), len(output))
		}
	})
}
