package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// ToSSA gives each definition of the chosen virtual registers a register of its
// own, and adds the phis that are live. Homes holds, by Reg.Index, the input location
// that each chosen register stands for. The entry must have no predecessor.
func (f *Func) ToSSA(homes []Location) {
	s := &ssaBuilder{Func: f, homes: homes, dom: f.Dominators(), current: scratch.Take[Reg](f.Temp(), len(homes))}
	if slices.ContainsFunc(f.Blocks, func(b *Block) bool { return len(b.Preds) > 1 }) {
		s.placePhis()
	}
	s.undo = scratch.Empty[shadowed](f.Temp(), 64)
	s.rename(f.Blocks[0])
	if s.undefined != 0 {
		entry := f.Blocks[0]
		entry.Insert(entry.Opening(), f.NewInst(Undef, entry.Origin, Def(s.undefined)))
	}
}

type ssaBuilder struct {
	*Func
	homes []Location
	dom   *Dominators
	// current is what each variable is called where the walk is, or 0 before any definition.
	current   []Reg
	undo      []shadowed
	undefined Reg
}

// shadowed is the name that a variable had before a definition.
type shadowed struct {
	variable int32
	name     Reg
}

// variable is the index of an operand's register, if that is chosen.
func (s *ssaBuilder) variable(arg *Operand) (int, bool) {
	index := arg.Reg.Index()
	return index, arg.IsVirtual() && index < len(s.homes) && s.homes[index] != 0
}

func (s *ssaBuilder) read(arg *Operand) {
	if v, ok := s.variable(arg); ok {
		if arg.Reg = s.current[v]; arg.Reg == 0 {
			if s.undefined == 0 {
				s.undefined = s.NewReg()
			}
			arg.Reg = s.undefined
		}
	}
}

// rename goes through a block and those that it dominates.
func (s *ssaBuilder) rename(b *Block) {
	mark := len(s.undo)
	for _, in := range b.Insts {
		for i := range in.Args {
			if !in.Args[i].Def && in.Op != Phi {
				s.read(&in.Args[i])
			}
		}
		for i := range in.Args {
			if arg := &in.Args[i]; arg.Def {
				if v, ok := s.variable(arg); ok {
					s.undo, arg.Reg = append(s.undo, shadowed{int32(v), s.current[v]}), s.NewReg()
					s.current[v] = arg.Reg
				}
			}
		}
	}
	for _, to := range b.Succs {
		if phis := to.Phis(); len(phis) > 0 {
			i, _ := slices.BinarySearchFunc(to.Preds, b, func(x, y *Block) int { return x.ID - y.ID })
			for _, phi := range phis {
				s.read(&phi.Args[1+i])
			}
		}
	}
	for child := s.dom.child[b.ID]; child != nil; child = s.dom.sibling[child.ID] {
		s.rename(child)
	}
	for _, old := range slices.Backward(s.undo[mark:]) {
		s.current[old.variable] = old.name
	}
	s.undo = s.undo[:mark]
}

// batchSize is how many variables are dealt with at once, each as a bit of a RegSet.
const batchSize = 64

// blockUse is what a block does to a batch of variables.
type blockUse struct {
	// reads is those that it reads before it writes them.
	reads, writes RegSet
}

// placePhis puts a phi wherever definitions of a variable meet and it is live.
func (s *ssaBuilder) placePhis() {
	n, temp := len(s.Blocks), s.Temp()
	variables, numbers := scratch.Empty[Reg](temp, len(s.homes)), scratch.Take[int32](temp, len(s.homes))
	for index, home := range s.homes {
		if home != 0 {
			numbers[index], variables = int32(len(variables)), append(variables, Virtual(index))
		}
	}
	batches := (len(variables) + batchSize - 1) / batchSize
	uses := scratch.Take[blockUse](temp, batches*n)
	for _, b := range s.Blocks {
		for _, in := range b.Insts {
			for _, defs := range [...]bool{false, true} {
				for i := range in.Args {
					if v, ok := s.variable(&in.Args[i]); ok && in.Args[i].Def == defs {
						use, bit := &uses[int(numbers[v]/batchSize)*n+b.ID], RegSet(1)<<(numbers[v]%batchSize)
						if defs {
							use.writes |= bit
						} else {
							use.reads |= bit &^ use.writes
						}
					}
				}
			}
		}
	}
	frontiers := s.frontiers()
	var phis []*Inst
	for batch := range batches {
		use := uses[batch*n:][:n]
		live, meet := s.solveLiveness(func(b *Block) (_, _ RegSet) { return use[b.ID].reads, ^use[b.ID].writes }), s.meetings(use, frontiers)
		for _, b := range s.Blocks {
			phis = phis[:0]
			for bit := range (meet[b.ID] & live.In[b.ID]).All() {
				phis = append(phis, s.newPhi(b, variables[batch*batchSize+int(bit)]))
			}
			if len(phis) > 0 {
				b.Insert(s.ownPhis(b), phis...)
			}
		}
	}
}

// ownPhis counts the phis that a block has been given so far, which come first.
func (s *ssaBuilder) ownPhis(b *Block) (count int) {
	for _, phi := range b.Phis() {
		if _, own := s.variable(&phi.Args[0]); own {
			count++
		}
	}
	return count
}

func (s *ssaBuilder) newPhi(b *Block, r Reg) *Inst {
	phi := s.NewInst(Phi, b.Origin)
	phi.Args = s.Operands(1 + len(b.Preds))
	for i := range phi.Args {
		phi.Args[i].Kind, phi.Args[i].Reg = KindReg, r
	}
	phi.Args[0].Def, phi.Args[0].Home = true, s.homes[r.Index()]
	return phi
}

// frontiers holds each block's dominance frontier as a chain of links, from first.
type frontiers struct {
	first []int32
	links []frontierLink
}

type frontierLink struct{ block, next int32 }

func (s *ssaBuilder) frontiers() frontiers {
	f := frontiers{scratch.Take[int32](s.Temp(), len(s.Blocks)), scratch.Take[frontierLink](s.Temp(), 2*len(s.Blocks))[:1]}
	for _, b := range s.dom.Order {
		for _, from := range b.Preds {
			for ; from != nil && from != s.dom.Parent[b.ID]; from = s.dom.Parent[from.ID] {
				first := &f.first[from.ID]
				if *first != 0 && f.links[*first].block == int32(b.ID) {
					break
				}
				f.links = append(f.links, frontierLink{int32(b.ID), *first})
				*first = int32(len(f.links) - 1)
			}
		}
	}
	return f
}

// meetings is, by block ID, the variables of a batch whose definitions meet there: the
// iterated frontier of the blocks that write them.
func (s *ssaBuilder) meetings(use []blockUse, f frontiers) []RegSet {
	meet := scratch.Take[RegSet](s.Temp(), len(s.Blocks))
	var space [32]int32
	work := space[:0]
	for id := range use {
		for work = append(work, int32(id)); len(work) > 0; {
			from := work[len(work)-1]
			work = work[:len(work)-1]
			for link := f.first[from]; link != 0; link = f.links[link].next {
				to := f.links[link].block
				if more := (use[from].writes | meet[from]) &^ meet[to]; more != 0 {
					if meet[to] |= more; int(to) <= id {
						work = append(work, to)
					}
				}
			}
		}
	}
	return meet
}
