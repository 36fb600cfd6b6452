package semantics

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

var (
	rounds    = flag.Int("rounds", 1, "how many batches of instructions to run on each processor")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first batch")
)

func TestInstructionsMeanWhatQEMUDoes(t *testing.T) {
	for _, c := range []struct {
		name    string
		target  toolchain.Target
		flags   []string
		classes []class
	}{
		{"a32", toolchain.A32, nil, slices.Concat(a32Classes, coprocessorClasses(0))},
		{"thumb", toolchain.Thumb2, nil, slices.Concat(thumbClasses, coprocessorClasses(0xe0000000))},
		{"mipsel", toolchain.MIPSEL, []string{"-mfp32"}, mipsClasses},
		{"mips", toolchain.MIPS, []string{"-mfp32"}, mipsClasses},
		{"mips-fp64", toolchain.MIPS, []string{"-mfp64"}, mipsClasses[slices.IndexFunc(mipsClasses, func(c class) bool { return c.name == "movf, movt" }):]},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m, total := newMachine(t, c.target, c.flags...), tally{}
			for round := range uint64(*rounds) {
				b := newBatch(m, *firstSeed+round)
				for _, class := range c.classes {
					b.addClass(class)
				}
				b.check(t, total)
			}
			for _, class := range c.classes {
				if total[class.name] == 0 && class.weight > 0 {
					t.Errorf("no instruction of the class %q was compared", class.name)
				}
			}
			t.Logf("%d classes, %d runs: %d interpreted, %d uninterpreted, %d with a false condition, %d trapped; %d uninterpreted results met again",
				len(c.classes), total[runs], total[interpreted], total[uninterpreted], total[skipped], total[trapped], total[metAgain])
			if c.name != "mips-fp64" {
				newBatch(m, *firstSeed).checkClassesAreAll(t, c.classes)
			}
		})
	}
}

// tally counts the compared runs by class, and all runs by these names.
type tally map[string]int

const runs, interpreted, uninterpreted, skipped, trapped, metAgain = "runs", "interpreted", "uninterpreted", "skipped", "trapped", "met again"

// batch is the trials of one run of QEMU.
type batch struct {
	predictor
	r      *rand.Rand
	trials []*trial
	// seen is what QEMU first made of each uninterpreted term.
	seen map[term.Term]sighting
}

type sighting struct {
	value string
	by    *trial
}

func newBatch(m *machine, seed uint64) *batch {
	b := &batch{predictor: predictor{machine: m, memory: make([]byte, memoryEnd-memoryStart)}, r: rand.New(rand.NewPCG(seed, 1)), seen: map[term.Term]sighting{}}
	b.Reset(0)
	for word := range slices.Chunk(b.memory, 4) {
		m.Order.PutUint32(word, [...]uint32{anyValue(b.r), b.r.Uint32(), addressValue(b.r)}[b.r.IntN(3)])
	}
	return b
}

// draw makes an encoding of a class. Fields of all zeros or all ones are often special.
func (b *batch) draw(c class) encoding {
	word := b.r.Uint32()
	for range b.r.IntN(4) {
		field := uint32(15) << (4 * b.r.IntN(8))
		if b.target.IsMIPS() {
			field = 31 << (6 + 5*b.r.IntN(4))
		}
		word = word&^field | field*b.r.Uint32N(2)
	}
	e := encoding{word: word&^c.mask | c.value}
	switch {
	case b.thumb:
		if e.at = (cpu.Position{Mode: 1, Offset: 2 * b.r.Uint32N(2)}); b.r.IntN(3) == 0 {
			e.at.Block = uint8(b.r.IntN(14)<<4 | [...]int{8, 1 + b.r.IntN(15)}[b.r.IntN(2)]) // Only the last may jump.
		}
	case b.target.IsMIPS():
		// An addiu, lw or sw in the delay slot, often on a register of the branch.
		e.slot = [...]uint32{9, 9, 35, 43}[b.r.IntN(4)]<<26 | b.r.Uint32()&0x03e000fc | [...]uint32{word >> 21, word >> 16, 31, word}[b.r.IntN(4)]&31<<16
	case c.mask>>28 == 0 && b.r.IntN(2) == 0:
		e.word = e.word&^(15<<28) | 14<<28
	}
	return e
}

func (b *batch) add(name string, e encoding, seed uint64) *trial {
	// QEMU's Linux emulates an FPA as coprocessors 1 and 2, whose registers outlast a trial.
	if number := e.word >> 8 & 15; b.Modes && e.word>>26&3 == 3 && (number == 1 || number == 2) && e.word>>24&15 != 15 && (!b.thumb || e.word>>29 == 7) {
		return nil
	}
	c := b.predict(e, seed, b.r)
	if c != nil {
		c.class, b.trials = name, append(b.trials, c)
	}
	return c
}

func (b *batch) addClass(c class) {
	const perWeight, patience = 50, 200
	for found, idle, tries := 0, 0, 0; found < perWeight*c.weight && tries < patience*perWeight*c.weight; tries++ {
		e, seed := b.draw(c), b.r.Uint64()
		first := b.add(c.name, e, seed)
		if first == nil {
			continue
		}
		// A false condition suits any state, and would crowd out the accesses and the jumps.
		if first.skipped {
			if idle++; idle > found/4 {
				idle, b.trials = idle-1, b.trials[:len(b.trials)-1]
			}
			continue
		}
		// The same inputs must give the same results when all else differs, and in any
		// neighbouring encoding that is taken for the same function.
		if found++; first.open {
			found++
			b.add(c.name, e, seed)
			near := e
			near.word ^= 1 << b.r.IntN(32)
			b.add("a neighbour of "+c.name, near, seed)
		}
	}
}

func (b *batch) check(t *testing.T, total tally) {
	t.Helper()
	const mostReports = 3
	reports := map[string]int{}
	for i, o := range b.run(t, b.memory, b.trials) {
		c := b.trials[i]
		if problem := b.compare(c, &o, total); problem != "" {
			if reports[c.class]++; reports[c.class] <= mostReports {
				t.Errorf("%s: %08x (slot %08x, at %+v): %s", c.class, c.word, c.slot, c.at, problem)
			}
		}
	}
}

// agrees says how QEMU's value differs from what an uninterpreted term was before.
func (b *batch) agrees(c *trial, x term.Term, value string, total tally) string {
	first, ok := b.seen[x]
	if !ok {
		b.seen[x] = sighting{value, c}
		return ""
	}
	if total[metAgain]++; first.value != value {
		return fmt.Sprintf("is %s, but was %s from the same term in %08x", value, first.value, first.by.word)
	}
	return ""
}

func (b *batch) compare(c *trial, o *outcome, total tally) string {
	const sigill = 4
	total[runs]++
	stopped := o.state[pcWord] == c.before[pcWord]
	if stopped {
		// What is uninterpreted is equal only to itself, so it need not exist.
		if total[trapped]++; o.state[signalWord] == sigill && (c.open || c.skipped) {
			return ""
		}
		if c.effect == 0 {
			return fmt.Sprintf("QEMU raises signal %d", o.state[signalWord])
		}
	}
	if c.effect != 0 {
		if problem := b.agrees(c, b.Do(term.Apply, c.effect, c.effect), fmt.Sprintf("trap %t, stores %x", stopped, o.changed[:o.changes]), total); problem != "" || stopped {
			return problem
		}
	} else if problem := b.compareStores(c, o); problem != "" {
		return problem
	}
	switch {
	case c.skipped:
		total[skipped]++
	case c.open:
		total[uninterpreted]++
		total[c.class]++
	default:
		total[interpreted]++
		total[c.class]++
	}
	if want := codeStart + c.next.Offset; o.state[pcWord] != want {
		return fmt.Sprintf("QEMU goes to %#x, not %#x", o.state[pcWord], want)
	}
	if got := o.state[statusWord] & executionBits(cpu.Position{Mode: 1, Block: 0xff}); b.Modes && got != executionBits(c.next) {
		return fmt.Sprintf("the mode and IT state are %#x, not %#x", got, executionBits(c.next))
	}
	for l := range b.places.All() {
		got, want := b.fields[l].get(&o.state), b.fields[l].get(&c.before)
		x, written := c.after[l]
		if x == spoilt {
			continue
		}
		if k, known := b.Value(x); known {
			want = k
		} else if written {
			if problem := b.agrees(c, x, fmt.Sprintf("%#x", got), total); problem != "" {
				return b.Name(l) + " " + problem
			}
			continue
		}
		if got != want {
			return fmt.Sprintf("%s (place %d, written: %t) is %#x, not %#x", b.Name(l), l, written, got, want)
		}
	}
	return ""
}

func (b *batch) compareStores(c *trial, o *outcome) string {
	got, want := map[uint32]byte{}, maps.Clone(c.stores)
	for _, change := range o.changed[:o.changes] {
		var word [4]byte
		b.Order.PutUint32(word[:], change.word)
		for i, x := range word {
			got[change.address+uint32(i)] = x
		}
	}
	unchanged := func(address uint32, x byte) bool { return b.memory[address-memoryStart] == x }
	maps.DeleteFunc(got, unchanged)
	if maps.DeleteFunc(want, unchanged); !maps.Equal(got, want) {
		return fmt.Sprintf("QEMU stores %x, not %x", got, want)
	}
	return ""
}

// checkClassesAreAll looks for encodings that the decoder knows and no class has.
func (b *batch) checkClassesAreAll(t *testing.T, classes []class) {
	t.Helper()
	var strays []uint32
	for range 200_000 {
		e := b.draw(class{})
		if slices.ContainsFunc(classes, func(c class) bool { return e.word&c.mask == c.value }) {
			continue
		}
		if _, _, known := b.decode(&b.builder, e); known {
			strays = append(strays, e.word)
		}
	}
	if len(strays) > 0 {
		t.Errorf("the decoder knows encodings that are in no class, such as %08x", strays[:min(len(strays), 20)])
	}
}
