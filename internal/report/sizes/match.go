package sizes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/report/program"
)

func baseName(source string) string { return source[strings.LastIndexByte(source, '/')+1:] }

// foldClones makes one row of a function and its clones. Compilers number them anew
// at every change, and move code among them. So does zrelink with its routines.
func foldClones(rows []Row) []Row {
	type key struct{ name, member, source string }
	var folded []Row
	index := map[key]int{}
	for _, row := range rows {
		if row.Symbol != "" {
			row.Symbol = program.Stem(row.Symbol)
			if strings.HasPrefix(row.Symbol, program.RoutinePrefix) {
				row.Symbol = strings.TrimRight(row.Symbol, "_0123456789")
			}
			row.Name = program.Demangle(row.Symbol)
		}
		k := key{cmp.Or(row.Symbol, row.Name), row.Member, row.Source}
		if i, seen := index[k]; seen {
			folded[i].Size, folded[i].pieces = folded[i].plus(row.Size), slices.Concat(folded[i].pieces, row.pieces)
		} else {
			index[k], folded = len(folded), append(folded, row)
		}
	}
	return folded
}

// matchKeys is the ways to know a row again, surest first. Each gives a row's keys.
func matchKeys(by By) []func(*Row) []string {
	name := func(r *Row) string { return cmp.Or(r.Symbol, r.Name) }
	one := func(parts ...string) []string { return []string{strings.Join(parts, "\x00")} }
	keys := []func(*Row) []string{func(r *Row) []string { return one(name(r), r.Member, r.Source) }}
	switch by {
	case BySource: // built in another folder
		keys = append(keys, func(r *Row) []string { return one(baseName(r.Name)) })
	case BySymbol:
		keys = append(keys,
			func(r *Row) []string { return one(name(r), r.Member, lastFolder(r.Source)) },
			func(r *Row) []string { return one(name(r), r.Member, baseName(r.Source)) },
			func(r *Row) []string { return one(name(r), baseName(r.Source)) },
			func(r *Row) []string { return one(name(r)) },
			func(r *Row) []string { return append(one(name(r)), r.Aliases...) })
	}
	return keys
}

// lastFolder is a file's name with that of its folder.
func lastFolder(source string) string {
	folder := strings.TrimSuffix(source, "/"+baseName(source))
	return baseName(folder) + "/" + baseName(source)
}

// match pairs each old row with the new one that it became. A key pairs two rows only
// if no other that is left has it. Either row of a pair may be nil.
func match(old, updated []Row, by By) (pairs [][2]*Row) {
	var left [2][]*Row
	for side, rows := range [][]Row{old, updated} {
		for i := range rows {
			left[side] = append(left[side], &rows[i])
		}
	}
	paired := map[*Row]bool{}
	for _, keysOf := range matchKeys(by) {
		holders := [2]map[string][]*Row{{}, {}}
		for side, rows := range left {
			for _, row := range rows {
				for _, key := range keysOf(row) {
					holders[side][key] = append(holders[side][key], row)
				}
			}
		}
		for _, row := range left[0] {
			for _, key := range keysOf(row) {
				if others := holders[1][key]; len(holders[0][key]) == 1 && len(others) == 1 && !paired[row] && !paired[others[0]] {
					pairs, paired[row], paired[others[0]] = append(pairs, [2]*Row{row, others[0]}), true, true
				}
			}
		}
		for side := range left {
			left[side] = slices.DeleteFunc(left[side], func(row *Row) bool { return paired[row] })
		}
	}
	for side, rows := range left {
		for _, row := range rows {
			var pair [2]*Row
			pair[side] = row
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
