//go:build unix

package main

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// roleVariable makes the test binary be zrelink, for tests that need a process of its own.
const roleVariable = "ZRELINK_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	const nobody = 65534
	if role == "unprivileged" && os.Getuid() == 0 { // root may write anywhere
		if err := syscall.Setuid(nobody); err != nil {
			panic(err)
		}
	}
	main()
}

// snapshot has the names in the working directory, and the contents of its plain files.
func snapshot(t *testing.T) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	contents := map[string]string{}
	for _, e := range entries {
		if contents[e.Name()] = ""; e.Type().IsRegular() {
			contents[e.Name()] = string(toolchain.ReadFile(t, e.Name()))
		}
	}
	return contents
}

// mishap is a run that must fail, and leave the working directory as it was.
type mishap struct {
	// setup is shell commands to run first.
	setup string
	args  []string
	// meanwhile, if set, acts on the running process.
	meanwhile func(*os.Process)
	status    int
	message   string
}

func (m mishap) check(t *testing.T) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	before := snapshot(t)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", m.setup + "\n" + `exec "$0" "$@"`, self}, m.args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"=zrelink"), &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if m.meanwhile != nil {
		m.meanwhile(cmd.Process)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != m.status || !strings.Contains(stderr.String(), m.message) {
		t.Errorf("%q: %v and %q, want status %d and %q", m.args, err, &stderr, m.status, m.message)
	}
	if diff := cmp.Diff(before, snapshot(t)); diff != "" {
		t.Errorf("%q changed the folder:\n%.1000s", m.args, diff)
	}
}

// withOldOutputs prepares the demo firmware, and returns a call of each command that writes a file.
func withOldOutputs(t *testing.T) [][]string {
	inFirmwareFolder(t)
	compileFirmware(t)
	toolchain.Output(t, append(linkArguments("")[2:], "-Wl,--emit-relocs")...)
	put(t, "old.txt", []byte("old"))
	var calls [][]string
	for _, call := range []string{
		"demo.o -o demo.o", "demo.o -o new.o", "app.elf -o app.elf", "demo.o -o /dev/null --report=old.txt",
		"size --by=symbol app.elf -o old.txt", "diff demo.o app.elf -o old.txt", "stack app.elf -o old.txt", "explain demo.o main -o old.txt",
	} {
		calls = append(calls, strings.Fields(call))
	}
	return calls
}

func TestFullDisk(t *testing.T) {
	for _, args := range withOldOutputs(t) {
		mishap{setup: "ulimit -f 1", args: args, status: exitFailure, message: ": cannot write: file too large\n"}.check(t)
	}
	// There is no room for the linker's output, and then none for the copy of the C library.
	mishap{setup: "ulimit -c 0; ulimit -f 4", args: linkArguments(""), status: 1, message: "File size limit exceeded"}.check(t)
	mishap{setup: "ulimit -f 500", args: linkArguments(""), status: exitFailure, message: os.TempDir() + ": cannot hold temporary files: file too large"}.check(t)
}

func TestUnwritableFolder(t *testing.T) {
	calls := append(withOldOutputs(t), linkArguments("-O0"))
	chmod := func(path string, mode fs.FileMode) {
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
	}
	chmod(filepath.Dir(os.TempDir()), 0o755)
	chmod(os.TempDir(), 0o777)
	chmod(".", 0o555)
	defer chmod(".", 0o755)
	const setup = "export " + roleVariable + "=unprivileged"
	for _, args := range calls {
		mishap{setup: setup, args: args, status: exitFailure, message: ": cannot write: permission denied\n"}.check(t)
	}
	mishap{setup: setup + " TMPDIR=.", args: linkArguments(""), status: exitFailure, message: ".: cannot hold temporary files: permission denied"}.check(t)
}

func TestInterrupt(t *testing.T) {
	// If the tests run in the background, SIGINT is ignored, and only a handler is not inherited.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	defer signal.Stop(caught)

	inFirmwareFolder(t)
	compileFirmware(t)
	put(t, "a.out", []byte("old"))
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	// Each linker starts a child that holds the pipe open, so the pipe's end shows the child's.
	const hang, writing = "touch \"$TMPDIR/litter\"; sleep 600 >pipe & wait", "[ \"$1\" = --version ] && exit 1; echo half >a.out; "
	for name, script := range map[string]string{
		"early-ld":    hang,
		"writing-ld":  writing + "trap 'rm a.out.tmp; exit 1' TERM; touch a.out.tmp; " + hang,
		"stubborn-ld": writing + "trap '' TERM; " + hang,
	} {
		if err := os.WriteFile(name, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		for _, linker := range []string{"./early-ld", "./writing-ld", "./stubborn-ld"} {
			mishap{args: []string{"link", "--", linker}, status: exitInterrupted, message: "interrupted", meanwhile: func(p *os.Process) {
				pipe, err := os.Open("pipe") // waits for the child
				if err != nil {
					t.Fatal(err)
				}
				defer pipe.Close()
				_ = p.Signal(sig) // its status shows whether that worked
				_, _ = io.Copy(io.Discard, pipe)
			}}.check(t)
		}
		// The report is staged, and the output then waits for a reader.
		mishap{args: strings.Fields("demo.o -o pipe --report=a.out"), status: exitInterrupted, message: "interrupted", meanwhile: func(p *os.Process) {
			for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
				if staged, _ := filepath.Glob(".zrelink-*"); len(staged) > 0 {
					break
				}
			}
			_ = p.Signal(sig)
		}}.check(t)
	}
}
