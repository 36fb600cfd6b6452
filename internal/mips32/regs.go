package mips32

import (
	"strconv"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The general registers, by their o32 names.
const (
	zero mir.Reg = iota
	at
	v0
	v1
	a0
	a1
	a2
	a3
	t0
	t1
	t2
	t3
	t4
	t5
	t6
	t7
	s0
	s1
	s2
	s3
	s4
	s5
	s6
	s7
	t8
	t9
	k0
	k1
	gp
	sp
	fp
	ra
)

// The halves of the multiply and divide unit's accumulator.
const (
	hi = mir.FirstState + iota
	lo
)

func fReg(n int) mir.Reg { return mir.FirstFloat + mir.Reg(n) }

var regNames = [...]string{
	"$zero", "$at", "$v0", "$v1", "$a0", "$a1", "$a2", "$a3",
	"$t0", "$t1", "$t2", "$t3", "$t4", "$t5", "$t6", "$t7",
	"$s0", "$s1", "$s2", "$s3", "$s4", "$s5", "$s6", "$s7",
	"$t8", "$t9", "$k0", "$k1", "$gp", "$sp", "$fp", "$ra",
	hi: "$hi", lo: "$lo",
}

// regName is a register's name in assembly.
func regName(r mir.Reg) string {
	switch {
	case r <= lo:
		return regNames[r]
	case r >= fReg(0) && r <= fReg(31):
		return "$f" + strconv.Itoa(int(r-fReg(0)))
	case r.IsVirtual():
		return "%" + strconv.Itoa(r.Index())
	}
	return "?" + strconv.Itoa(int(r))
}

// features is a set of optional parts of the architecture. No bit implies
// another: a core has every bit that applies to it.
type features uint32

const (
	hasMIPS2  features = 1 << iota // branch-likely, traps, ll and sc, sync, ldc1
	hasMIPS32                      // mul, madd, movn, clz
	hasR2                          // ext, ins, seb, rotr, wsbh
	hasFPU
)
