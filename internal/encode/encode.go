// Package encode turns a function in physical form into bytes.
//
// All that the lifter dissolved is made anew here. Every instruction gets its
// shortest form, predicated runs get their guards, branches that cannot reach
// grow or become two, jump tables widen, and constants go in pools within reach
// of their loads. Sizes only ever grow, so the search ends.
package encode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what the encoder needs to know of an instruction set.
type Machine interface {
	ByteOrder() binary.ByteOrder
	// Encode writes an instruction whose operands are registers, immediates,
	// addresses and references, and returns its size, or 0 if it has no encoding
	// at the site. Fields that a relocation will fill hold anything.
	Encode(dst []byte, in *mir.Inst, at mir.Site) int
	// Relocation is the type that an instruction's reference has once encoded.
	// With a nil reference, it is the type that a jump to a block needs, or 0.
	Relocation(in *mir.Inst, ref *mir.Ref, at mir.Site) uint32
	Jump(to *mir.Block) *mir.Inst
	// Fill pads code.
	Fill(dst []byte)
	// Delayed reports whether an instruction has a delay slot.
	Delayed(*mir.Inst) bool
	// Guard returns the instruction that predicates the first few of a run, and
	// how many those are, or nil if the first needs none.
	Guard(run []*mir.Inst, hinted bool) (*mir.Inst, int)
	// Relax returns what replaces a branch that cannot reach, or nil. It may
	// branch to past, which follows it.
	Relax(in *mir.Inst, live mir.RegSet, past *mir.Block) []*mir.Inst
	Reach(in *mir.Inst) mir.Reach
	TableLayout(mir.TableFormat) mir.TableLayout
	// WidenTable changes a Switch to a format with more reach, if there is one.
	WidenTable(*mir.Inst) bool
}

// Options says how to encode.
type Options struct {
	// Start is the function's offset in its section.
	Start uint32
	// Hinted asks for the input's encodings, and SamePools for its pools.
	Hinted, SamePools bool
	// FarCalls gives branches to other functions their longest reach.
	FarCalls bool
	// Borrowed holds the offsets of constants that lie after the function, and within the
	// shortest reach of their loads. One that is not known yet is 0.
	Borrowed map[mir.ConstKey]uint32
}

// Code is an encoded function. Its offsets are within the section.
type Code struct {
	Bytes []byte
	// Align is what its data needs of the section.
	Align  uint32
	Fixups []Fixup
	// Spans tiles the bytes.
	Spans []Span
	// Pool is its constants, in order.
	Pool []Pooled
	// Labels maps the input offset of each named block to its new one.
	Labels map[uint32]uint32
}

// Fixup is a field that is still to be filled.
type Fixup struct {
	mir.PlacedRef
	// Own says that Addend is a new offset in this section, with no Symbol.
	// Otherwise it is in terms of the input's layout.
	Own bool
	// Skew is added once the addend is in terms of the new layout.
	Skew int32
}

// Span is an instruction, or if Inst is nil a run of data.
type Span struct {
	Offset, Size uint32
	Inst         *mir.Inst
	// For is the instruction of the function that this one encodes or serves.
	For *mir.Inst
}

// ReachError says that a branch or a load cannot reach its target.
type ReachError struct{ Inst *mir.Inst }

func (e *ReachError) Error() string {
	return fmt.Sprintf("%s at %#x cannot reach its target", e.Inst.Op.Name, e.Inst.Origin)
}

// Encode encodes a linked function whose jumps are all explicit. It does not change it.
func Encode(m Machine, fn *mir.Func, options Options) (*Code, error) {
	// A pool that only just reaches may not once branches have grown around it.
	var err error
	for slack := int32(0); slack < 1024; slack = 4*slack + 8 {
		var best *assembler
		for _, near := range []bool{true, false} {
			a := newAssembler(m, fn, options)
			if err = a.assemble(fn, poolPolicy{near, slack}); err == nil && (best == nil || a.end < best.end) {
				a, best = best, a
			}
			hasChoice := cmp.Or(a, best).hasChoice
			if a != nil {
				assemblers.Put(a)
			}
			if !hasChoice {
				break
			}
		}
		if best != nil {
			defer assemblers.Put(best)
			return best.emit()
		}
		if reach, ok := errors.AsType[*ReachError](err); !ok || reach.Inst.Find(mir.KindConst) == nil || options.SamePools {
			break
		}
	}
	return nil, err
}
