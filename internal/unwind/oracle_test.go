package unwind_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// A decodedFDE is an FDE as readelf understands it.
type decodedFDE struct {
	start, end uint32
	offsets    []uint32
	rows       []string // such as "r29+24 ra=c-4"
}

func (f decodedFDE) rowAt(offset uint32) string {
	i, _ := slices.BinarySearch(f.offsets, offset+1)
	return f.rows[i-1]
}

// readFrames decodes an object's call frame information with readelf.
func readFrames(t *testing.T, tg toolchain.Target, path string) []decodedFDE {
	t.Helper()
	out := toolchain.Try(t, tg.Tool("readelf"), "--debug-dump=frames-interp", resolvePC32(t, path))
	if out.Status != 0 || out.Stderr != "" {
		t.Fatalf("readelf: %s", out.Stderr)
	}
	initial := "r13+0"
	if tg.IsMIPS() {
		initial = "r29+0"
	}
	var fdes []decodedFDE
	var columns []string
	inFDE := false
	for line := range strings.Lines(out.Stdout) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
			inFDE = false
		case len(fields) == 6 && fields[3] == "FDE":
			f := decodedFDE{rows: []string{initial}}
			if _, err := fmt.Sscanf(fields[5], "pc=%x..%x", &f.start, &f.end); err != nil {
				t.Fatal(err)
			}
			f.offsets = []uint32{f.start}
			fdes, inFDE = append(fdes, f), true
		case fields[0] == "LOC":
			columns = fields
		case inFDE:
			at, err := strconv.ParseUint(fields[0], 16, 32)
			if err != nil {
				t.Fatal(err)
			}
			row := fields[1]
			for i, rule := range fields[2:] {
				if rule != "u" {
					row += " " + columns[i+2] + "=" + rule
				}
			}
			f := &fdes[len(fdes)-1]
			f.offsets, f.rows = append(f.offsets, uint32(at)), append(f.rows, row)
		}
	}
	return fdes
}

// resolvePC32 applies the R_MIPS_PC32 relocations of Clang's .eh_frame, which
// readelf cannot.
func resolvePC32(t *testing.T, path string) string {
	const pc32 = 248
	f := toolchain.LoadObject(t, path)
	s := section(f, ".eh_frame")
	s.Relocs = slices.DeleteFunc(s.Relocs, func(r object.Reloc) bool {
		if word := s.Data[r.Offset:]; r.Type == pc32 {
			f.Order.PutUint32(word, r.Symbol.Value+f.Order.Uint32(word)-r.Offset)
		}
		return r.Type == pc32
	})
	return toolchain.SaveObject(t, f)
}

// readOpcodes returns readelf's account of the EHABI opcodes in an object.
func readOpcodes(t *testing.T, tg toolchain.Target, path string) string {
	t.Helper()
	var steps []string
	for line := range strings.Lines(toolchain.Output(t, tg.Tool("readelf"), "-u", path)) {
		if !strings.HasPrefix(line, "  0x") || strings.Contains(line, "finish") {
			continue
		}
		words := slices.DeleteFunc(strings.Fields(line), func(w string) bool { return strings.HasPrefix(w, "0x") })
		steps = append(steps, strings.Join(words, " "))
	}
	return strings.Join(steps, "; ")
}
