package main

import (
	"fmt"

	"github.com/zrelink/zrelink"
)

var sharingLevels = []zrelink.Level{zrelink.Os, zrelink.Oz}

func newSharingTable() table {
	return table{name: "sharing", header: []string{
		"Target", "GCC `-Os`", "zrelink `-Os`", "zrelink `-Oz`", "Executed, `-Os`", "Executed, `-Oz`",
	}}
}

func sharingRow(b *builder) ([]string, error) {
	sums := make([]result, len(sharingLevels))
	for _, w := range workloads {
		library, err := b.compileLibrary(w, "-Os")
		if err != nil {
			return nil, err
		}
		for i, l := range sharingLevels {
			r, err := measureObject(b, w, library, l, true)
			if err != nil {
				return nil, fmt.Errorf("%s %s -%s: %w", b.Name, w, l, err)
			}
			sums[i].add(r)
		}
	}
	row := []string{b.title, withCommas(sums[0].codeBytes.before)}
	for _, sum := range sums {
		row = append(row, sum.codeBytes.cells()[1])
	}
	for _, sum := range sums {
		row = append(row, sum.executed.share())
	}
	return row, nil
}

func newClangTable() table {
	return table{name: "clang", header: []string{
		"Target", "Clang `-Oz -mno-outline`", "lld `--icf=all`", "zrelink `-Oz`", "Clang `-Oz`", "zrelink `-Oz`",
	}}
}

// clangRow sets zrelink beside the sharing that LLVM does itself.
func clangRow(b *builder) ([]string, error) {
	var plain, outlined result
	var folded change
	for _, w := range workloads {
		for _, sum := range []*result{&plain, &outlined} {
			flags := []string{"-Oz", "-g", "-w", "-DNDEBUG", "-DLIBRARY", "-ffunction-sections"}
			if sum == &plain {
				flags = append(flags, "-mno-outline")
			}
			library, err := b.compileWith(b.ClangCommand(), w.source(), flags...)
			if err != nil {
				return nil, err
			}
			r, err := measureObject(b, w, library, zrelink.Oz, false)
			if err != nil {
				return nil, fmt.Errorf("%s %s, from Clang: %w", b.Name, w, err)
			}
			if sum.add(r); sum == &plain {
				saved, err := b.foldedBytes(library)
				if err != nil {
					return nil, err
				}
				folded.add(change{r.codeBytes.before, r.codeBytes.before - saved})
			}
		}
	}
	return append([]string{b.title, withCommas(folded.before), folded.cells()[1], plain.codeBytes.cells()[1]}, outlined.codeBytes.cells()...), nil
}

// foldedBytes is how much code lld's folding takes out of an object that is linked alone.
func (b *builder) foldedBytes(object string) (int64, error) {
	var sizes []int64
	for _, mode := range []string{"--icf=none", "--icf=all"} {
		image, err := b.writeScratch("folded.elf", nil)
		if err != nil {
			return 0, err
		}
		if _, err := output("ld.lld-19", mode, "--unresolved-symbols=ignore-all", "--noinhibit-exec", "-e", "0", object, "-o", image); err != nil {
			return 0, err
		}
		size, err := codeBytes(image)
		if err != nil {
			return 0, err
		}
		sizes = append(sizes, size)
	}
	return sizes[0] - sizes[1], nil
}
