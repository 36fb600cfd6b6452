package main

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"
)

func TestProgressIsOnlyForLongWorkOnTerminals(t *testing.T) {
	var screen strings.Builder
	if update, _ := showProgress(&screen); update != nil {
		t.Error("there is a bar with no terminal")
	}
	update, finished := drawProgress(&screen, nil)
	update(1, 2)
	if finished(); screen.Len() > 0 {
		t.Errorf("short work draws %q", screen.String())
	}
}

func TestProgressIsDrawnAndErased(t *testing.T) {
	screen, w := io.Pipe()
	update, finished := drawProgress(w, time.After(0))
	update(30, 120)
	lines := bufio.NewReader(screen)
	for line := ""; !strings.Contains(line, "25%"); {
		line, _ = lines.ReadString('\n')
	}
	go func() {
		finished()
		w.Close()
	}()
	const eraseLine = "\x1b[K"
	if rest, _ := io.ReadAll(lines); !strings.HasSuffix(string(rest), eraseLine) {
		t.Errorf("the bar ends with %q", rest)
	}
}
