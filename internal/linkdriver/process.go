package linkdriver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/argfile"
)

// step is one program that a link runs.
type step struct {
	args []string
	// env is added to our own environment.
	env []string
}

// run gives the program our folder for its temporary files, so that they go with it.
// The error is an *exec.ExitError only if the program ran and failed.
func (s *Session) run(st step, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(s.ctx, st.args[0], st.args[1:]...)
	cmd.Env = slices.Concat(os.Environ(), st.env, []string{"TMPDIR=" + s.folder, "TMP=" + s.folder, "TEMP=" + s.folder})
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if slices.Contains(st.args, "-") {
		cmd.Stdin = os.Stdin
	}
	err := runWithChildren(cmd)
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case err == nil || failed(err):
		return err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("%s: cannot run: %w", st.args[0], err)
}

// maxCommandBytes is what every system lets a command line hold.
const maxCommandBytes = 30000

func tooLong(args []string) bool { return len(strings.Join(args, `" "`)) > maxCommandBytes }

// responseFile returns an argument that stands for args.
func (s *Session) responseFile(args []string) (string, error) {
	s.responseFiles++
	path := fmt.Sprintf("%s/%d.rsp", s.folder, s.responseFiles)
	return "@" + path, os.WriteFile(path, argfile.Join(args), 0o600)
}

// failed reports whether err is the exit status of a program.
func failed(err error) bool {
	_, ok := errors.AsType[*exec.ExitError](err)
	return ok
}
