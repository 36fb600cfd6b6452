// Package irtext lets tests be written in the IR's text form, with no compiler.
package irtext

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

type parser struct {
	mir.Dialect
	fn      *mir.Func
	symbols map[string]*object.Symbol
}

// syntaxError unwinds the parser.
type syntaxError string

func fail(format string, args ...any) { panic(syntaxError(fmt.Sprintf(format, args...))) }

var (
	blockLine = regexp.MustCompile(`^b\d+:$`)
	slotLine  = regexp.MustCompile(`^slot(\d+): (.*)$`)
	quoted    = `"(?:[^"\\]|\\.)*"`
	// A symbol's name may hold any of the separators.
	lineText    = regexp.MustCompile(`(?:` + quoted + `|[^|\n])+`)
	operandText = regexp.MustCompile(`;|(?:` + quoted + `|[^,;])+`)
	lastBracket = regexp.MustCompile(` \[([^"\[]*)\]$`)
	refText     = regexp.MustCompile(`^(` + quoted + `)([+-]\d+):(\d+)$`)
	slotText    = regexp.MustCompile(`^(&?)slot(\d+)([+-]\w+)?$`)
	dataText    = regexp.MustCompile(`^\{([0-9a-f]*)\}([+-]\w+)?$`)
	regText     = regexp.MustCompile(`^([=-]?)([^@ ]+)(?:@(\S+))?(?: (\w+) (\d+))?$`)
)

// lines splits a text at newlines and at bars, and drops the blanks.
func lines(text string) []string {
	var out []string
	for _, line := range lineText.FindAllString(text, -1) {
		if line = strings.TrimSpace(line); line != "" {
			out = append(out, line)
		}
	}
	return out
}

// Parse is the inverse of [mir.Func.Print], and links the function. To keep tests
// short, a bar also ends a line, "b0:" may be left out, and numbers may be hex.
// What Print leaves out (homes, hints, notes, a table's format) is zero.
func Parse(d mir.Dialect, text string) (fn *mir.Func, err error) {
	var line string
	defer func() {
		if cause := recover(); cause != nil {
			why, ok := cause.(syntaxError)
			if !ok {
				panic(cause)
			}
			fn, err = nil, fmt.Errorf("%q: %s", line, why)
		}
	}()
	p := &parser{d, &mir.Func{Blocks: []*mir.Block{{}}}, map[string]*object.Symbol{}}
	all := lines(text)
	for _, line = range all {
		if blockLine.MatchString(line) && line != "b0:" {
			if line != fmt.Sprintf("b%d:", len(p.fn.Blocks)) {
				fail("blocks must be numbered in order")
			}
			p.fn.Blocks = append(p.fn.Blocks, &mir.Block{})
		}
	}
	b := p.fn.Blocks[0]
	for _, line = range all {
		switch word, rest, _ := strings.Cut(line, " "); {
		case blockLine.MatchString(line):
			b = p.block(strings.TrimSuffix(line, ":"))
		case slotLine.MatchString(line):
			p.declare(slotLine.FindStringSubmatch(line))
		case word == "next":
			b.Next = p.block(rest)
		case word == "pad":
			b.Pad = p.block(rest)
		default:
			b.Insts = append(b.Insts, p.inst(line))
		}
	}
	p.fn.Link()
	return p.fn, nil
}

func number(text string) int32 {
	if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 0, 33)
	if err != nil {
		fail("%q is no number", text)
	}
	return int32(n)
}

func (p *parser) block(name string) *mir.Block {
	id, err := strconv.Atoi(strings.TrimPrefix(name, "b"))
	if err != nil || id < 0 || id >= len(p.fn.Blocks) {
		fail("no block %q", name)
	}
	return p.fn.Blocks[id]
}

var (
	shiftNames     = []string{mir.ShiftLSL: "lsl", mir.ShiftLSR: "lsr", mir.ShiftASR: "asr", mir.ShiftROR: "ror", mir.ShiftRRX: "rrx"}
	indexingNames  = []string{mir.PreIndexed: "pre", mir.PostIndexed: "post"}
	placementNames = []string{mir.Incoming: "incoming", mir.Outgoing: "outgoing", mir.Pinned: "pinned", mir.PinnedOutgoing: "pinned-outgoing"}
	flowNames      = []string{
		mir.Call: "call", mir.Jump: "jump", mir.Test: "test", mir.Switch: "switch",
		mir.Return: "return", mir.TailCall: "tailcall", mir.Halt: "halt",
	}
)

func indexOf(names []string, name string) int {
	i := slices.Index(names, name)
	if i < 0 {
		fail("unknown word %q", name)
	}
	return i
}

func (p *parser) declare(match []string) {
	if p.fn.Frame == nil {
		p.fn.Frame = &mir.Frame{}
	}
	s := p.fn.Frame.AddSlot(mir.Slot{Align: 4})
	if int(number(match[1])) != s.ID {
		fail("slots must be numbered in order")
	}
	for part := range strings.SplitSeq(match[2], ", ") {
		switch word, value, _ := strings.Cut(part, " "); word {
		case "size":
			s.Size = number(value)
		case "align":
			s.Align = number(value)
		case "private":
			s.Private = true
		case "origin":
			s.FromInput, s.Origin = true, number(value)
		case "offset":
			s.Placed, s.Offset = true, number(value)
		case "scalar":
			start, end, _ := strings.Cut(value, " ")
			s.Scalars = append(s.Scalars, mir.Extent{Start: number(start), End: number(end)})
		default:
			s.Placement = mir.Placement(indexOf(placementNames, part))
		}
	}
}

func (p *parser) inst(line string) *mir.Inst {
	in := &mir.Inst{}
	for match := lastBracket.FindStringSubmatch(line); match != nil; match = lastBracket.FindStringSubmatch(line) {
		line = strings.TrimSuffix(line, match[0])
		switch word, names, _ := strings.Cut(match[1], " "); word {
		case "reads":
			in.Reads = p.regs(names)
		case "writes":
			in.Writes = p.regs(names)
		default:
			in.Flow = mir.Flow(indexOf(flowNames, word))
		}
	}
	name, operands, _ := strings.Cut(line, " ")
	p.mnemonic(in, name)
	implicit := false
	for _, text := range operandText.FindAllString(operands, -1) {
		if text = strings.TrimSpace(text); text == ";" {
			implicit = true
		} else if text != "" {
			arg := p.operand(text)
			arg.Implicit = implicit
			// The spilled value that a legalized store carries is what it writes.
			arg.Def = arg.Def || arg.Kind == mir.KindSpill && in.Op.Is(mir.Stores)
			in.Args = append(in.Args, arg)
		}
	}
	return in
}

// mnemonic takes suffixes off a name, which may have dots of its own, until it is known.
func (p *parser) mnemonic(in *mir.Inst, name string) {
	for _, op := range []*mir.Op{mir.Copy, mir.Phi, mir.Entry, mir.Undef, p.OpByName(name)} {
		if op != nil && op.Name == name {
			in.Op = op
			return
		}
	}
	dot := strings.LastIndex(name, ".")
	if dot < 0 {
		fail("unknown operation %q", name)
	}
	p.mnemonic(in, name[:dot])
	for cond := mir.EQ; cond <= mir.LE; cond++ {
		if cond.String() == name[dot+1:] {
			in.Cond = cond
			return
		}
	}
	in.Indexing = mir.Indexing(indexOf(indexingNames, name[dot+1:]))
}

func (p *parser) operand(text string) mir.Operand {
	switch {
	case text == "anchor":
		return mir.AnchorAt(&mir.Anchor{})
	case strings.HasPrefix(text, "table"):
		table := &mir.Table{}
		for _, name := range strings.Fields(text)[1:] {
			table.Targets = append(table.Targets, p.block(name))
		}
		return mir.TableAt(table)
	case strings.HasPrefix(text, ".+"):
		return mir.Address(uint32(number(text[2:])))
	case blockLine.MatchString(text + ":"):
		return mir.BlockAt(p.block(text))
	case text[0] == '"':
		return mir.RefTo(p.ref(text))
	case text[0] == '{':
		return p.constant(text)
	case slotText.MatchString(text):
		return p.slot(slotText.FindStringSubmatch(text))
	case strings.IndexAny(strings.TrimPrefix(text, "-"), "0123456789") == 0:
		return mir.Imm(number(text))
	}
	return p.regOperand(text)
}

func (p *parser) ref(text string) *mir.Ref {
	match := refText.FindStringSubmatch(text)
	if match == nil {
		fail("malformed reference %s", text)
	}
	name, err := strconv.Unquote(match[1])
	if err != nil {
		fail("malformed name %s", match[1])
	}
	if p.symbols[name] == nil && name != "" {
		p.symbols[name] = &object.Symbol{Name: name}
	}
	return &mir.Ref{Symbol: p.symbols[name], Addend: number(match[2]), Type: uint32(number(match[3]))}
}

func (p *parser) constant(text string) mir.Operand {
	match := dataText.FindStringSubmatch(text)
	if match == nil {
		ref := p.ref(strings.TrimSuffix(text[1:], "}"))
		return mir.ConstAt(&mir.Const{Data: make([]byte, 4), Align: 4, Refs: []mir.PlacedRef{{Ref: *ref}}}, 0)
	}
	data, err := hex.DecodeString(match[1])
	if err != nil {
		fail("%v", err)
	}
	return mir.ConstAt(&mir.Const{Data: data, Align: 4}, number(match[2]))
}

func (p *parser) slot(match []string) mir.Operand {
	id := int(number(match[2]))
	if p.fn.Frame == nil || id >= len(p.fn.Frame.Slots) {
		fail("no slot%d", id)
	}
	if match[1] == "&" {
		return mir.SlotAt(p.fn.Frame.Slots[id], number(match[3]))
	}
	return mir.Spilled(p.fn.Frame.Slots[id], number(match[3]))
}

func (p *parser) regOperand(text string) mir.Operand {
	match := regText.FindStringSubmatch(text)
	if match == nil {
		fail("malformed operand %q", text)
	}
	arg := mir.Use(p.reg(match[2]))
	arg.Def, arg.Negated = match[1] == "=", match[1] == "-"
	arg.Shift, arg.Imm = mir.Shift(indexOf(shiftNames, match[4])), number(match[5])
	if match[3] != "" {
		return arg.In(p.reg(match[3]))
	}
	return arg
}

func (p *parser) reg(name string) mir.Reg {
	if digits, virtual := strings.CutPrefix(name, "%"); virtual {
		index, err := strconv.ParseUint(digits, 10, 20)
		if err != nil {
			fail("unknown register %q", name)
		}
		p.fn.Virtuals = max(p.fn.Virtuals, int(index)+1)
		return mir.Virtual(int(index))
	}
	r, ok := p.RegByName(name)
	if !ok {
		fail("unknown register %q", name)
	}
	return r
}

func (p *parser) regs(names string) (set mir.RegSet) {
	for name := range strings.FieldsSeq(names) {
		set |= p.reg(name).Set()
	}
	return set
}
