package linkdriver

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestScriptsInTheSysrootAreRead(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		root, _ := filepath.Abs("root")
		assemble(t, "main.o", `def _start, alias; def target`)
		put(t, "root/lib/alias.ld", "alias = target;")
		put(t, "root/lib/libgroup.a", "GROUP(/lib/alias.ld)")
		put(t, "include.ld", "INCLUDE alias.ld")
		put(t, "search.ld", `SEARCH_DIR("=/lib") INCLUDE alias.ld`)
		put(t, "input.ld", `INPUT("=/lib/alias.ld")`)
		put(t, "bare.ld", `INPUT(=/lib/alias.ld)`)
		for _, way := range []string{"-L=/lib include.ld", "-L=/lib -l:alias.ld", "search.ld", "input.ld", "bare.ld", "root/lib/libgroup.a"} {
			_, p := survey(t, append([]string{linker, "--gc-sections", "--sysroot=" + root, "main.o"}, strings.Fields(way)...)...)
			expect(t, way, p.open(), "_start target")
		}
	})
}

func TestLibrariesAreRewrittenWhereverTheyAreFound(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, used`)
		for _, name := range []string{"used", "unused"} {
			assemble(t, "sdk/lib/"+name+".o", "def "+name)
			toolchain.Output(t, "arm-none-eabi-ar", "rc", "sdk/lib/lib"+name+".a", "sdk/lib/"+name+".o")
		}
		put(t, "sdk/lib/beside.ld", "GROUP(libused.a libunused.a)")
		put(t, "sdk/lib/mixed.ld", "GROUP(sdk/lib/libused.a libunused.a)")
		for _, way := range []string{"--sysroot=sdk -L=/lib -lused", "sdk/lib/beside.ld", "sdk/lib/mixed.ld"} {
			s, p := survey(t, append([]string{linker, "main.o"}, strings.Fields(way)...)...)
			expect(t, way, len(p.rewritten()), 2)
			if err := errors.Join(s.Adopt(p), s.Finish()); err != nil {
				t.Errorf("%s: %v", way, err)
			}
		}
	})
}
