package machineir

import (
	"sync"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Workspace is memory that serves one function after another, and so stays in the cache.
// A function that is cloned into it lasts until Release, and what its passes work out
// until EndPass. Whatever is to be kept must be cloned out again.
type Workspace struct {
	lasting, temp scratch.Space
	insts         scratch.Slab[Inst]
	operands      scratch.Slab[Operand]
}

var workspaces = sync.Pool{New: func() any { return new(Workspace) }}

// NewWorkspace returns an empty workspace.
func NewWorkspace() *Workspace { return workspaces.Get().(*Workspace) }

// EndPass takes back the analyses of the workspace's functions, and all else from Temp.
func (w *Workspace) EndPass() { w.temp.Reset() }

// Release takes back everything.
func (w *Workspace) Release() {
	w.temp.Reset()
	w.lasting.Reset()
	w.insts.Reset()
	w.operands.Reset()
	workspaces.Put(w)
}

// Temp is space that lasts until the end of the pass. For a function that is in no
// workspace it is nil, which stands for the heap.
func (f *Func) Temp() *scratch.Space {
	if f.Workspace == nil {
		return nil
	}
	return &f.Workspace.temp
}

// lasting is space that lasts as long as the function.
func (f *Func) lasting() *scratch.Space {
	if f.Workspace == nil {
		return nil
	}
	return &f.Workspace.lasting
}

// OperandList returns an empty list with room for n operands, which lasts as long as the function.
func (f *Func) OperandList(n int) []Operand {
	if f.Workspace == nil {
		return make([]Operand, 0, n)
	}
	return f.Workspace.operands.Empty(n)
}

// Operands returns n zero operands, which last as long.
func (f *Func) Operands(n int) []Operand {
	operands := f.OperandList(n)[:n]
	clear(operands)
	return operands
}

// BlockList returns an empty list with room for n blocks, which lasts as long.
func (f *Func) BlockList(n int) []*Block { return scratch.Empty[*Block](f.lasting(), n) }

// roomForInsts returns n instructions that must each be overwritten.
func (f *Func) roomForInsts(n int) []Inst {
	if f.Workspace == nil {
		return make([]Inst, n)
	}
	return f.Workspace.insts.Empty(n)[:n]
}

// NewInst makes an unpredicated instruction that lasts as long as the function.
func (f *Func) NewInst(op *Op, origin uint32, args ...Operand) *Inst {
	in := &f.roomForInsts(1)[0]
	*in = Inst{}
	in.Op, in.Origin, in.Args = op, origin, append(f.OperandList(len(args)), args...)
	return in
}

// InstTable holds a value for each of some instructions, more quickly than a map. An
// instruction may be in only one at a time. The zero value is empty.
type InstTable[T any] struct {
	insts  []*Inst
	values []T
}

// NewInstTable makes an empty table that lasts until the end of the pass.
func NewInstTable[T any](f *Func) InstTable[T] {
	n := f.InstCount()
	return InstTable[T]{scratch.Empty[*Inst](f.Temp(), n), scratch.Empty[T](f.Temp(), n)}
}

// Get returns an instruction's value, which is zero if it has none or is nil.
func (t *InstTable[T]) Get(in *Inst) (value T) {
	if in != nil && int(in.row) < len(t.insts) && t.insts[in.row] == in {
		return t.values[in.row]
	}
	return value
}

// At returns the place of an instruction's value, which is zero if that is new. The
// place may move when another instruction is added.
func (t *InstTable[T]) At(in *Inst) *T {
	if int(in.row) >= len(t.insts) || t.insts[in.row] != in {
		var zero T
		in.row, t.insts, t.values = int32(len(t.insts)), append(t.insts, in), append(t.values, zero)
	}
	return &t.values[in.row]
}
