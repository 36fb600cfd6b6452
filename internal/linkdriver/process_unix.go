//go:build unix

package linkdriver

import (
	"os/exec"
	"syscall"
)

// cancelWithChildren makes cancelling cmd end the programs that it started too, such
// as the ld under collect2.
func cancelWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
