package target

import (
	"bytes"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestRelocsOfLibcSurvive(t *testing.T) {
	for _, tg := range []toolchain.Target{toolchain.M4, toolchain.M0, toolchain.Thumb2, toolchain.Thumb1, toolchain.MIPS, toolchain.MIPSEL} {
		for name, f := range tg.LibraryObjects(t, "libc.a") {
			arch, err := For(f)
			if err != nil {
				t.Fatalf("%s %s: %v", tg.Name, name, err)
			}
			for _, s := range f.Sections {
				data, relocs := slices.Clone(s.Data), s.Relocs
				refs, err := arch.ReadRefs(s)
				if err == nil {
					err = arch.WriteRefs(s, refs)
				}
				if err != nil || !bytes.Equal(s.Data, data) || !slices.Equal(s.Relocs, relocs) {
					t.Fatalf("%s %s %s changed; error %v", tg.Name, name, s.Name, err)
				}
				for _, ref := range refs {
					if !arch.Known(ref.Type) {
						t.Fatalf("%s %s: type %d is unknown", tg.Name, name, ref.Type)
					}
				}
			}
		}
	}
}
