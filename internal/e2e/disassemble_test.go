package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

var instructionLine = regexp.MustCompile(`(?m)^ *[0-9a-f]+:\t(.*)$`)

// disassemble returns a function's instructions, one a line, as objdump spells them.
func disassemble(t *testing.T, target toolchain.Target, path, function string) string {
	t.Helper()
	var text strings.Builder
	listing := toolchain.Output(t, target.Tool("objdump"), "--no-show-raw-insn", "--disassemble-zeroes", "--disassemble="+function, path)
	for _, match := range instructionLine.FindAllStringSubmatch(listing, -1) {
		text.WriteString(strings.Join(strings.Fields(match[1]), " ") + "\n")
	}
	if text.Len() == 0 {
		t.Fatalf("%s has no function %s", path, function)
	}
	return text.String()
}

func count(pattern, text string) int {
	return len(regexp.MustCompile("(?m)"+pattern).FindAllString(text, -1))
}
