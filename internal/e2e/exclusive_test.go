package e2e

import (
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// The jumps give the blocks a better order, so that the check must hold for that one too.
const atomicAdd = `
int add_to(int *p, int more) {
	if (more > 9)
		goto late;
	more++;
	goto work;
late:
	more--;
	if (more > 20)
		return 0;
	goto later;
work:
	return __atomic_fetch_add(p, more, __ATOMIC_RELAXED);
later:
	more *= 3;
	if (more & 4)
		goto late;
	goto work;
}`

// A spill between the two would make the loop endless on a real CPU, but not under QEMU.
func TestExclusivePairsGetNoSpill(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.MIPSEL} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			object := compileText(t, target, "atomic.c", atomicAdd, "-O0")
			code := disassemble(t, target, rewrite(t, zrelink.Options{Level: zrelink.Om1, NoVerify: true}, object)[0], "add_to")
			if count(`^(ll|ldrex) .*\nadd.*\n(sc|strex) `, code) != 1 {
				t.Errorf("the pair holds more than its add:\n%s", code)
			}
		})
	}
}
