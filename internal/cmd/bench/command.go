package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// hangLimit stops a wrongly rewritten program that would never end.
const hangLimit = 2 * time.Minute

// output runs a command that must succeed, and returns its standard output.
func output(command ...string) (string, error) { return outputWith(func(*exec.Cmd) {}, command) }

// outputWith is output for a command that needs adjusting before it starts.
func outputWith(adjust func(*exec.Cmd), command []string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	adjust(cmd)
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &stderr)
	}
	return stdout.String(), nil
}
