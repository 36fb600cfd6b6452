package e2e

import (
	"regexp"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestVeneerOverwritesFrameBase(t *testing.T) {
	target := toolchain.A32
	// Each store goes through ip, made from sp since the last call.
	const store = `add ip, sp, .*\n(?:[^b].*\n)*str r\d+, \[ip.*\n(?:[^b].*\n)*`
	aroundVeneer := regexp.MustCompile(store + `bl \w+ <(\w+_veneer)>\n(?:[^b].*\n)*` + store)
	object := target.Compile(t, "testdata/far_frame.c", "-O0", "-g")
	for _, level := range []zrelink.Level{zrelink.O2, zrelink.Om1} {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			image := target.Link(t, rewrite(t, zrelink.Options{Level: level}, object)[0], "-Wl,--pic-veneer,--section-start=.far=0x08000000")
			code := disassemble(t, target, image, "around_call")
			match := aroundVeneer.FindStringSubmatch(code)
			if match == nil {
				t.Fatalf("ip is not the base on both sides of a veneer:\n%s", code)
			}
			if veneer := disassemble(t, target, image, match[1]); count(`^ldr ip,`, veneer) == 0 {
				t.Fatalf("the veneer leaves ip alone:\n%s", veneer)
			}
			target.Run(t, image)
		})
	}
}
