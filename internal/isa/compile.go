package isa

import (
	"fmt"
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// compiler reads the notation of rows.
type compiler struct {
	dialect *Dialect
	coders  map[string]*Coder

	row     *Row
	letters [128]uint32 // the bits that each letter of the row's pattern marks
	unread  uint32      // the lettered bits that nothing has claimed yet
}

func newCompiler(d *Dialect) *compiler {
	unsigned := Unsigned()
	c := &compiler{dialect: d, coders: map[string]*Coder{"": &unsigned}}
	for name, coder := range d.Coders {
		c.coders[name] = &coder
	}
	return c
}

func (c *compiler) fail(format string, args ...any) {
	panic(fmt.Sprintf("isa: row %q %q: %s", c.row.Names, c.row.Pattern, fmt.Sprintf(format, args...)))
}

// appendForms compiles a row into a form for each of its names.
func (c *compiler) appendForms(forms []*form, row *Row) []*form {
	c.row = row
	l := &layout{size: c.readPattern(), needs: row.Needs, attrs: row.Attrs, outline: 1, list: -1}
	l.fixed = c.letters['0'] | c.letters['1'] | c.letters['o']
	l.flagsBit, l.annulBit = c.claim('S'), c.claim('L')
	l.cond.appendMask(c.claim('c'))
	switch {
	case row.Attrs&PreIndexed != 0:
		l.indexing = mir.PreIndexed
	case row.Attrs&PostIndexed != 0:
		l.indexing = mir.PostIndexed
	}
	operands, rules, _ := strings.Cut(row.Operands, ";")
	c.readOperands(l, operands)
	c.readRules(l, rules)

	var selector field
	selector.appendMask(c.claim('o'))
	if c.unread != 0 {
		c.fail("nothing reads bits %#x", c.unread)
	}
	var choice uint32
	for name := range strings.FieldsSeq(row.Names) {
		if !selector.holds(choice) {
			c.fail("too many names")
		}
		if name != "-" {
			op := c.dialect.Ops.Named(name)
			bits := c.letters['1'] | selector.scatter(choice)
			forms = append(forms, &form{layout: l, op: op, family: c.dialect.Ops.Family(op), bits: bits})
		}
		choice++
	}
	return forms
}

// readPattern fills in letters, and returns the size in bytes.
func (c *compiler) readPattern() int {
	clear(c.letters[:])
	c.unread = 0
	width := 0
	for _, letter := range []byte(c.row.Pattern) {
		if letter == ' ' {
			continue
		}
		bit := uint32(1<<31) >> width
		c.letters[letter] |= bit
		if letter > '1' {
			c.unread |= bit
		}
		width++
	}
	if width != 16 && width != 32 {
		c.fail("%d bits", width)
	}
	return width / 8
}

func (c *compiler) claim(letter byte) uint32 {
	c.unread &^= c.letters[letter]
	return c.letters[letter]
}

func (c *compiler) readOperands(l *layout, text string) {
	if text == "" {
		return
	}
	l.operands = make([]operand, 0, strings.Count(text, ",")+1)
	for spec := range strings.SplitSeq(text, ", ") {
		o, index := c.operand(spec), len(l.operands)
		if o.kind == registerList {
			l.list = index
		}
		if o.kind == register && len(o.number.runs) > 0 {
			for _, earlier := range l.registersIn(&o.number) {
				l.ties[0].same = append(l.ties[0].same, [2]uint8{earlier, uint8(index)})
			}
		}
		l.operands, l.outline = append(l.operands, o), l.outline.then(o.kind == register)
	}
}

// registersIn is the indexes of the general register operands that a field names.
func (l *layout) registersIn(f *field) (indexes []uint8) {
	for i := range l.operands {
		o := &l.operands[i]
		if o.kind == register && o.class.First.IsGeneral() && o.number.constant == f.constant && slices.Equal(o.number.runs, f.runs) {
			indexes = append(indexes, uint8(i))
		}
	}
	return indexes
}

func (c *compiler) readRules(l *layout, text string) {
	for rule := range strings.FieldsSeq(text) {
		if left, right, ok := strings.Cut(rule, "=="); ok {
			l.repeat, l.repeated = c.field(left), c.field(right)
			continue
		}
		left, right, _ := strings.Cut(rule, "!=")
		a, b := c.field(left), c.field(right)
		before := len(l.ties[0].differ)
		for _, i := range l.registersIn(&a) {
			for _, j := range l.registersIn(&b) {
				l.ties[0].differ = append(l.ties[0].differ, [2]uint8{min(i, j), max(i, j)})
			}
		}
		if len(l.ties[0].differ) == before || l.list >= 0 && int(l.ties[0].differ[before][1]) > l.list {
			c.fail("bad rule %q", rule)
		}
	}
	// Shapes share these slices, so an append must not find room in them.
	straight := ties{slices.Clip(l.ties[0].same), slices.Clip(l.ties[0].differ)}
	l.ties = [2]ties{straight, {swapPairs(straight.same), swapPairs(straight.differ)}}
}

func swapPairs(pairs [][2]uint8) [][2]uint8 {
	swapped := slices.Clip(slices.Clone(pairs))
	for k, pair := range pairs {
		i, j := uint8(swap(int(pair[0]), 1)), uint8(swap(int(pair[1]), 1))
		swapped[k] = [2]uint8{min(i, j), max(i, j)}
	}
	return swapped
}

func (c *compiler) operand(spec string) (o operand) {
	spec, o.def = strings.CutPrefix(spec, "=")
	switch spec[0] {
	case '#':
		o.kind = immediate
		o.coder, o.value = c.coded(spec[1:])
	case '@':
		o.kind = address
		o.coder, o.value = c.coded(spec[1:])
	case '{':
		o.kind = registerList
		o.class, spec = c.class(spec[1 : len(spec)-1])
		o.coder, o.value = c.coded(spec)
		if o.class.First.IsGeneral() {
			o.class.Numbers &= o.value.variable
		}
	default:
		spec, modifier, modified := strings.Cut(spec, "<")
		if modified {
			o.coder, o.value = c.coded(modifier)
		}
		o.class, o.number = c.register(spec)
	}
	return o
}

func (c *compiler) register(spec string) (Class, field) {
	if r, ok := c.dialect.Registers[spec]; ok {
		return Class{Numbers: 1 << r}, field{constant: uint32(r)}
	}
	class, spec := c.class(spec)
	number := c.field(spec)
	for n := range uint32(32) {
		if !number.holds(n) {
			class.Numbers &^= 1 << n
		}
	}
	return class, number
}

// class reads the class that spec may start with, and returns the rest.
func (c *compiler) class(spec string) (Class, string) {
	name, rest, named := strings.Cut(spec, ".")
	if !named {
		name, rest = "", spec
	}
	class, ok := c.dialect.Classes[name]
	if !ok {
		c.fail("no class %q", name)
	}
	return class, rest
}

func (c *compiler) coded(spec string) (*Coder, field) {
	name, letters, named := strings.Cut(strings.TrimSuffix(spec, ")"), "(")
	if !named {
		name, letters = "", spec
	}
	coder := c.coders[name]
	if coder == nil {
		c.fail("no coder %q", name)
	}
	return coder, c.field(letters)
}

func (c *compiler) field(letters string) (f field) {
	for _, letter := range []byte(letters) {
		switch {
		case letter == '0' || letter == '1':
			f.appendBit(uint32(letter - '0'))
		case c.letters[letter] == 0:
			c.fail("no field %q", letter)
		default:
			f.appendMask(c.claim(letter))
		}
	}
	return f
}
