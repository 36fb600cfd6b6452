package stack

import (
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/report/program"
)

// code is the program's instructions, by address.
type code struct {
	*program.Program
	// decoded holds only what the current function needs.
	decoded map[*program.Piece]*body
	cpus    map[*program.Object]*cpu
}

// body is a decoded piece.
type body struct {
	*program.Piece
	cpu   *cpu
	lines []line
}

// line is an instruction that the walk can stand on.
type line struct {
	listing.Line
	run *program.Run
	// labelled says that a branch of its own piece leads here.
	labelled bool
}

// cpu is what is the same for all the code of an object.
type cpu struct {
	*mir.ABI
	// pc is the register that reads as an instruction's address, if hasPC.
	pc    mir.Reg
	hasPC bool
	// gp is the register that holds global throughout, if hasGP.
	gp     mir.Reg
	global value
	hasGP  bool
	// catches says that there are landing pads, which no instruction leads to.
	catches bool
	// loaded says that a dynamic loader completes the program.
	loaded bool
}

func (c *code) cpuOf(o *program.Object) *cpu {
	if known := c.cpus[o]; known != nil {
		return known
	}
	machine := o.Machines()[0]
	made := &cpu{ABI: machine.ABI()}
	if o.File.Machine == elf.EM_ARM {
		made.pc, made.hasPC = machine.RegByName("pc")
	} else {
		// An object's tables of distances from gp resolve to plain addresses, as if it were 0.
		address, found := c.Lookup("_gp")
		made.gp, _ = machine.RegByName("gp")
		made.global, made.hasGP = number(address), found || !c.Linked
	}
	made.catches = slices.ContainsFunc(o.Sections, func(s *program.Section) bool {
		return strings.HasPrefix(s.Name, ".gcc_except_table") || strings.HasPrefix(s.Name, ".ARM.extab")
	})
	made.loaded = slices.ContainsFunc(o.Sections, func(s *program.Section) bool { return s.Type == elf.SHT_DYNAMIC })
	c.cpus[o] = made
	return made
}

func (c *code) body(piece *program.Piece) *body {
	if b := c.decoded[piece]; b != nil {
		return b
	}
	b := &body{Piece: piece, cpu: c.cpuOf(piece.Section.Object)}
	for _, run := range piece.Decode() {
		if run.Machine == nil {
			b.lines = append(b.lines, line{Line: listing.Line{Range: run.Text.Range}, run: run})
		}
		for _, l := range run.Lines {
			b.lines = append(b.lines, line{Line: l, run: run})
		}
	}
	for _, l := range b.lines {
		var targets []uint32
		if l.Table != nil {
			targets = l.Table.Targets
		} else if l.Inst != nil && l.Inst.Flow != mir.Onward {
			if address, ok := piece.Section.Place(l.Inst); ok {
				targets = []uint32{address - piece.Section.Address}
			}
		}
		for _, target := range targets {
			if i, ok := b.find(target); ok {
				b.lines[i].labelled = true
			}
		}
	}
	c.decoded[piece] = b
	return b
}

// find is the index of the line that holds an offset of the section.
func (b *body) find(offset uint32) (int, bool) {
	i := sort.Search(len(b.lines), func(i int) bool { return b.lines[i].End > offset })
	return i, i < len(b.lines) && b.lines[i].Has(offset)
}

// isRoutine reports whether a piece is shared code that works in its user's frame.
func isRoutine(piece *program.Piece) bool {
	return strings.HasPrefix(piece.Name(), program.RoutinePrefix) || strings.HasPrefix(piece.Name(), "OUTLINED_FUNCTION_")
}

// constantAt reads a word that the program cannot change.
func (c *code) constantAt(address uint32) (uint32, bool) {
	piece := c.At(address)
	if piece == nil {
		return 0, false
	}
	s := piece.Section
	word, ok := s.Word(address - s.Address)
	if s.Name == ".got" {
		// A loader fills in ARM's entries, and those of MIPS that are 0.
		cpu := c.cpuOf(s.Object)
		return word, ok && cpu.hasGP && (word != 0 || !cpu.loaded)
	}
	// Code that runs from RAM may share a section with variables, but not a piece.
	return word, ok && (s.Flags&elf.SHF_WRITE == 0 || !s.InRAM || piece.Kind == program.Code)
}

func (c *code) isCode(address uint32) bool {
	piece := c.At(address)
	return piece != nil && piece.Kind == program.Code
}
