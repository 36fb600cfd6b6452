package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/zrelink/zrelink/internal/files"
)

// tidily runs work that has something to clear away before the program may end. A signal
// cancels its context. At any other time a signal just ends the program.
func tidily(work func(context.Context) error) error {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGPIPE}
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return exitError{exitInterrupted, "interrupted"}
	}
	return err
}

// isStandardOutput has both names, as the second may lead to a log that must not be replaced.
func isStandardOutput(path string) bool { return path == "-" || path == "/dev/stdout" }

func writeFiles(stdout io.Writer, outputs ...files.Output) error {
	var named []files.Output
	for _, out := range outputs {
		if !isStandardOutput(out.Path) {
			named = append(named, out)
		} else if _, err := stdout.Write(out.Data); err != nil {
			return err
		}
	}
	return tidily(func(ctx context.Context) error { return files.Write(ctx, named...) })
}
