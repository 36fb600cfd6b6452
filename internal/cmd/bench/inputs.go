package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zrelink/zrelink/internal/toolchain"
)

type target struct {
	toolchain.Target
	title string
}

var allTargets = []target{
	{toolchain.M4, "Cortex-M4"},
	{toolchain.M0, "Cortex-M0"},
	{toolchain.A32, "A32"},
	{toolchain.MIPSEL, "MIPS, little-endian"},
	{toolchain.MIPS, "MIPS, big-endian PIC"},
}

func targetsNamed(names []string) ([]target, error) {
	var targets []target
	for _, name := range names {
		i := slices.IndexFunc(allTargets, func(tg target) bool { return tg.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown target %q", name)
		}
		targets = append(targets, allTargets[i])
	}
	return targets, nil
}

// workload names a library and its driver, which share one source file.
type workload string

var workloads = []workload{"stb_c_lexer", "stb_image_write", "stb_rect_pack", "stb_sprintf", "xxhash"}

func (w workload) source() string { return filepath.Join("testdata", "bench", string(w)+".c") }

// level is one of GCC's optimisation levels, and what is measured at it.
type level struct {
	flag      string
	rewritten bool
	counted   bool
}

var levels = []level{
	{flag: "-O0", rewritten: true, counted: true},
	{flag: "-O1"},
	{flag: "-O2", rewritten: true},
	{flag: "-Os", rewritten: true, counted: true},
}
