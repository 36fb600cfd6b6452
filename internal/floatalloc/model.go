package floatalloc

import mir "github.com/zrelink/zrelink/internal/machineir"

// home is where the input kept a word.
type home uint8

const (
	inFloat home = iota
	inFrame
	inGeneral
)

// atHome is the place of a word that is in no floating-point register.
const atHome mir.Reg = 64

// node is a word's value: a web of definitions and uses of a floating-point register, a
// private word of the frame, or a virtual register.
type node struct {
	home home
	// at is its floating-point word.
	at mir.Reg
	// pinned says that it must stay where the input had it.
	pinned bool
	// allowed is the words that it may be in.
	allowed mir.FloatSet
	// cell is its address, if its home is the frame.
	cell cell
	// needsFrame says that promotion could not make a general register of it.
	needsFrame bool
	// half is which word of its cluster it is.
	half    mir.Reg
	cluster *cluster
	edges   []edge
}

type cell struct {
	slot   *mir.Slot
	offset int32
}

// step is an instruction that reads or writes words.
type step struct {
	inst       *mir.Inst
	uses, defs []operand
	// move says that it only copies its one use to its one definition, and dead that
	// nothing reads that.
	move, dead bool
	// kept is the scratch words that are live after a call.
	kept mir.FloatSet
	// heat is what an executed instruction costs here.
	heat int
	// costs is what a move costs, by whether its definition and its use are in registers.
	costs [2][2]int
}

// operand is one or two words, the low half first.
type operand struct {
	home home
	// implicit says that it is instead all the words that no operand names, which are pinned.
	implicit bool
	nodes    []int32
	// args is the register or the address, or for general registers one for each word.
	args []*mir.Operand
	// homes is the words' locations in the input.
	homes [2]mir.Location
}

// operands yields those of every step.
func (a *allocator) operands(yield func(*operand) bool) {
	for s := range a.allSteps {
		for _, list := range [][]operand{s.uses, s.defs} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

func (a *allocator) allSteps(yield func(*step) bool) {
	for _, steps := range a.steps {
		for _, s := range steps {
			if !yield(s) {
				return
			}
		}
	}
}

func (a *allocator) pin(o *operand) {
	for _, n := range o.nodes {
		a.nodes[n].pinned = true
	}
}
