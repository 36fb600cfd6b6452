package toolchain

import (
	_ "embed"
	"slices"
	"strings"
)

// CortexMReset is the C source of the vector table that a bare-metal program
// must be linked with.
//
//go:embed testdata/cortex_m_reset.c
var CortexMReset string

// GCCCommand is the command line that runs the target's GCC with args.
func (tg Target) GCCCommand(args ...string) []string {
	return slices.Concat([]string{tg.Tool("gcc")}, tg.Flags, args)
}

// ClangCommand is the start of a command line that runs Clang for the target.
func (tg Target) ClangCommand() []string { return append(tg.clang(), tg.Flags...) }

func (tg Target) clang() []string {
	clang := []string{"clang-19", "--target=" + tg.Triple}
	if tg.BareMetal() {
		clang = append(clang, "-isystem", "/usr/include/newlib", "-fshort-enums")
	}
	return clang
}

// LibraryCommand is the command line that prints the path of a library.
func (tg Target) LibraryCommand(name string) []string {
	return tg.GCCCommand("-print-file-name=" + name)
}

// LinkCommand is the command line that links a static program. On bare metal,
// inputs must include the object of [CortexMReset].
func (tg Target) LinkCommand(image string, inputs ...string) []string {
	runtime := []string{"-static"}
	if tg.BareMetal() {
		runtime = []string{"--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,-u,test_vectors,-Tdata=0x20000000"}
	}
	return tg.GCCCommand(slices.Concat([]string{"-Wl,--gc-sections"}, runtime, inputs, []string{"-lm", "-o", image})...)
}

// RunCommand is the command line that runs a program under QEMU.
func (tg Target) RunCommand(image string, qemuFlags ...string) []string {
	command := slices.Concat(tg.emulator, qemuFlags)
	if tg.BareMetal() {
		command = append(command, strings.Fields("-display none -serial none -monitor none -nic none -semihosting -kernel")...)
	}
	return append(command, image)
}
