// Package toolchain lets tests and the benchmark drive cross compilers, linkers
// and QEMU.
package toolchain

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// hangLimit only stops a program that would never end. Nothing comes near it.
const hangLimit = 2 * time.Minute

// Require skips the test if program is not installed. Under CI=true it fails
// the test instead, so that a broken set-up cannot pass.
func Require(t testing.TB, program string) {
	t.Helper()
	_, err := exec.LookPath(program)
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("%s is not installed; scripts/check installs it", program)
	default:
		t.Skipf("%s is not installed; scripts/check installs it", program)
	}
}

// Outcome is what a program did.
type Outcome struct {
	Stdout, Stderr string
	// Status is the exit status, or -1 if a signal ended the program.
	Status int
}

// Try runs a command and leaves the judging of its exit status to the caller.
func Try(t testing.TB, command ...string) Outcome {
	t.Helper()
	Require(t, command[0])
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%s: %v", strings.Join(command, " "), err)
	}
	if ctx.Err() != nil {
		t.Fatalf("%s: did not end", strings.Join(command, " "))
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, command ...string) string {
	t.Helper()
	outcome := Try(t, command...)
	if outcome.Status != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", strings.Join(command, " "), outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}

// WriteFile puts a file of that name in a new temporary folder, and returns its path.
func WriteFile[T string | []byte](t testing.TB, name string, contents T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// ReadFile returns the contents of a file that must exist.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
