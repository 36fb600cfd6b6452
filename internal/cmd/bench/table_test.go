package main

import (
	"testing"

	"github.com/zrelink/zrelink"
)

func TestTableReplacesOnlyItsOwnBlock(t *testing.T) {
	libc := newLibcTable()
	libc.rows = [][]string{libcCells(target{title: "A32"},
		zrelink.Totals{CodeBefore: 1_000_040, CodeAfter: 900_036, HeldBytes: 25_001},
		zrelink.Totals{CodeBefore: 1_000_040, CodeAfter: 800_032, FallenBackBytes: 10_000})}
	const (
		head = "<!-- begin size -->\nkept\n<!-- end size -->\n<!-- begin libc -->\n"
		tail = "<!-- end libc -->\nProse.\n"
		want = head + "\n| Target | `libc.a` | zrelink `-O2` | zrelink `-Oz` | Bytes held | Fell back at `-Oz` |\n|---|--:|--:|--:|--:|--:|\n" +
			"| A32 | 1,000,040 | 900,036 (-10.0%) | 800,032 (-20.0%) | 2.5% | 1.0% |\n\n" + tail
	)
	for _, page := range []string{head + tail, head + "stale\n" + tail, want} {
		if got, err := libc.replaceIn(page); got != want || err != nil {
			t.Errorf("replaceIn(%q) = %q, %v; want %q", page, got, err, want)
		}
	}
}

func TestTableNeedsBothMarkersInOrder(t *testing.T) {
	for _, page := range []string{"", "<!-- begin libc -->", "<!-- end libc -->", "<!-- end libc --><!-- begin libc -->"} {
		if _, err := newLibcTable().replaceIn(page); err == nil {
			t.Errorf("replaceIn(%q) succeeded", page)
		}
	}
}
