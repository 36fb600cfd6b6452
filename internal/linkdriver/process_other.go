//go:build !unix

package linkdriver

import "os/exec"

// cancelWithChildren has nothing to do: Ctrl-C reaches every program of a console.
func cancelWithChildren(*exec.Cmd) {}
