package semantics

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/verify/arm"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/mips"
)

// The memory of testdata/step.c: a page that ends with the code, and two that cannot run.
const (
	memoryStart = 0x14000000
	dataStart   = memoryStart + 0x1000
	memoryEnd   = memoryStart + 0x3000
	codeStart   = dataStart - 16
)

// state and outcome are the records of testdata/step.c.
type state [128]uint32

// The words of a state, after the general registers.
const statusWord, loWord, fpsrWord, pcWord, signalWord, codeWords = 32, 33, 34, 35, 36, 60

type outcome struct {
	state
	changes uint32
	changed [40]struct{ address, word uint32 }
}

// field is where a state has one of the validator's places.
type field struct {
	word int
	mask uint32
}

func (f field) most() uint32        { return f.mask >> bits.TrailingZeros32(f.mask) }
func (f field) get(s *state) uint32 { return s[f.word] & f.mask >> bits.TrailingZeros32(f.mask) }
func (f field) set(s *state, x uint32) {
	s[f.word] = s[f.word]&^f.mask | x<<bits.TrailingZeros32(f.mask)&f.mask
}

// machine is a processor, as the validator describes it and as QEMU runs it.
type machine struct {
	*cpu.Machine
	target toolchain.Target
	image  string
	thumb  bool
	places cpu.Set
	fields [cpu.FirstTemp]field
	// compared is the results of floating-point comparisons. An effect may read them
	// without saying so, since FloatStatus has every comparison in it.
	compared cpu.Set
}

// describe is the validator's view of the processor that an object is for.
func describe(t *testing.T, target toolchain.Target, path string) *cpu.Machine {
	t.Helper()
	file, err := object.Parse(toolchain.ReadFile(t, path))
	if err != nil {
		t.Fatal(err)
	}
	if target.IsMIPS() {
		return mips.New(file)
	}
	m, err := arm.New(file)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func newMachine(t *testing.T, target toolchain.Target, flags ...string) *machine {
	t.Helper()
	path := target.Compile(t, "testdata/step.c", append([]string{"-O1"}, flags...)...)
	m := &machine{Machine: describe(t, target, path), target: target, image: target.Link(t, path), thumb: target.Name == toolchain.Thumb2.Name}
	var status []field
	if target.IsMIPS() {
		m.places = cpu.Span(1, 31).Or(cpu.Span(cpu.FirstFloat, cpu.FirstFloat+31))
		if slices.Contains(flags, "-mfp64") {
			m.places = m.places.Or(cpu.Span(cpu.FirstFloat, cpu.FirstTemp-1))
		}
		status = []field{{statusWord, ^uint32(0)}, {loWord, ^uint32(0)}, {fpsrWord, 1 << 23}}
		for bit := 25; bit < 32; bit++ {
			status = append(status, field{fpsrWord, 1 << bit})
		}
		m.compared = cpu.Span(cpu.FirstStatus+2, cpu.FirstStatus+9)
		m.fields[cpu.FloatMode], m.fields[cpu.FloatStatus] = field{fpsrWord, 0x01000003}, field{fpsrWord, 0x0001f07c}
	} else {
		m.places, m.compared = cpu.Span(0, 14).Or(cpu.Span(cpu.FirstFloat, cpu.FirstTemp-1)), cpu.Of(cpu.FirstStatus+6)
		for bit := 31; bit >= 27; bit-- {
			status = append(status, field{statusWord, 1 << bit})
		}
		status = append(status, field{statusWord, 15 << 16}, field{fpsrWord, 15 << 28})
		m.fields[cpu.FloatMode], m.fields[cpu.FloatStatus] = field{fpsrWord, 0x07c00000}, field{fpsrWord, 0x0800009f}
	}
	for l := range m.places.All() {
		m.fields[l] = field{int(l), ^uint32(0)}
	}
	copy(m.fields[cpu.FirstStatus:], status)
	m.places = m.places.Or(cpu.Span(cpu.FirstStatus, cpu.FirstStatus+cpu.Loc(len(status))-1)).Or(m.Shared)
	return m
}

// executionBits is the bits of an ARM status register that hold the mode and the IT state.
func executionBits(p cpu.Position) uint32 {
	return uint32(p.Mode)<<5 | uint32(p.Block)>>2<<10 | uint32(p.Block)&3<<25
}

// encoding is an instruction in its setting. A 16-bit one is in the upper half of its word.
type encoding struct {
	word, slot uint32
	at         cpu.Position
}

// decode lays an instruction out, with breakpoints after it, and reads it.
func (m *machine) decode(b *cpu.Builder, e encoding) (*cpu.Code, cpu.Inst, bool) {
	const a32Break, thumbBreaks, mipsBreak, mipsJump = 0xe1200070, 0xbe00be00, 0xd, 4
	code, breakpoint := &cpu.Code{Bytes: make([]byte, 16)}, uint32(a32Break)
	switch {
	case m.thumb:
		breakpoint = thumbBreaks
		m.Order.PutUint32(code.Bytes[e.at.Offset:], bits.RotateLeft32(e.word, 16))
	case m.target.IsMIPS():
		breakpoint = mipsBreak
		m.Order.PutUint32(code.Bytes[4:], e.slot)
		if form, field := m.Form(mipsJump); e.word>>27 == 1 {
			code.Refs = []cpu.Ref{{Form: form, Field: field, Addend: field.Addend(e.word)}}
		}
		fallthrough
	default:
		m.Order.PutUint32(code.Bytes, e.word)
	}
	b.Reset()
	inst, ok := m.Decode(b, code, e.at)
	for at := inst.Next.Offset; ok && at <= 12; at += 4 {
		m.Order.PutUint32(code.Bytes[at:], breakpoint)
	}
	return code, inst, ok
}

// run has QEMU take one step from each state.
func (m *machine) run(t *testing.T, memory []byte, trials []*trial) []outcome {
	t.Helper()
	input := slices.Clone(memory)
	for _, c := range trials {
		input, _ = binary.Append(input, m.Order, c.before[:])
	}
	output := []byte(toolchain.Output(t, append(m.target.RunCommand(m.image), toolchain.WriteFile(t, "states", input))...))
	next := func() (word uint32) {
		if len(output) < 4 {
			t.Fatal("QEMU did not run every instruction")
		}
		word, output = m.Order.Uint32(output), output[4:]
		return word
	}
	outcomes := make([]outcome, len(trials))
	for i := range outcomes {
		o := &outcomes[i]
		for j := range o.state {
			o.state[j] = next()
		}
		o.changes = next()
		for j := range o.changed {
			o.changed[j].address, o.changed[j].word = next(), next()
		}
	}
	return outcomes
}
