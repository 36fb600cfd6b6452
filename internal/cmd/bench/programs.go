package main

import (
	"debug/elf"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/zrelink/zrelink"
)

// change is a quantity before and after zrelink.
type change struct{ before, after int64 }

func (c *change) add(other change) {
	c.before += other.before
	c.after += other.after
}

type result struct{ codeBytes, executed change }

func (r *result) add(other result) {
	r.codeBytes.add(other.codeBytes)
	r.executed.add(other.executed)
}

// measurePrograms returns the sum over the workloads at each level.
func measurePrograms(b *builder) (map[level]result, error) {
	sums := map[level]result{}
	var lock sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, w := range workloads {
		group.Go(func() error {
			for _, l := range levels {
				r, err := measureProgram(b, w, l)
				if err != nil {
					return fmt.Errorf("%s %s %s: %w", b.Name, w, l.flag, err)
				}
				lock.Lock()
				sum := sums[l]
				sum.add(r)
				sums[l] = sum
				lock.Unlock()
			}
			return nil
		})
	}
	return sums, group.Wait()
}

func measureProgram(b *builder, w workload, l level) (r result, err error) {
	original, err := b.compileLibrary(w, l.flag)
	if err != nil {
		return r, err
	}
	if !l.rewritten {
		r.codeBytes.before, err = codeBytes(original)
		return r, err
	}
	return measureObject(b, w, original, zrelink.O2, l.counted)
}

// measureObject rewrites a workload's library, and runs the result.
func measureObject(b *builder, w workload, original string, l zrelink.Level, counted bool) (r result, err error) {
	if r.codeBytes.before, err = codeBytes(original); err != nil {
		return r, err
	}
	rewritten, _, err := b.rewrite(original, string(w)+".o", l)
	if err != nil {
		return r, err
	}
	if r.codeBytes.after, err = codeBytes(rewritten); err != nil {
		return r, err
	}
	driver, err := b.compileDriver(w)
	if err != nil {
		return r, err
	}
	r.executed, err = b.compareRuns(counted, []string{driver, original}, []string{driver, rewritten})
	return r, err
}

func codeBytes(object string) (int64, error) {
	return sectionBytes(object, func(s *elf.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 })
}

func sectionBytes(path string, counts func(*elf.Section) bool) (total int64, err error) {
	f, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for _, s := range f.Sections {
		if counts(s) {
			total += int64(s.Size)
		}
	}
	return total, nil
}
