package dwarfedit

import (
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// FuzzDamage overwrites part of a debug section. Whatever Parse then accepts,
// Rewrite must cope with.
func FuzzDamage(f *testing.F) {
	var objects [][]byte
	for _, b := range []build{builds[0], builds[2], builds[7]} {
		objects = append(objects, toolchain.ReadFile(f, b.compile(f)))
	}
	for seed := range 120 {
		f.Add(uint8(seed), uint8(seed/3), uint16(seed*37), []byte{byte(seed * 29)})
	}
	f.Fuzz(func(t *testing.T, which, section uint8, offset uint16, damage []byte) {
		file, err := object.Parse(slices.Clone(objects[int(which)%len(objects)]))
		if err != nil {
			t.Fatal(err)
		}
		debug := slices.DeleteFunc(slices.Clone(file.Sections), func(s *object.Section) bool { return roleOf(s) == roleNone })
		data := debug[int(section)%len(debug)].Data
		copy(data[int(offset)%len(data):], damage)

		debuginfo.Read(file, debuginfo.ABI{})
		info := Parse(file, dwarfobj.Once(file))
		if info.problem != nil {
			return
		}
		m := inventMap(file, reallocate)
		for s, code := range m {
			if last := code.Funcs[len(code.Funcs)-1]; offset%2 == 1 {
				code.Routines = []*codemap.Routine{{Symbol: &object.Symbol{Name: "shared"}, NewStart: last.NewStart, NewEnd: last.NewEnd, Model: s, Spans: last.Spans}}
				last.Gone, last.Spans, last.NewEnd = true, nil, last.NewStart
			}
		}
		if err := info.Rewrite(m); err != nil {
			t.Fatal(err)
		}
	})
}
