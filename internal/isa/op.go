package isa

import (
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Family describes operations that differ only in name.
type Family struct {
	// Names is separated by spaces. What follows an underscore in a name only
	// tells apart operations that share a mnemonic.
	Names  string
	Traits mir.Trait
	// Width and Base are as in mir.Op.
	Width, Base int
	// Reads and Writes are the registers that no operand names.
	Reads, Writes mir.RegSet
	// Flags is what the encodings that set flags write. If it lacks V, the
	// operation also passes on any carry from its last operand.
	Flags mir.RegSet
	// Syntax lays out the operands; see Ops.Operands.
	Syntax string
}

// Ops is the operations of a target.
type Ops struct {
	byName map[string]*mir.Op
	// families is indexed by Op.ID. Index 0 stands for the IR's own operations.
	families []*Family
}

// NewOps makes an operation for each name in each family.
func NewOps(families []Family) *Ops {
	ops := &Ops{byName: make(map[string]*mir.Op, 4*len(families)), families: []*Family{{}}}
	for i := range families {
		f := &families[i]
		for name := range strings.FieldsSeq(f.Names) {
			if ops.byName[name] != nil {
				panic("isa: two operations are named " + name)
			}
			ops.byName[name] = &mir.Op{Name: name, Traits: f.Traits, Width: f.Width, Base: f.Base, ID: len(ops.families)}
			ops.families = append(ops.families, f)
		}
	}
	return ops
}

// Lookup is the operation with a name, or nil.
func (ops *Ops) Lookup(name string) *mir.Op { return ops.byName[name] }

// Named is the operation with a name, which must exist.
func (ops *Ops) Named(name string) *mir.Op {
	op := ops.byName[name]
	if op == nil {
		panic("isa: no operation is named " + name)
	}
	return op
}

// Family describes an operation.
func (ops *Ops) Family(op *mir.Op) *Family { return ops.families[op.ID] }
