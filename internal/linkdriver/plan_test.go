package linkdriver

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestCommandsThatLinkNothing(t *testing.T) {
	toolchain.Require(t, "arm-none-eabi-gcc")
	const asks = "only asks the linker about itself"
	for command, want := range map[string]string{
		"gcc --version": "runs no linker", "gcc main.o --help": "runs no linker",
		"gcc -Wl,--version": asks, "gcc -Xlinker --version": asks, "ld --version main.o": asks, "ld -v": asks, "ld --verbose": asks,
	} {
		s, err := Open(t.Context(), strings.Fields("arm-none-eabi-"+command), io.Discard, io.Discard)
		if err == nil {
			err = s.Close(s.Survey())
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}
