package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink"
)

func newSizeTable() table {
	header := []string{"Target"}
	for _, l := range levels {
		header = append(header, "GCC `"+l.flag+"`")
		if l.rewritten {
			header = append(header, "after zrelink")
		}
	}
	return table{name: "size", header: header}
}

func sizeRow(tg target, results map[level]result) []string {
	row := []string{tg.title}
	for _, l := range levels {
		if size := results[l].codeBytes; l.rewritten {
			row = append(row, size.cells()...)
		} else {
			row = append(row, withCommas(size.before))
		}
	}
	return row
}

func newExecutedTable() table {
	header := []string{"Target"}
	for _, l := range levels {
		if l.counted {
			header = append(header, "GCC `"+l.flag+"`", "after zrelink")
		}
	}
	return table{name: "executed", header: header}
}

func executedRow(tg target, results map[level]result) []string {
	row := []string{tg.title}
	for _, l := range levels {
		if l.counted {
			row = append(row, results[l].executed.cells()...)
		}
	}
	return row
}

func newLibcTable() table {
	return table{name: "libc", header: []string{"Target", "`libc.a`", "zrelink `-O2`", "zrelink `-Oz`", "Bytes held", "Fell back at `-Oz`"}}
}

func libcRow(b *builder) ([]string, error) {
	plain, err := measureLibc(b, zrelink.O2)
	if err != nil {
		return nil, fmt.Errorf("%s libc.a: %w", b.Name, err)
	}
	shared, err := measureLibc(b, zrelink.Oz)
	if err != nil {
		return nil, fmt.Errorf("%s libc.a at -Oz: %w", b.Name, err)
	}
	return libcCells(b.target, plain, shared), nil
}

func libcCells(tg target, plain, shared zrelink.Totals) []string {
	row := append([]string{tg.title}, change{plain.CodeBefore, plain.CodeAfter}.cells()...)
	return append(row, change{shared.CodeBefore, shared.CodeAfter}.cells()[1],
		fmt.Sprintf("%.1f%%", percent(plain.HeldBytes, plain.CodeBefore)),
		fmt.Sprintf("%.1f%%", percent(shared.FallenBackBytes, shared.CodeBefore)))
}

func versionTable(packages []string) (table, error) {
	listing, err := output(append([]string{"dpkg-query", "-W", "-f", "`${Package}` ${Version}\n"}, packages...)...)
	t := table{name: "versions", header: []string{"Debian package", "Version"}}
	for line := range strings.Lines(listing) {
		t.rows = append(t.rows, strings.Fields(line))
	}
	return t, err
}

// cells gives the quantity before, and the quantity after with its change.
func (c change) cells() []string {
	return []string{withCommas(c.before), fmt.Sprintf("%s (%s)", withCommas(c.after), c.share())}
}

func (c change) share() string { return fmt.Sprintf("%+.1f%%", percent(c.after-c.before, c.before)) }

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(whole) }

func withCommas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
