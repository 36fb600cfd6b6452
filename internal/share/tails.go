package share

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// ending is equal for blocks that lead to the same place and end in the same operation.
type ending struct {
	next, taken, pad *mir.Block
	op               *mir.Op
}

// mostRivals bounds how many blocks each is compared with.
const mostRivals = 48

// MergeTails keeps one copy of the instructions that several blocks of a function end
// with, where they then go the same way. Calls merge only if mayMergeCalls.
func MergeTails(m Machine, fn *mir.Func, mayMergeCalls bool) {
	jump := cost.Of(m, m.Jump(fn.Blocks[0]), 0)
	if m.Delayed(m.Jump(fn.Blocks[0])) {
		jump += jump / 2
	}
	for changed := true; changed; {
		changed = false
		fn.Prune()
		stays := fixedBlocks(fn)
		// Order matters to the cost of jumps, and new blocks are placed at the end.
		t := tailMerger{Machine: m, calls: mayMergeCalls, jump: jump, following: scratch.Empty[*mir.Block](fn.Temp(), 2*len(fn.Blocks))}
		for _, b := range fn.Blocks {
			t.following = append(t.following, fn.Following(b))
		}
		// Each group is a chain from its latest block back.
		latest, earlier := scratch.NewMap[ending, *mir.Block](fn.Temp()), scratch.Take[*mir.Block](fn.Temp(), len(fn.Blocks))
		for _, b := range fn.Blocks {
			last := b.Last()
			// Where nothing returns, paths need not agree on a frame that only the input describes.
			if last == nil || last.Flow == mir.Switch || fn.Frame == nil && b.Next == nil && last.Flow != mir.Return && last.Flow != mir.TailCall {
				continue
			}
			key := ending{next: b.Next, pad: b.Pad, op: last.Op}
			if arg := last.Find(mir.KindBlock); arg != nil {
				key.taken = arg.Block()
			}
			group, rivals := latest.At(key), make([]*mir.Block, 0, mostRivals)
			for rival := *group; rival != nil && len(rivals) < mostRivals; rival = earlier[rival.ID] {
				rivals = append(rivals, rival)
			}
			if slices.Reverse(rivals); t.mergeBest(b, rivals, stays) {
				changed = true
			} else {
				earlier[b.ID], *group = *group, b
			}
		}
		blocks := fn.BlockList(len(t.following))
		for b := fn.Blocks[0]; b != nil; b = t.following[b.ID] {
			blocks = append(blocks, b)
		}
		fn.Blocks = blocks
	}
}

type tailMerger struct {
	Machine
	// following is by block ID.
	following []*mir.Block
	calls     bool
	// jump is what one costs.
	jump int
}

// common counts the instructions that two blocks end with, and their bytes.
func (t *tailMerger) common(a, b *mir.Block) (count, bytes int) {
	for count < min(len(a.Insts), len(b.Insts)) {
		x, y := a.Insts[len(a.Insts)-1-count], b.Insts[len(b.Insts)-1-count]
		if !x.SameAs(y) || x.Glued || x.Op == mir.Entry || x.Op.Is(mir.Exclusive) || x.Callee != nil && !t.calls || !sameFraming(x.Framing, y.Framing) {
			break
		}
		if count, bytes = count+1, bytes+t.Size(x, 0); t.Delayed(x) && count == 1 {
			bytes += t.Size(x, 0) / 2 // its slot may be empty
		}
	}
	return count, bytes
}

func sameFraming(a, b *mir.Framing) bool { return a == b || a != nil && b != nil && *a == *b }

// jumpCost is what it adds for a block to lose its last instructions and jump instead.
func (t *tailMerger) jumpCost(b *mir.Block, count int) int {
	jumpsAnyway := b.Terminator() == nil && b.Next != nil && b.Next != t.following[b.ID]
	onlyBranchedTo := count == len(b.Insts) && b.ID != 0 && !slices.ContainsFunc(b.Preds, func(from *mir.Block) bool { return t.following[from.ID] == b })
	if jumpsAnyway || onlyBranchedTo {
		return 0
	}
	return t.jump
}

// mergeBest merges a block's tail with that of the rival that saves most, and reports
// whether there was one.
func (t *tailMerger) mergeBest(b *mir.Block, rivals []*mir.Block, stays []bool) bool {
	most, length := 0, 0
	var keeper, loser *mir.Block
	for _, rival := range rivals {
		if rival.Next != b.Next || rival.Pad != b.Pad {
			continue // it has been merged since
		}
		count, bytes := t.common(b, rival)
		// A landing pad stays with the last call.
		if count == 0 || b.Pad != nil && !slices.ContainsFunc(b.Insts[len(b.Insts)-count:], func(in *mir.Inst) bool { return in.Flow == mir.Call }) {
			continue
		}
		for _, pair := range [][2]*mir.Block{{b, rival}, {rival, b}} {
			price := t.jumpCost(pair[1], count)
			if bytes-price > most && (price == 0 || !stays[pair[1].ID]) {
				most, length, keeper, loser = bytes-price, count, pair[0], pair[1]
			}
		}
	}
	if keeper != nil {
		t.merge(keeper, loser, length)
	}
	return keeper != nil
}

func (t *tailMerger) merge(keeper, loser *mir.Block, count int) {
	kept, lost := len(keeper.Insts)-count, len(loser.Insts)-count
	tail := &mir.Block{
		ID: len(t.following), Insts: slices.Clone(keeper.Insts[kept:]), Origin: keeper.Insts[kept].Origin, Depth: keeper.Depth,
		Next: keeper.Next, Pad: keeper.Pad, Notes: mir.Forget(slices.Concat(keeper.Notes, loser.Notes)),
	}
	// What either path's input wrote there is no longer known.
	for i, in := range tail.Insts {
		other := loser.Insts[lost+i]
		in.Notes, in.Merged, in.Reads = mir.Forget(slices.Concat(in.Disown(), other.Disown())), true, in.Reads|other.Reads
		in.Partial |= other.Partial
	}
	keeper.Insts, keeper.Next, keeper.Pad, keeper.Notes = keeper.Insts[:kept], tail, nil, nil
	loser.Insts, loser.Next, loser.Pad, loser.Notes = loser.Insts[:lost], tail, nil, nil
	t.following = append(t.following, t.following[keeper.ID])
	t.following[keeper.ID] = tail
}
