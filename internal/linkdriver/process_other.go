//go:build !unix

package linkdriver

import "os/exec"

// runWithChildren has nothing to add: Ctrl-C reaches every program of a console.
func runWithChildren(cmd *exec.Cmd) error { return cmd.Run() }
