package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// distance is how far apart the two functions of testdata/halves.c are in an object.
func distance(t *testing.T, object string) (bytes int) {
	for _, sym := range toolchain.LoadObject(t, object).Symbols {
		bytes += map[string]int{"far": 1, "near": -1}[sym.Name] * int(sym.Value)
	}
	return bytes
}

func compileHalves(t *testing.T, target toolchain.Target, flags ...string) string {
	compile := func(words int) string {
		return target.Compile(t, "testdata/halves.c", append(flags, "-O0", "-g", "-fno-function-sections", fmt.Sprint("-DGAP=", words))...)
	}
	object := compile((1<<16 - distance(t, compile(0))) / 4)
	if got := distance(t, object); got != 1<<16 {
		t.Fatalf("the functions are %d bytes apart", got)
	}
	return object
}

func TestLowerHalvesThatFitTwoFunctions(t *testing.T) {
	target := toolchain.MIPSEL
	object := compileHalves(t, target, "-DSUCCESS=0")
	for name, options := range map[string]zrelink.Options{
		"rewritten":  {Level: zrelink.O2},
		"unverified": {Level: zrelink.O2, NoVerify: true},
		"kept":       {Level: zrelink.O2, Skip: []string{"both", "just_near"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			small := rewrite(t, options, object)[0]
			if distance(t, small)%(1<<16) == 0 {
				t.Error("the functions still share their lower half")
			}
			target.Run(t, target.Link(t, small))
		})
	}
	t.Run("not understood", func(t *testing.T) {
		t.Parallel()
		output, report := optimize(t, compileHalves(t, target, "-DSUCCESS=0", "-DOPAQUE"), zrelink.Options{Level: zrelink.O2, NoVerify: true})
		if detail := functionsByName(report)["gap"].Detail; !strings.Contains(detail, "fits two places") {
			t.Errorf("what lies between them was not held for it: %q", detail)
		}
		target.Run(t, target.Link(t, toolchain.WriteFile(t, "small.o", output)))
	})
	t.Run("image", func(t *testing.T) {
		t.Parallel()
		b := mipsBoard("mipsel")
		rest := b.compileAll(t, strings.Replace(b.sources, "demo.c", "", 1))
		image := b.linkImage(t, "ld", "", append(rest, compileHalves(t, b.Target, "-DSUCCESS=42"))...)
		if _, _, err := zrelink.Optimize(toolchain.ReadFile(t, image), smallest); err == nil || !strings.Contains(err.Error(), "half an address") {
			t.Errorf("a function that uses both gives %v", err)
		}
		image = b.linkImage(t, "ld", "", append(rest, compileHalves(t, b.Target, "-DSUCCESS=42", "-DAPART"))...)
		if after := b.bootImage(t, shrink(t, image, zrelink.O2), ""); after >= flashSize(t, image) {
			t.Errorf("the flash file still has %d bytes", after)
		}
	})
}
