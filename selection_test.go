package zrelink

import "testing"

func TestSelection(t *testing.T) {
	functions := [][3]string{{"f", ".text.f", "a.o"}, {"uart_isr", ".ramfunc", "a.o"}, {"g", ".text", "b.o"}}
	for name, test := range map[string]struct {
		selection
		want [3]bool
	}{
		"all":                 {selection{}, [3]bool{true, true, true}},
		"only a function":     {selection{only: []string{"*_isr"}}, [3]bool{false, true, false}},
		"only a section":      {selection{only: []string{".text*"}}, [3]bool{true, false, true}},
		"skip wins":           {selection{only: []string{"a.o"}, skip: []string{"f"}}, [3]bool{false, true, false}},
		"none":                {selection{limit: new(0)}, [3]bool{}},
		"limit counts picked": {selection{skip: []string{"f"}, limit: new(1)}, [3]bool{false, true, false}},
	} {
		var got [3]bool
		for i, f := range functions {
			got[i] = test.picks(f[0], f[1], f[2])
		}
		if got != test.want {
			t.Errorf("%s: picked %v, want %v", name, got, test.want)
		}
	}
}
