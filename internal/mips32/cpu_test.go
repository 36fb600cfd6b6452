package mips32

import (
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestReadCPU(t *testing.T) {
	const r2 = hasMIPS2 | hasMIPS32 | hasR2
	source := toolchain.WriteFile(t, "f.c", "double f(double x) { return x + 1; }")
	for flags, want := range map[string]cpu{
		"-fPIC":                        {features: r2 | hasFPU, pic: true, abiCalls: true, fpxx: true},
		"-fno-pic -mplt -mfp64":        {features: r2 | hasFPU, abiCalls: true, fp64: true},
		"-fno-pic -mplt -mips1 -mfp32": {features: hasFPU, abiCalls: true},
		"-fno-pic -mno-abicalls -mips32 -msoft-float": {features: hasMIPS2 | hasMIPS32, softFloat: true},
		"-mips32r6":                 {unsupported: "MIPS release 6"},
		"-mips64r2":                 {unsupported: "the MIPS64 instruction set"},
		"-mabi=n32 -march=mips64r2": {unsupported: "the n32 ABI"},
	} {
		f, err := object.Parse(toolchain.ReadFile(t, toolchain.MIPS.Compile(t, source, strings.Fields(flags)...)))
		if err != nil {
			t.Fatal(err)
		}
		for _, dropped := range []string{"nothing", ".MIPS.abiflags"} {
			f.Sections = slices.DeleteFunc(f.Sections, func(s *object.Section) bool { return s.Name == dropped })
			got, err := readCPU(f)
			if want.unsupported != "" {
				got = cpu{unsupported: got.unsupported}
			}
			if err != nil || got != want {
				t.Errorf("%s less %s: got %+v, want %+v; error %v", flags, dropped, got, want, err)
			}
		}
	}
}
