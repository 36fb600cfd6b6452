package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

const firmware = testdata + "/firmware/"

// board is a machine for the demo firmware, which has interrupts, a context
// switch and code in RAM.
type board struct {
	toolchain.Target
	sources, script, emulator string
}

func cortexMBoard(name, machine string) board {
	flags := strings.Fields("-mthumb --specs=nano.specs -nostartfiles -mcpu=cortex-" + name)
	return board{
		toolchain.Target{Name: name, Triple: "arm-none-eabi", Flags: flags},
		"crt.c demo.c cortexm.c", "cortexm.ld", "qemu-system-arm -M " + machine + " -kernel",
	}
}

func mipsBoard(name string) board {
	flags := strings.Fields("-march=mips32r2 -msoft-float -mno-abicalls -fno-pic -G8 -ffreestanding -nostdlib -static -no-pie -Wl,--build-id=none")
	return board{
		toolchain.Target{Name: name, Triple: name + "-linux-gnu", Flags: flags},
		"crt.c demo.c mips_start.S mips.c mips_libc.c", "mips.ld", "qemu-system-" + name + " -M mipssim -bios",
	}
}

var emulatorRemark = regexp.MustCompile(`(?m)^qemu-system.*\n`)

// link makes an image, and its raw flash file.
func (b board) link(t *testing.T, objects []string) (image, flash string) {
	image, flash = filepath.Join(t.TempDir(), "demo.elf"), filepath.Join(t.TempDir(), "demo.bin")
	toolchain.Output(t, slices.Concat([]string{b.Tool("gcc"), "-Wl,--gc-sections", "-T", firmware + b.script, "-o", image}, b.Flags, objects)...)
	toolchain.Output(t, "llvm-objcopy-19", "-O", "binary", image, flash)
	return image, flash
}

// boot links the objects and starts the raw flash file, as a device would.
func (b board) boot(t *testing.T, objects []string) {
	const success = 42
	_, flash := b.link(t, objects)
	quiet := strings.Fields("-display none -monitor none -serial null -nic none -semihosting")
	outcome := toolchain.Try(t, slices.Concat(strings.Fields(b.emulator), []string{flash}, quiet)...)
	printed := emulatorRemark.ReplaceAllString(outcome.Stdout+outcome.Stderr, "")
	if outcome.Status != success || printed != string(toolchain.ReadFile(t, firmware+"expected.txt")) {
		t.Errorf("exit status %d, output:\n%s", outcome.Status, printed)
	}
}

func TestFirmware(t *testing.T) {
	for _, b := range []board{cortexMBoard("m0", "microbit"), cortexMBoard("m4", "mps2-an386"), mipsBoard("mipsel"), mipsBoard("mips")} {
		for _, level := range inputLevels {
			t.Run(b.Name+"/"+level, func(t *testing.T) {
				t.Parallel()
				var objects []string
				for source := range strings.FieldsSeq(b.sources) {
					object := b.Compile(t, firmware+source, "-"+level, "-g", "-ffunction-sections", "-fdata-sections")
					checkPromises(t, object)
					objects = append(objects, object)
				}
				for _, mode := range modes {
					t.Run(mode.name, func(t *testing.T) { b.boot(t, rewrite(t, mode.options, objects...)) })
				}
			})
		}
	}
}
