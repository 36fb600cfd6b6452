package dwarfedit

import (
	"debug/dwarf"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// This file holds what must be known of GDB for it to show a rewritten program
// as it showed the original.

// gdbLines predicts which row GDB reports for an address. That is not always
// the last: GDB prefers a statement to what follows it at the same address,
// and it ignores some rows because of the rows before them.
type gdbLines struct {
	shown row
	// previous is the line of the last row, and accepted that of the last one not ignored.
	previous, accepted sourceLine
	// discriminated says that a row has had a discriminator since the line last changed.
	discriminated bool
}

// read takes in the rows at the next address.
func (g *gdbLines) read(rows []row) {
	var sawStmt, showsStmt bool
	for _, r := range rows {
		g.discriminated = r.discriminator != 0 || g.discriminated && r.sourceLine == g.previous
		g.previous = r.sourceLine
		changesFile := r.file != g.accepted.file
		isIgnored := r.line == 0 || changesFile && sawStmt && !r.has(isStmt)
		sawStmt = sawStmt || r.has(isStmt)
		if isIgnored || g.discriminated && r.sourceLine == g.accepted {
			continue
		}
		g.accepted = r.sourceLine
		if r.has(isStmt) || !showsStmt || changesFile {
			g.shown, showsStmt = r, r.has(isStmt)
		}
	}
}

// insist extends the rows for the next address, if that is needed for GDB to
// report the wanted line there. The last row keeps its line.
func (g *gdbLines) insist(rows []row, wanted row) []row {
	trial := *g
	if trial.read(rows); trial.shown.sourceLine == wanted.sourceLine || wanted.line == 0 {
		return rows
	}
	other, last := trial.shown, rows[len(rows)-1]
	other.flags, wanted.flags, last.flags = 0, isStmt, 0
	if other.line != 0 {
		rows = append(rows, other) // so that the wanted row is no repeat
	}
	return append(rows, wanted, last)
}

// markUnoptimizedUnits keeps breakpoints on functions after their prologues.
//
// GDB puts them at the very entry in a unit that has a location list and whose
// producer gives a version of GCC, trusting all locations to hold there too.
// Those from -O0 do not, and now some may become lists. So such a unit gets a
// word in front of its version. Its line table is also told where each prologue
// ends, since the second row, which GDB would go by, may be deleted or displaced.
func (r *rewriter) markUnoptimizedUnits() {
	if !r.altered {
		return
	}
	for _, u := range r.data.Units {
		if !u.FromGCC() || u.Has(hasLocationList) {
			continue
		}
		r.marked[u] = true
		for e := range u.Entries() {
			if e.Tag != dwarf.TagSubprogram {
				continue
			}
			if ranges, _ := e.Ranges(); len(ranges) > 0 {
				r.markSecondRow(ranges[0])
			}
		}
	}
}

func hasLocationList(e *dwarfobj.Entry) bool {
	a := e.Attr(dwarf.AttrLocation)
	return a != nil && a.IsLocationList()
}

// markSecondRow marks the end of a function's prologue, unless that is done.
func (r *rewriter) markSecondRow(code dwarfobj.Range) {
	s, ok := r.sequences.at(code.Start())
	if !ok {
		return
	}
	from := func(address uint32) int {
		return sort.Search(len(s.rows), func(i int) bool { return s.rows[i].address >= address })
	}
	rows := s.rows[from(code.Begin):from(code.End)]
	if len(rows) > 1 && !slices.ContainsFunc(rows, func(r row) bool { return r.has(prologueEnd) }) {
		rows[1].flags |= prologueEnd
	}
}

// markedProducer turns "GNU C17 12.2.0 -g" into "GNU C17 zrelink 12.2.0 -g".
func markedProducer(producer string) string {
	words := strings.Split(producer, " ")
	if !slices.Contains(words, dwarfobj.RewrittenMark) {
		words = slices.Insert(words, min(2, len(words)), dwarfobj.RewrittenMark)
	}
	return strings.Join(words, " ")
}
