package encode

import (
	"cmp"
	"math"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A pool goes after the last barrier that its loads can all still see. Where there
// is no barrier in time, it becomes an island with a jump over it. One pool late
// shares the most constants, while one pool early keeps the most loads short; the
// encoder tries both.

// poolPolicy says how to place pools.
type poolPolicy struct {
	// near prefers a barrier that the short form of each load can see, or an island if
	// that keeps enough of them short.
	near bool
	// slack is how much reach to leave unused.
	slack int32
}

// poolPlacer walks the items, and drops a pool whenever it must.
type poolPlacer struct {
	*assembler
	poolPolicy
	// grown is the bytes of the pools so far, which offsets do not yet count.
	grown  int32
	placed map[mir.ConstKey]*item
	after  map[*item][]*item
}

func (a *assembler) placePools(policy poolPolicy) {
	p := &poolPlacer{assembler: a, poolPolicy: policy, placed: map[mir.ConstKey]*item{}, after: map[*item][]*item{}}
	for from := 0; from < len(a.items); {
		end := p.nextPlace(from)
		p.drop(a.items[from:end], end == len(a.items))
		from = end
	}
	a.splice(p.after)
}

// behind returns an earlier copy of an item's constant that the item can see, or nil.
func (p *poolPlacer) behind(it *item, c *mir.Const) *item {
	entry := p.placed[c.Key()]
	if entry != nil && entry.align >= c.Align && int32(it.offset)+p.grown-int32(entry.offset) <= p.Reach(it.inst).Behind-p.slack-64 {
		return entry
	}
	return nil
}

// nextPlace returns the index of the item that the next pool goes before.
func (p *poolPlacer) nextPlace(from int) int {
	const jumpAndPadding, loadsWorthAnIsland = 8, 4
	pending := map[mir.ConstKey]bool{}
	var bytes int32
	far, near := int32(math.MaxInt32), int32(math.MaxInt32)
	barrier, nearBarrier, gap, nearGap := 0, 0, 0, 0
	// shortUpTo holds, for each load that has a shorter form, how far that can see.
	var shortUpTo []int32
	var exclusiveUpTo int32
	for i := from; i < len(p.items); i++ {
		it := p.items[i]
		if c := p.needs(it); c != nil && p.behind(it, c) == nil {
			// Entries go in order of first use, so each load sees past those before its own.
			reach, at := p.Reach(it.inst), int32(it.offset)-bytes-int32(max(c.Align, 4))-int32(len(c.Data))+8
			if !pending[c.Key()] {
				pending[c.Key()], bytes = true, bytes+int32(alignUp(uint32(len(c.Data)), 4)+max(c.Align, 4)-4)
				near = min(near, at+reach.Near)
			}
			if far = min(far, at+reach.Ahead-p.slack); reach.Near < reach.Ahead {
				shortUpTo = append(shortUpTo, at+reach.Near)
			}
		}
		end := int32(it.offset + it.size)
		if end+2 > far {
			break
		}
		if exclusiveUpTo = it.exclusiveAfter(exclusiveUpTo); len(pending) == 0 {
			continue
		}
		if i+1 == len(p.items) || it.barrier {
			if barrier = i + 1; end+2 <= near {
				nearBarrier = barrier
			}
		} else if !p.items[i+1].glued && end >= exclusiveUpTo && end+jumpAndPadding <= far {
			if gap = i + 1; end+jumpAndPadding+p.slack <= near {
				nearGap = gap
			}
		}
	}
	if len(pending) == 0 {
		return len(p.items)
	}
	late := cmp.Or(barrier, gap, len(p.items))
	early, last := nearBarrier, p.items[late-1]
	lengthened := slices.DeleteFunc(shortUpTo, func(limit int32) bool { return int32(last.offset+last.size)+2 <= limit })
	if early == 0 && len(lengthened) >= loadsWorthAnIsland {
		early = nearGap
	}
	if p.hasChoice = p.hasChoice || early != 0 && early != late; p.near && early != 0 {
		return early
	}
	return late
}

// exclusiveAfter is how far a load-exclusive may still await its store, once the item has run. A
// jump over an island there could clear the monitor.
func (it *item) exclusiveAfter(before int32) int32 {
	const longestPair = 256
	switch {
	case it.inst == nil || !it.inst.Op.Is(mir.Exclusive):
		return before
	case it.inst.Op.Is(mir.Loads) && !it.inst.Op.Is(mir.Stores):
		return int32(it.offset) + longestPair
	}
	return 0
}

// drop makes the pool for a run of items, after the last of them.
func (p *poolPlacer) drop(run []*item, atEnd bool) {
	last := run[len(run)-1]
	var pool []*item
	own := map[mir.ConstKey]*item{}
	for _, it := range run {
		if c := p.needs(it); c != nil && p.behind(it, c) == nil && own[c.Key()] == nil {
			own[c.Key()] = &item{constant: c, size: uint32(len(c.Data))}
			pool = append(pool, own[c.Key()])
		}
	}
	for _, it := range run {
		if c := p.needs(it); c != nil {
			if it.entry = p.behind(it, c); it.entry == nil {
				it.entry = own[c.Key()]
			}
			it.entry.align = max(it.entry.align, c.Align, 4)
		}
	}
	if len(pool) == 0 {
		return
	}
	start := last.offset + last.size + uint32(p.grown)
	offset := start
	for _, entry := range pool {
		entry.offset = alignUp(offset, entry.align)
		offset, p.placed[entry.constant.Key()] = entry.offset+entry.size, entry
	}
	p.grown += int32(offset - start)
	pool = append(pool, &item{align: 2})
	if !last.barrier && !atEnd {
		past := p.newBlock()
		serves := run[len(run)-1-slices.IndexFunc(reversed(run), func(it *item) bool { return it.inst != nil })].serves
		jump := p.instItem(p.Jump(past), serves, ^mir.RegSet(0))
		jump.inst.Origin = serves.Origin
		p.firstSize(jump)
		pool = slices.Concat([]*item{jump}, pool, []*item{p.labelItem(past)})
		p.grown += int32(jump.size)
	}
	p.after[last] = append([]*item{last}, pool...)
}

func reversed(items []*item) []*item {
	out := slices.Clone(items)
	slices.Reverse(out)
	return out
}
