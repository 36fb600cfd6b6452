package render

import (
	"strings"
	"testing"

	"github.com/jedib0t/go-pretty/v6/text"
)

func TestColourChangesNothingElse(t *testing.T) {
	text.EnableColors()
	table := Table{Titles: []string{">Change", "Name"}}
	table.Add(Delta(-1234567), Name("größe"))
	table.Add(Delta(123), Name("x"))
	const want = "     Change  Name\n -1,234,567  größe\n       +123  x"
	if got := table.text(false); got != want {
		t.Errorf("%q, want %q", got, want)
	}
	if got := table.text(true); !strings.Contains(got, "\x1b[32m-1,234,567") || text.StripEscape(got) != want {
		t.Errorf("%q", got)
	}
}

func TestListingCannotEndItsFence(t *testing.T) {
	if got, want := (Listing{{Name("```")}}).markdown(), "````\n```\n````"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}
