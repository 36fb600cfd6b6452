package main

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zrelink/zrelink"
)

// wholeBuilds are the compiler's flags that whole programs are measured on top of.
var wholeBuilds = [][]string{{"-Os"}, {"-Os", "-flto"}}

// wholeOptions are strict, so that a link which is merely passed on is not measured.
var wholeOptions = zrelink.Options{Level: zrelink.Oz, Strict: true}

// wholeSizes are the flash bytes of programs: as GCC links them, as "zrelink link"
// does, and after zrelink has rewritten GCC's image.
type wholeSizes struct{ original, linked, image int64 }

func newWholeTable() table {
	return table{name: "whole", header: []string{
		"Target", "GCC `-Os`", "`zrelink link`", "as an image", "GCC `-Os -flto`", "`zrelink link`", "as an image",
	}}
}

// wholeRow sums over the workloads. Only bare-metal images can be rewritten.
func wholeRow(b *builder) ([]string, error) {
	row := []string{b.title}
	for _, flags := range wholeBuilds {
		var sum wholeSizes
		for _, w := range workloads {
			sizes, err := b.measureWhole(w, flags)
			if err != nil {
				return nil, fmt.Errorf("%s %s %s: %w", b.Name, w, flags, err)
			}
			sum = wholeSizes{sum.original + sizes.original, sum.linked + sizes.linked, sum.image + sizes.image}
		}
		asImage := "n/a"
		if b.BareMetal() {
			asImage = change{sum.original, sum.image}.cells()[1]
		}
		row = append(append(row, change{sum.original, sum.linked}.cells()...), asImage)
	}
	return row, nil
}

func (b *builder) measureWhole(w workload, flags []string) (sizes wholeSizes, err error) {
	library, err := b.compile(w.source(), append(slices.Clone(flags), "-g", "-DNDEBUG", "-DLIBRARY")...)
	if err != nil {
		return sizes, err
	}
	driver, err := b.compile(w.source(), flags...)
	if err != nil {
		return sizes, err
	}
	inputs := slices.Concat(flags, []string{driver, library})
	original, err := b.link(append(slices.Clone(inputs), "-Wl,--emit-relocs")...)
	if err != nil {
		return sizes, err
	}
	printed, err := output(b.RunCommand(original)...)
	if err != nil {
		return sizes, err
	}
	if printed == "" {
		return sizes, errors.New("the program prints nothing")
	}
	if sizes.original, err = flashBytes(original); err != nil {
		return sizes, err
	}
	if sizes.linked, err = b.measureRewritten(printed, func(path string) error {
		command := zrelink.LinkCommand{Args: b.LinkCommand(path, append(inputs, b.startup...)...), Stderr: os.Stderr}
		_, err := zrelink.Link(context.Background(), command, wholeOptions)
		return err
	}); err != nil || !b.BareMetal() {
		return sizes, err
	}
	sizes.image, err = b.measureRewritten(printed, func(path string) error { return rewriteImage(original, path) })
	return sizes, err
}

// measureRewritten returns the size of the program that write makes, if it prints what it should.
func (b *builder) measureRewritten(want string, write func(path string) error) (int64, error) {
	path, err := b.writeScratch("program.elf", nil)
	if err != nil {
		return 0, err
	}
	if err := write(path); err != nil {
		return 0, err
	}
	printed, err := output(b.RunCommand(path)...)
	if err != nil {
		return 0, err
	}
	if printed != want {
		return 0, fmt.Errorf("the rewritten program prints %q, not %q", printed, want)
	}
	return flashBytes(path)
}

func rewriteImage(from, to string) error {
	input, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	data, _, err := zrelink.Optimize(input, wholeOptions)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}

// flashBytes counts all that is loaded: code, constants, initial data and unwind tables.
func flashBytes(image string) (int64, error) {
	return sectionBytes(image, func(s *elf.Section) bool { return s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS })
}
