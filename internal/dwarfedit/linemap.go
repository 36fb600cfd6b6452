package dwarfedit

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/scratch"
)

// A line table says two things. The last row at or before an address gives that
// address its line, and each row marked is_stmt is a place for a breakpoint.
// When code is reordered, the first must follow every instruction and the second
// must not multiply. So the rows at one old address (a group) go as they are to
// one point, their owner: the first survivor of the code that they covered.
// Wherever else that code resumes, the last of them is restated as no statement.

// rowGroup is the rows at one old address.
type rowGroup struct {
	rows    []row
	address uint32
	// shown is the row that GDB reported for the group's code.
	shown row
	// owner is the point that gets the rows, or noPoint if all their code is gone.
	owner int
	// adopted holds statements whose own code is gone, and which start here instead.
	adopted []row
}

const noPoint = -1

func (g *rowGroup) last() row { return g.rows[len(g.rows)-1] }

// restated returns the row that resumes the group's line.
func (g *rowGroup) restated() row {
	r := g.last()
	r.flags = 0
	return r
}

// lineMapper writes the new sequences for old ones, a function at a time.
type lineMapper struct {
	out     *lineWriter
	finder  *pointFinder
	section *object.Section
	// unread is the old rows that are not yet in groups. oldGDB has read the others.
	unread []row
	oldGDB gdbLines
	groups []rowGroup
	// end is that of the new sequence, if one is open. gdb has read its rows.
	end  uint32
	open bool
	gdb  gdbLines

	// These are working space.
	groupOf []int
	rows    []row
}

// follow writes the new sequences for code with that layout, or with none if it is unchanged.
func (m *lineMapper) follow(old sequence, l *layout) {
	if l == nil {
		m.out.sequence(old)
		return
	}
	m.section, m.unread, m.oldGDB, m.groups = old.Section, old.rows, gdbLines{}, m.groups[:0]
	for f, part := range l.parts(old.Range) {
		if f.onlyMoved() {
			m.shift(f, part)
		} else if !f.Vanished() {
			m.rebuild(f, part)
		}
	}
	m.close()
}

// groupAt returns the index of the group in force at an old offset. That is most often
// the one that is given as near, or the next.
func groupAt(groups []rowGroup, old uint32, near int) int {
	for i := near; i < near+2 && i+1 < len(groups); i++ {
		if groups[i].address <= old && old < groups[i+1].address {
			return i
		}
	}
	return max(sort.Search(len(groups), func(i int) bool { return groups[i].address > old })-1, 0)
}

// groupsIn returns the groups in force in an old range, which is past the last one asked for.
func (m *lineMapper) groupsIn(part dwarfobj.Range) []rowGroup {
	m.groups = append(m.groups[:0], m.groups[max(len(m.groups)-1, 0):]...)
	last := max(part.End, part.Begin+1) - 1
	for len(m.unread) > 0 && (m.unread[0].address <= last || len(m.groups) == 0) {
		address, n := m.unread[0].address, 1
		for n < len(m.unread) && m.unread[n].address == address {
			n++
		}
		if address <= part.Begin {
			m.groups = m.groups[:0]
		}
		m.oldGDB.read(m.unread[:n])
		m.groups, m.unread = append(m.groups, rowGroup{rows: m.unread[:n], address: address, shown: m.oldGDB.shown}), m.unread[n:]
	}
	return m.groups
}

// cover takes new code into the open sequence, or else starts one.
func (m *lineMapper) cover(f *function, begin, end uint32) {
	if !m.open || !f.adjoins(m.end, begin) {
		m.close()
		m.out.begin(m.section)
		m.open, m.gdb = true, gdbLines{}
	}
	m.end = end
}

func (m *lineMapper) close() {
	if m.open {
		m.out.end(m.end)
	}
	m.open = false
}

func (m *lineMapper) add(address uint32, rows []row) {
	for _, r := range rows {
		r.address = address
		m.out.row(r)
	}
	m.gdb.read(rows)
}

func (m *lineMapper) shift(f *function, part dwarfobj.Range) {
	m.cover(f, f.shift(part.Begin), f.shift(part.End))
	for _, g := range m.groupsIn(part) {
		if g.address < part.Begin {
			m.add(f.shift(part.Begin), []row{g.restated()})
		} else {
			m.add(f.shift(g.address), g.rows)
		}
	}
}

func (m *lineMapper) rebuild(f *function, part dwarfobj.Range) {
	points := m.finder.within(f.byOrigin, part.Begin, part.End)
	groups := m.groupsIn(part)
	groupOf := m.assignOwners(f, points, groups)
	adoptOrphans(groups)
	if len(points) > 0 && part.Begin == f.OldStart && groups[0].owner == noPoint {
		// GDB takes a function's first row for its prologue, even if that is now empty.
		first := &groups[groupOf[0]]
		first.owner, first.adopted = points[0], slices.Concat(groups[0].rows, first.adopted)
	}
	bodyStarts := findBodyStarts(f, points, groups)

	rows := m.rows
	for n := 0; n < len(points); {
		first, g := points[n], &groups[groupOf[n]]
		hasCall := f.points[first].inOldCallee()
		// Take the run of points for which one set of rows will do.
		last := first
		for n++; n < len(points) && points[n] == last+1 && &groups[groupOf[n]] == g; n++ {
			if points[n] == g.owner || slices.Contains(bodyStarts, points[n]) {
				break
			}
			last++
			hasCall = hasCall || f.points[last].inOldCallee()
		}
		p := &f.points[first]
		m.cover(f, p.begin, f.points[last].end)

		if first == g.owner {
			p.hasRows, p.rowsFrom, p.firstView = true, g.address, uint32(len(g.adopted))
			rows = append(append(rows[:0], g.adopted...), g.rows...)
		} else {
			rows = append(rows[:0], g.restated())
		}
		markBodyStart(rows, slices.Contains(bodyStarts, first))
		if hasCall {
			rows = m.gdb.insist(rows, g.shown)
		}
		m.add(p.begin, rows)
	}
	m.rows = rows
}

// assignOwners chooses each group's owner, and returns the group of each point.
func (m *lineMapper) assignOwners(f *function, points []int, groups []rowGroup) (groupOf []int) {
	for i := range groups {
		groups[i].owner, groups[i].adopted = noPoint, nil
	}
	m.groupOf = scratch.Zeroed(m.groupOf, len(points))
	groupOf, near := m.groupOf, 0
	for n, p := range points {
		origin := f.points[p].origin
		near = groupAt(groups, origin, near)
		groupOf[n] = near
		// The function's entry is a statement in any case.
		if g := &groups[groupOf[n]]; g.owner == noPoint || g.owner != 0 && origin < f.points[g.owner].origin {
			g.owner = p
		}
	}
	return groupOf
}

// adoptOrphans saves the breakpoints of statements that lost their first
// instructions, by starting them where their line next has code. A statement
// with no code left gets none: the code after it may be a join, where the
// breakpoint would fire although the statement never ran.
func adoptOrphans(groups []rowGroup) {
	orphans := map[sourceLine]row{}
	for i := range groups {
		g := &groups[i]
		for _, r := range g.rows {
			if r.has(isStmt) && g.owner == noPoint {
				orphans[r.sourceLine] = r
			} else if r.has(isStmt) && len(orphans) > 0 {
				delete(orphans, r.sourceLine)
			}
		}
		orphan, ok := orphans[g.last().sourceLine]
		if g.owner == noPoint || !ok {
			continue
		}
		g.adopted = []row{orphan}
		if before := &groups[i-1]; before.address == orphan.address {
			// The line simply goes on, so what began along with it still runs here.
			g.adopted = slices.DeleteFunc(slices.Clone(before.rows), func(r row) bool { return !r.has(isStmt) })
		}
		for _, r := range g.adopted {
			delete(orphans, r.sourceLine)
		}
	}
}

// findBodyStarts returns the points that take over the prologue_end marks.
func findBodyStarts(f *function, points []int, groups []rowGroup) (starts []int) {
	limit := f.OldEnd
	for _, g := range slices.Backward(groups) {
		if !slices.ContainsFunc(g.rows, func(r row) bool { return r.has(prologueEnd) }) {
			continue
		}
		for _, i := range points {
			if p := &f.points[i]; p.role != codemap.Prologue && g.address <= p.origin && p.origin < limit {
				starts = append(starts, i)
				break
			}
		}
		limit = g.address
	}
	return starts
}

func markBodyStart(rows []row, isStart bool) {
	for i := range rows {
		rows[i].flags &^= prologueEnd
	}
	if isStart {
		rows[len(rows)-1].flags |= prologueEnd | isStmt
	}
}
