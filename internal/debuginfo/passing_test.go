package debuginfo_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// expectCovers checks that a function's bounds take in what it really uses.
func (c compiled) expectCovers(t *testing.T, name string, argRegs int, stack int32, resultRegs int) {
	t.Helper()
	s := c.function(t, name).Signature
	if s.ArgRegs < argRegs || s.ArgsKnown && s.StackArgs < stack || s.ResultRegs < resultRegs {
		t.Errorf("%s takes %d registers and %d bytes and returns %d registers, but has %+v", name, argRegs, stack, resultRegs, s)
	}
}

func TestOldStyleFloatIsPassedAsDouble(t *testing.T) {
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		c := read(t, toolchain.M4, clang, "passing.c", "-O2", version)
		c.expectCovers(t, "promoted", 3, 0, 1)
		if s := c.function(t, "promoted").Signature; s.FloatArgs < 2 {
			t.Errorf("promoted reads d0, but has %+v", s)
		}
	})
}

func TestSmallStructMayReturnInMemory(t *testing.T) {
	read(t, toolchain.A32, false, "calls.c", "-O2", "-g", "-fpcc-struct-return").expectCovers(t, "small_result", 2, 0, 0)
}

func TestAlignmentThatDWARFOmits(t *testing.T) {
	read(t, toolchain.A32, false, "passing.c", "-O2", "-g").expectCovers(t, "unnamed_bit_field", 3, 0, 1)
	read(t, toolchain.A32, true, "passing.c", "-O2", "-gdwarf-4").expectCovers(t, "atomic_struct", 4, 0, 1)
	read(t, toolchain.MIPS, false, "passing.c", "-O2", "-gdwarf-4", "-gstrict-dwarf").expectCovers(t, "aligned_typedef", 4, 16, 1)
}

func TestClangSplitsVectors(t *testing.T) {
	c := read(t, toolchain.M4, true, "passing.c", "-O2", "-g", "-fenable-matrix", "-DMATRICES")
	c.expectCovers(t, "split_vector", 4, 16, 1)
	c.expectCovers(t, "wrapped_vector", 0, 0, 2)
	c.expectCovers(t, "whole_matrix", 0, 0, 4)
}
