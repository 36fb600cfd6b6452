package linkdriver

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/lazy"
)

// place is a stretch of an output section with no script symbol or fixed address
// inside. A program may copy, protect or erase whatever lies between two of those, so
// code is shared only within one.
type place struct {
	output string
	// stretch is unique in its map.
	stretch int
}

// placed is an input section as a map file lists it.
type placed struct {
	file, name string
	size       uint32
	place
	// opens says that its bytes are the first of its place.
	opens bool
	// symbols has the global names that the linker resolved to this section. lld lists
	// local ones too.
	symbols []string
}

type outputSection struct {
	name string
	size uint32
}

// linkMap is what a linker did, by its own account.
type linkMap struct {
	outputs  []outputSection
	sections []*placed
	// stretch is the current one, and opened the last that has bytes.
	stretch, opened int
}

func parseMap(text string) *linkMap {
	m := &linkMap{}
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	if strings.HasPrefix(strings.TrimSpace(lines[0]), "VMA ") {
		m.readLLD(lines[1:])
	} else {
		m.readGNU(lines[slices.Index(lines, "Linker script and memory map")+1:])
	}
	return m
}

func hex(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 16, 64) // the patterns pass only digits
	return uint32(n)
}

func (m *linkMap) addOutput(name, size string) {
	m.stretch++
	m.outputs = append(m.outputs, outputSection{name, hex(size)})
}

func (m *linkMap) addSection(file, name, size string) {
	if len(m.outputs) == 0 {
		return
	}
	where := place{m.outputs[len(m.outputs)-1].name, m.stretch}
	p := &placed{file: file, name: name, size: hex(size), place: where}
	if p.size > 0 && m.opened != m.stretch {
		p.opens, m.opened = true, m.stretch
	}
	m.sections = append(m.sections, p)
}

func (m *linkMap) addSymbol(name string) {
	if len(m.sections) > 0 {
		last := m.sections[len(m.sections)-1]
		last.symbols = append(last.symbols, name)
	}
}

func (m *linkMap) addStatement(text string) {
	if strings.Contains(text, "=") && !strings.HasPrefix(text, ". = ALIGN") && !strings.HasPrefix(text, "ASSERT") {
		m.stretch++
	}
}

var (
	gnuExtent    = lazy.Regexp(`^(.*?) +0x[0-9a-f]+ +0x([0-9a-f]+)(?: (.*))?$`)
	gnuStatement = lazy.Regexp(`^ {16}(?:0x[0-9a-f]+|\[!provide\]) {16,}([^ ].*)$`)
	gnuDatum     = lazy.Regexp(`^(BYTE|SHORT|LONG|S?QUAD|ASCIZ) 0x`)
	lldLine      = lazy.Regexp(`^ *[0-9a-f]+ +[0-9a-f]+ +([0-9a-f]+) +\d+ ( *)(.*)$`)
)

// readGNU goes by indentation. Output sections start a line, input sections follow
// one space, and a long name has a line of its own.
func (m *linkMap) readGNU(lines []string) {
	for i, line := range lines {
		if !strings.Contains(line, "0x") && !strings.Contains(line, "[!provide]") {
			continue
		}
		if statement := gnuStatement().FindStringSubmatch(line); statement != nil && !strings.HasPrefix(statement[1], "0x") {
			if text := statement[1]; strings.Contains(text, " ") {
				m.addStatement(text)
			} else {
				m.addSymbol(text)
			}
			continue
		}
		extent := gnuExtent().FindStringSubmatch(line)
		if extent == nil {
			continue
		}
		name, size, file := extent[1], extent[2], extent[3]
		if name == "" && i > 0 {
			name = lines[i-1]
		}
		switch name, isInput := strings.CutPrefix(name, " "); {
		case name == "*fill*" || gnuDatum().MatchString(file):
		case !isInput:
			m.addOutput(name, size)
		case file != "":
			m.addSection(file, name, size)
		}
	}
}

func (m *linkMap) readLLD(lines []string) {
	const inputIndent = 8
	for _, line := range lines {
		fields := lldLine().FindStringSubmatch(line)
		if fields == nil {
			continue
		}
		size, indent, text := fields[1], len(fields[2]), fields[3]
		split := strings.LastIndex(text, ":(")
		switch {
		case indent > inputIndent:
			m.addSymbol(text)
		case indent == inputIndent && split >= 0:
			name := strings.TrimSuffix(text[split+2:], ")")
			name, _, _ = strings.Cut(name, "+0x") // .eh_frame is listed in pieces
			m.addSection(text[:split], name, size)
		case indent == 0 && !strings.Contains(text, " "):
			m.addOutput(text, size)
		default:
			m.addStatement(text)
		}
	}
}

// synthetic reports whether the linker made the section itself.
func (p *placed) synthetic() bool {
	return p.file == "linker stubs" || p.file == "<internal>" || strings.HasSuffix(p.file, " (symbol from plugin)")
}

func (p *placed) String() string { return fmt.Sprintf("section %s of %s", p.name, p.file) }

func (m *linkMap) hasOutput(name string) bool {
	return slices.ContainsFunc(m.outputs, func(o outputSection) bool { return o.name == name && o.size > 0 })
}

// bytes is the size of the output, less what only tools read.
func (m *linkMap) bytes() (total int64) {
	for _, o := range m.outputs {
		if !describesOnly(o.name) {
			total += int64(o.size)
		}
	}
	return total
}

func describesOnly(section string) bool {
	return slices.ContainsFunc([]string{".debug", ".zdebug", ".stab", ".comment", ".symtab", ".strtab", ".shstrtab", ".ARM.attributes", ".gnu.attributes", ".pdr", ".mdebug"},
		func(prefix string) bool { return strings.HasPrefix(section, prefix) })
}
