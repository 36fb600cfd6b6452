package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
)

// outcome is what a program printed and, if they were counted, how many
// instructions it executed.
type outcome struct {
	printed  string
	executed int64
}

// linkAndRun requires that the program prints something and exits with 0.
func (b *builder) linkAndRun(count bool, inputs ...string) (outcome, error) {
	image, err := b.link(inputs...)
	if err != nil {
		return outcome{}, err
	}
	var flags []string
	if count {
		flags = []string{"-singlestep", "-d", "exec,nochain"}
	}
	var trace traceCounter
	printed, err := outputWith(func(cmd *exec.Cmd) {
		// The path and the environment move the stack, whose alignment steers memcpy.
		cmd.Dir, cmd.Env = filepath.Dir(image), []string{}
		if count {
			cmd.Stderr = &trace
		}
	}, b.RunCommand(filepath.Base(image), flags...))
	switch {
	case err != nil:
		return outcome{}, err
	case printed == "":
		return outcome{}, errors.New("the program prints nothing")
	case count && trace.executed == 0:
		return outcome{}, errors.New("QEMU's trace never enters main")
	}
	return outcome{printed, trace.executed}, nil
}

// compareRuns links and runs two programs, which must print the same.
func (b *builder) compareRuns(count bool, original, rewritten []string) (executed change, err error) {
	before, err := b.linkAndRun(count, original...)
	if err != nil {
		return change{}, fmt.Errorf("original program: %w", err)
	}
	after, err := b.linkAndRun(count, rewritten...)
	if err != nil {
		return change{}, fmt.Errorf("rewritten program: %w", err)
	}
	if after.printed != before.printed {
		return change{}, fmt.Errorf("the rewritten program prints %q, not %q", after.printed, before.printed)
	}
	return change{before.executed, after.executed}, nil
}

// traceCounter reads QEMU's trace, which has a line for each instruction that
// ends with its function's name. It counts from the first instruction of main
// to the last, which leaves out the C library's start-up and exit.
type traceCounter struct {
	unfinishedLine      []byte
	sinceMain, executed int64
}

func (c *traceCounter) Write(data []byte) (int, error) {
	text := append(c.unfinishedLine, data...)
	end := bytes.LastIndexByte(text, '\n') + 1
	for line := range bytes.Lines(text[:end]) {
		if !bytes.HasPrefix(line, []byte("Trace ")) {
			continue
		}
		if bytes.HasSuffix(line, []byte("] main\n")) {
			c.sinceMain++
			c.executed = c.sinceMain
		} else if c.sinceMain > 0 {
			c.sinceMain++
		}
	}
	c.unfinishedLine = append(text[:0], text[end:]...)
	return len(data), nil
}
