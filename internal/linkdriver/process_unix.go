//go:build unix

package linkdriver

import (
	"os/exec"
	"syscall"
	"time"
)

// grace is how long a cancelled program has to remove its own files, as lld does with the
// one that it writes beside the output.
const grace = time.Second

// runWithChildren runs cmd so that to cancel it also ends the programs that it started,
// such as the ld under collect2. They hold its output open, so Run waits for them too.
func runWithChildren(cmd *exec.Cmd) error {
	var impatient *time.Timer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		group := -cmd.Process.Pid
		impatient = time.AfterFunc(grace, func() { _ = syscall.Kill(group, syscall.SIGKILL) })
		return syscall.Kill(group, syscall.SIGTERM)
	}
	err := cmd.Run()
	if impatient != nil {
		impatient.Stop()
	}
	return err
}
