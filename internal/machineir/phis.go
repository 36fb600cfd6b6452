package machineir

import "github.com/zrelink/zrelink/internal/scratch"

// A phi goes wherever definitions of a variable meet and it is live. Variables are dealt with
// in batches, each as a bit of a RegSet. A batch visits only the blocks that it has to do
// with, so a long function with many short-lived variables takes linear time.

const batchSize = 64

// blockUse is what a block does to a batch of variables. Those of a batch form a chain.
type blockUse struct {
	// reads is those that it reads before it writes them.
	reads, writes RegSet
	block, next   int32
}

// blockState is what has been found out about a block for the batch in hand.
type blockState struct {
	// live is those that are live into it, and meet those whose definitions meet there.
	writes, live, meet RegSet
	touched, waiting   bool
}

type phiPlacer struct {
	*ssaBuilder
	variables []Reg
	// uses holds the chains, which start at first, by batch, and end at 0.
	uses      []blockUse
	first     []int32
	frontiers frontiers
	states    []blockState
	// touched lists the blocks whose state is not zero, and work those that are waiting.
	touched, work []int32
}

func (s *ssaBuilder) placePhis() {
	n, temp := len(s.Blocks), s.Temp()
	p := &phiPlacer{
		ssaBuilder: s, frontiers: s.findFrontiers(), states: scratch.Take[blockState](temp, n),
		touched: scratch.Empty[int32](temp, n), work: scratch.Empty[int32](temp, n),
	}
	p.findUses()
	phis := scratch.Empty[*Inst](temp, batchSize)
	for batch, first := range p.first {
		p.findLive(first)
		p.findMeetings(first)
		for _, id := range p.touched {
			b, phis := s.Blocks[id], phis
			for bit := range p.states[id].meet.All() {
				phis = append(phis, s.newPhi(b, p.variables[batch*batchSize+int(bit)]))
			}
			if p.states[id] = (blockState{}); len(phis) > 0 {
				b.Insert(s.ownPhis(b), phis...)
			}
		}
		p.touched = p.touched[:0]
	}
}

// findUses goes backward, so that each chain is in the order of the blocks.
func (p *phiPlacer) findUses() {
	temp := p.Temp()
	numbers := scratch.Take[int32](temp, len(p.homes))
	p.variables = scratch.Empty[Reg](temp, len(p.homes))
	for index, home := range p.homes {
		if home != 0 {
			numbers[index], p.variables = int32(len(p.variables)), append(p.variables, Virtual(index))
		}
	}
	p.first = scratch.Take[int32](temp, (len(p.variables)+batchSize-1)/batchSize)
	p.uses = append(scratch.Empty[blockUse](temp, 1+len(p.Blocks)+len(p.first)), blockUse{block: -1})
	for id := int32(len(p.Blocks) - 1); id >= 0; id-- {
		for _, in := range p.Blocks[id].Insts {
			for _, defs := range [...]bool{false, true} {
				for i := range in.Args {
					if in.Args[i].Def != defs {
						continue
					}
					if v, ok := p.variable(&in.Args[i]); ok {
						p.noteUse(id, uint32(numbers[v]), defs)
					}
				}
			}
		}
	}
}

func (p *phiPlacer) noteUse(block int32, number uint32, writes bool) {
	first, bit := &p.first[number/batchSize], RegSet(1)<<(number%batchSize)
	if p.uses[*first].block != block {
		p.uses = append(p.uses, blockUse{block: block, next: *first})
		*first = int32(len(p.uses) - 1)
	}
	if use := &p.uses[*first]; writes {
		use.writes |= bit
	} else {
		use.reads |= bit &^ use.writes
	}
}

// await puts a block in the work list, and returns its state.
func (p *phiPlacer) await(id int32) *blockState {
	state := &p.states[id]
	if !state.touched {
		state.touched, p.touched = true, append(p.touched, id)
	}
	if !state.waiting {
		state.waiting, p.work = true, append(p.work, id)
	}
	return state
}

func (p *phiPlacer) next() (id int32, state *blockState) {
	id, p.work = p.work[len(p.work)-1], p.work[:len(p.work)-1]
	p.states[id].waiting = false
	return id, &p.states[id]
}

func (p *phiPlacer) findLive(first int32) {
	for link := first; link != 0; link = p.uses[link].next {
		use := &p.uses[link]
		state := p.await(use.block)
		state.writes, state.live = use.writes, use.reads
	}
	for len(p.work) > 0 {
		id, state := p.next()
		for _, pred := range p.Blocks[id].Preds {
			if before := &p.states[pred.ID]; state.live&^before.writes&^before.live != 0 {
				p.await(int32(pred.ID)).live |= state.live &^ before.writes
			}
		}
	}
}

// findMeetings finds the iterated frontier of the blocks that write each variable, as far as it is live.
func (p *phiPlacer) findMeetings(first int32) {
	for link := first; link != 0; link = p.uses[link].next {
		p.await(p.uses[link].block)
	}
	for len(p.work) > 0 {
		id, state := p.next()
		for link := p.frontiers.first[id]; link != 0; link = p.frontiers.links[link].next {
			to := p.frontiers.links[link].block
			if more := (state.writes | state.meet) & p.states[to].live &^ p.states[to].meet; more != 0 {
				p.await(to).meet |= more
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

func (s *ssaBuilder) findFrontiers() frontiers {
	f := frontiers{scratch.Take[int32](s.Temp(), len(s.Blocks)), append(scratch.Empty[frontierLink](s.Temp(), 2*len(s.Blocks)), frontierLink{})}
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
