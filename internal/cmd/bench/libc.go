package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/zrelink/zrelink"
)

// measureLibc rewrites the toolchain's libc.a, and runs every workload on it.
func measureLibc(b *builder, l zrelink.Level) (zrelink.Totals, error) {
	path, err := output(b.LibraryCommand("libc.a")...)
	if err != nil {
		return zrelink.Totals{}, err
	}
	rewritten, totals, err := b.rewrite(strings.TrimSpace(path), "libc.a", l)
	if err != nil {
		return totals, err
	}
	for _, w := range workloads {
		if err := runOnLibc(b, w, filepath.Dir(rewritten)); err != nil {
			return totals, fmt.Errorf("%s: %w", w, err)
		}
	}
	return totals, nil
}

func runOnLibc(b *builder, w workload, libcFolder string) error {
	driver, err := b.compileDriver(w)
	if err != nil {
		return err
	}
	library, err := b.compileLibrary(w, "-Os")
	if err != nil {
		return err
	}
	_, err = b.compareRuns(false, []string{driver, library}, []string{driver, library, "-L" + libcFolder})
	return err
}
