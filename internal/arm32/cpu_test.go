package arm32

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestReadCPU(t *testing.T) {
	bare := toolchain.Target{Triple: toolchain.M4.Triple}
	source := toolchain.WriteFile(t, "f.c", "int f(void) { return 1; }")
	for _, test := range []struct {
		flags      string
		has, lacks features
		want       cpu
	}{
		{"-mcpu=arm7tdmi -mbig-endian", hasA32 | hasThumb, hasV5, cpu{arch: archV4T, bigEndian: true}},
		{"-mcpu=arm1176jzf-s", hasV5E | hasV6K, hasThumb2 | hasHints, cpu{arch: archV6KZ}},
		{"-mcpu=cortex-m0", mProfile | hasV6 | hasBarriers, hasA32 | hasCBZ | hasExclusive, cpu{arch: archV6SM}},
		{"-mcpu=cortex-m3", mProfile | hasThumb2 | hasThumbDiv, hasDSP | hasVFP, cpu{arch: archV7}},
		{"-mcpu=cortex-m4 -mfloat-abi=hard", hasDSP | hasVFP, hasV8 | hasNEON, cpu{arch: archV7EM, hardFloat: true}},
		{"-mcpu=cortex-m23", hasMovw | hasCBZ | hasThumbDiv | hasV8, hasThumb2, cpu{arch: archV8MBase}},
		{"-mcpu=cortex-m55 -mfloat-abi=softfp", hasThumb2 | hasDSP, hasA32, cpu{arch: archV8dot1Main, hasMVE: true}},
		{"-mcpu=cortex-r4", hasA32 | hasThumbDiv, hasARMDiv | mProfile, cpu{arch: archV7}},
		{"-mcpu=cortex-a9 -mfloat-abi=softfp", hasNEON | hasDSP, hasThumbDiv, cpu{arch: archV7}},
		{"-mcpu=cortex-a15", hasThumbDiv | hasARMDiv, hasV8, cpu{arch: archV7}},
	} {
		f, err := object.Parse(toolchain.ReadFile(t, bare.Compile(t, source, strings.Fields(test.flags)...)))
		if err != nil {
			t.Fatal(err)
		}
		got, err := readCPU(f)
		test.want.features, test.want.compiled = got.features&^test.lacks|test.has, true
		if err != nil || got != test.want {
			t.Errorf("%s: got %+v, want %+v; error %v", test.flags, got, test.want, err)
		}
	}
}

func TestReadCPUOfAssembly(t *testing.T) {
	path := toolchain.M4.Compile(t, toolchain.WriteFile(t, "a.s", ".eabi_attribute Tag_ABI_PCS_R9_use, 1\nnop\n"))
	f, err := object.Parse(toolchain.ReadFile(t, path))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readCPU(f); err != nil || got.compiled || !got.reservesR9 {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestReadCPUWithoutAttributes(t *testing.T) {
	got, err := readCPU(&object.File{Order: binary.LittleEndian})
	if want := (cpu{features: hasA32 | hasThumb, arch: archV4T}); err != nil || got != want {
		t.Errorf("got %+v, want %+v; error %v", got, want, err)
	}
}
