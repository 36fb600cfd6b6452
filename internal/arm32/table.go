package arm32

import (
	"slices"
	"strings"
	"sync"

	"github.com/zrelink/zrelink/internal/isa"
)

// row is an isa.Row. That package explains the notation, and fields.go has the
// classes and coders. The functions here stand for the manual's habit of
// drawing several encodings as one.
type row struct {
	names, operands, pattern string
	needs                    features
	attrs                    isa.Attr
}

var (
	a32Encodings   = sync.OnceValue(func() *isa.Table { return isa.NewTable(a32Dialect(), a32Table()) })
	thumbEncodings = sync.OnceValue(func() *isa.Table { return isa.NewTable(thumbDialect(), thumbTable()) })
)

func a32Table() []isa.Row {
	return joinRows(a32Rows(), coprocessorRows(), vectorRows("1111 001i", "1111 0100"))
}

func thumbTable() []isa.Row {
	// Thumb has A32's coprocessor encodings, with the condition "always".
	shared := coprocessorRows()
	for i := range shared {
		shared[i] = shared[i].drawing("cccc", "1110")
	}
	return joinRows(narrowRows(), baselineRows(), thumb2Rows(), shared, vectorRows("111i 1111", "1111 1001"))
}

func joinRows(groups ...[]row) []isa.Row {
	rows := make([]isa.Row, 0, 400)
	for _, group := range groups {
		for _, r := range group {
			rows = append(rows, isa.Row{Names: r.names, Operands: r.operands, Pattern: r.pattern, Needs: uint32(r.needs), Attrs: r.attrs})
		}
	}
	return rows
}

// drawing returns the row with part of its pattern replaced.
func (r row) drawing(letters, bits string) row {
	r.pattern = strings.Replace(r.pattern, letters, bits, 1)
	return r
}

// obeying returns the row with more rules.
func (r row) obeying(rules string) row {
	if !strings.Contains(r.operands, ";") {
		r.operands += ";"
	}
	r.operands += " " + rules
	return r
}

// updatingBase returns the row with a last operand that writes base n.
func (r row) updatingBase(attrs isa.Attr) row {
	operands, rules, _ := strings.Cut(r.operands, ";")
	r.operands = operands + ", =nopc.n;" + rules
	r.attrs |= attrs
	return r
}

// preAndPost makes the two indexed forms of an access, whose bits P and W are
// set if it indexes before the access.
func preAndPost(r row) []row {
	return []row{
		r.drawing("P", "1").drawing("W", "1").updatingBase(isa.PreIndexed),
		r.drawing("P", "0").drawing("W", "0").updatingBase(isa.PostIndexed),
	}
}

// optionalWriteback makes both forms of a row whose bit W updates the base.
func optionalWriteback(r row, rule isa.Attr) []row {
	return []row{r.drawing("W", "0"), r.drawing("W", "1").updatingBase(isa.PostIndexed | rule)}
}

// unless makes rows obey more rules on cores that lack a feature.
func unless(feature features, rules string, rows ...row) []row {
	var both []row
	for _, r := range rows {
		strict := r.obeying(rules)
		r.needs |= feature
		both = append(both, strict, r)
	}
	return both
}

// needing adds a feature to the needs of rows.
func needing(feature features, groups ...[]row) []row {
	rows := slices.Concat(groups...)
	for i := range rows {
		rows[i].needs |= feature
	}
	return rows
}

// prefixed puts each prefix in turn before each name, and keeps the gaps.
func prefixed(prefixes, names string) string {
	var all strings.Builder
	for prefix := range strings.FieldsSeq(prefixes) {
		for name := range strings.FieldsSeq(names) {
			if name != "-" {
				all.WriteString(prefix)
			}
			all.WriteString(name)
			all.WriteByte(' ')
		}
	}
	return all.String()
}
