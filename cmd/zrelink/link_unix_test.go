//go:build unix

package main

import (
	"io"
	"os"
	"syscall"
	"testing"
)

// The linker here starts a child that holds a pipe open for ever. The pipe's end shows
// that the child has ended too.
func TestLinkInterrupted(t *testing.T) {
	inFirmwareFolder(t)
	put(t, "slow-ld", []byte("#!/bin/sh\ntouch \"$TMPDIR/litter\"\nsleep 600 >pipe &\nwait\n"))
	if err := os.Chmod("slow-ld", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		pipe, err := os.Open("pipe") // waits for the child
		if err == nil {
			defer pipe.Close()
			err = syscall.Kill(os.Getpid(), syscall.SIGINT)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, pipe)
		}
		ended <- err
	}()
	put(t, "a.out", nil)
	if outcome := invoke("link", "--", "./slow-ld"); outcome.Status != exitInterrupted || exists("a.out") {
		t.Fatalf("%+v, and the old output exists: %t", outcome, exists("a.out"))
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
