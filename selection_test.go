package zrelink

import "testing"

func TestSelection(t *testing.T) {
	functions := []subject{
		{[]string{"f.constprop.0"}, ".text.f", fileNames("build/a.o", "a.o")},
		{[]string{"default_handler", "uart_isr"}, ".ramfunc", fileNames("build/a.o", "a.o")},
		{[]string{"_ZN3hal4waitEi"}, ".text", fileNames("/opt/vendor/libhal.a(b.o)", "b.o")},
	}
	only := func(pattern string) selection { return selection{only: []string{pattern}} }
	for name, test := range map[string]struct {
		selection
		want [3]bool
	}{
		"all":                 {selection{}, [3]bool{true, true, true}},
		"an alias":            {only("*_isr"), [3]bool{false, true, false}},
		"a clone":             {only("f"), [3]bool{true, false, false}},
		"a C++ name":          {only("hal::wait"), [3]bool{false, false, true}},
		"the end of one":      {only("*::wait"), [3]bool{false, false, true}},
		"a section":           {only(".text*"), [3]bool{true, false, true}},
		"a path":              {only("build/a.o"), [3]bool{true, true, false}},
		"an archive":          {only("libhal.a"), [3]bool{false, false, true}},
		"a folder":            {only("vendor/*"), [3]bool{false, false, true}},
		"a member of one":     {only("libhal.a(b.o)"), [3]bool{false, false, true}},
		"another member":      {only("libhal.a(a.o)"), [3]bool{}},
		"skip wins":           {selection{only: []string{"a.o"}, skip: []string{"f"}}, [3]bool{false, true, false}},
		"none":                {selection{limit: new(0)}, [3]bool{}},
		"limit counts picked": {selection{skip: []string{"f"}, limit: new(1)}, [3]bool{false, true, false}},
	} {
		var got [3]bool
		for i, f := range functions {
			got[i] = test.picks(f)
		}
		if got != test.want {
			t.Errorf("%s: picked %v, want %v", name, got, test.want)
		}
	}
}
