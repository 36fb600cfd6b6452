package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestTraceIsCountedWithinMain(t *testing.T) {
	trace := "Trace 0: [0] __libc_start_main\nTrace 0: [1] main\nTrace 0: [2] callee\n" +
		"qemu: a warning\nTrace 0: [3] main\nTrace 0: [4] exit\n"
	for _, size := range []int{1, 7, len(trace)} {
		var counter traceCounter
		for piece := range slices.Chunk([]byte(trace), size) {
			if _, err := counter.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		if counter.executed != 3 {
			t.Errorf("in pieces of %d bytes: counted %d instructions, want 3", size, counter.executed)
		}
	}
}

func TestDifferentOutputFails(t *testing.T) {
	tg := toolchain.A32
	toolchain.Require(t, tg.RunCommand("")[0])
	printing := func(text string) []string {
		source := "#include <stdio.h>\nint main(void) { puts(\"" + text + "\"); }\n"
		return []string{tg.Compile(t, toolchain.WriteFile(t, "main.c", source))}
	}
	b := &builder{target: target{Target: tg}, scratch: t.TempDir()}
	_, err := b.compareRuns(false, printing("right"), printing("wrong"))
	if err == nil || !strings.Contains(err.Error(), `prints "wrong\n"`) {
		t.Errorf("got %v, want an error about the output", err)
	}
}
