package main

import (
	"errors"
	"os"
	"runtime/debug"
	"runtime/pprof"

	"github.com/zrelink/zrelink"
)

// profileRounds gives some ten thousand samples.
const profileRounds = 12

// writeProfile records where the time goes on the libraries, for Go's profile-guided
// optimisation. Duktape is left out, as speed is measured on it.
func writeProfile(path string, targets []target) error {
	scratch, err := os.MkdirTemp("", "zrelink-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var objects [][]byte
	for _, tg := range targets {
		b, err := newBuilder(tg, scratch)
		if err != nil {
			return err
		}
		for _, w := range workloads {
			compiled, err := b.compileLibrary(w, "-Os")
			if err != nil {
				return err
			}
			object, err := os.ReadFile(compiled)
			if err != nil {
				return err
			}
			objects = append(objects, object)
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(profile(file, objects), file.Close())
}

func profile(file *os.File, objects [][]byte) error {
	debug.SetGCPercent(1000) // the command hardly collects either
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for range profileRounds {
		for _, object := range objects {
			for _, level := range []zrelink.Level{zrelink.O2, zrelink.O2, zrelink.Oz} {
				if _, _, err := zrelink.Optimize(object, zrelink.Options{Level: level, Jobs: 1}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
