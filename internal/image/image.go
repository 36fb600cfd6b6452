// Package image takes a bare-metal ELF image apart, so that its code can be
// rewritten as that of an object, and links it again without its script.
//
// A link with --emit-relocs keeps the relocations, but loses much else: addends, the
// borders of input sections, which code was assembly, and all that the script said.
// [Rewrite] recovers what the image shows, and keeps in place whatever it does not.
//
//  1. Addends are read back from the fields that the linker filled (refs.go).
//  2. Each output section is cut into pieces, where nothing unrecorded spans the
//     cut (atoms.go, spans.go, pieces.go).
//  3. Gaps, symbols and bare words are read for what the script may have asked
//     (gaps.go, script.go, words.go).
//  4. The pieces become the sections of one relocatable object (unlink.go). Linked
//     at their old addresses, they must give the input's bytes.
//  5. Once rewritten, they are placed and relocated (layout.go, link.go).
package image

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
)

// Job is how to rewrite an image.
type Job struct {
	// Keep reports whether something outside the image uses a symbol.
	Keep func(name string) bool
	// MayGrow says that the flash file may get larger.
	MayGrow bool
	// Optimize changes the object in place. It may be called again with a fresh one.
	Optimize func(*object.File, *linkage.View) error
}

// Result is a rewritten image.
type Result struct {
	Data []byte
	// CodeBefore and CodeAfter are the sizes of all executable sections.
	CodeBefore, CodeAfter int64
	// Warnings say what had to stay in place, and why.
	Warnings []string
}

// image is the state of one attempt at an image.
type image struct {
	Job
	// linked is the input. Its symbols' values are addresses.
	linked   *object.File
	raw      *elf.File
	entry    uint32
	segments []segment
	target   *target.Target
	sections []*section
	of       map[*object.Section]*section
	// loaded is the sections that have bytes in the flash file, in its order.
	loaded  []*section
	globals map[string]*object.Symbol
	// referenced holds the symbols that the program's own relocations name.
	referenced map[*object.Symbol]bool
	// targets is the addresses that they name by way of a section, in order, and taken
	// those that they name other than to branch there.
	targets map[*section][]uint32
	taken   map[place]bool
	gp      *object.Symbol
	// implied is the relocations that the linker left out.
	implied map[slot]*ref
	target2 formula
	offsetTable
	sources
	veneers
	anchors map[*object.Symbol]anchor
	// loadWords is the words of copy tables that hold a load address.
	loadWords []loadWord
	synthetic
	warnings []string
}

// section is an output section of the input.
type section struct {
	*object.Section
	// load is the address in the flash file, and offset that in the ELF file.
	load, offset uint32
	// run is the first of the adjacent sections that are copied as one to where they
	// run. It is nil for a section that runs where it is loaded.
	run *section
	// symbols and marks, the mapping symbols, are by address.
	symbols, marks []*object.Symbol
	refs           []*ref
	pieces         []*piece
	// uppers is nil until it is needed.
	uppers map[*object.Symbol][]upperHalf
	// follows is what an empty section moves with.
	follows anchor
	// out is the section in the output, or nil if it has gone.
	out *object.Section
}

func (s *section) end() uint32          { return s.Addr + s.Size() }
func (s *section) has(addr uint32) bool { return addr-s.Addr < s.Size() }

// bounds is has, with the address after the last byte.
func (s *section) bounds(addr uint32) bool { return addr-s.Addr <= s.Size() }

func (s *section) allocated() bool { return s.Flags&elf.SHF_ALLOC != 0 }
func (s *section) isLoaded() bool  { return s.allocated() && len(s.Data) > 0 }

func (s *section) bytes(start, end uint32) []byte { return s.Data[start-s.Addr : end-s.Addr] }

// refuse is the error for an image that is sound, but shows too little.
func refuse(format string, args ...any) error {
	return fmt.Errorf("%s; use `zrelink link -- LINK COMMAND` instead", fmt.Sprintf(format, args...))
}

func (im *image) warn(format string, args ...any) {
	im.warnings = append(im.warnings, fmt.Sprintf(format, args...))
}

// unlinkable says that the new code of some pieces cannot be linked, though the old could.
type unlinkable struct {
	pieces []*piece
	error
}

// Rewrite returns the image with its code optimised, and all that follows moved down.
func Rewrite(input []byte, job Job) (Result, error) {
	held := map[place]string{}
	for {
		im := &image{Job: job}
		if err := im.takeApart(input, held); err != nil {
			return Result{}, err
		}
		if err := job.Optimize(im.file, im.view); err != nil {
			return Result{}, err
		}
		if im.unchanged() {
			return im.result(input), nil
		}
		output, err := im.link()
		failure, ok := errors.AsType[*unlinkable](err)
		if !ok {
			return im.result(output), err
		}
		for _, p := range failure.pieces {
			if p.rigid || p.kind != compiled {
				return Result{}, refuse("%v", err)
			}
			held[p.place()] = err.Error()
		}
	}
}

func (im *image) result(data []byte) Result {
	r := Result{Data: data, Warnings: im.warnings}
	for _, s := range im.loaded {
		if _, size := s.newExtent(); s.Flags&elf.SHF_EXECINSTR != 0 {
			r.CodeBefore, r.CodeAfter = r.CodeBefore+int64(s.Size()), r.CodeAfter+int64(size)
		}
	}
	return r
}

func (im *image) takeApart(input []byte, held map[place]string) error {
	if err := im.read(input); err != nil {
		return err
	}
	if err := im.recoverRefs(); err != nil {
		return err
	}
	im.indexTargets()
	im.findSources()
	for _, s := range im.sections {
		if err := im.cut(s); err != nil {
			return err
		}
	}
	for p := range im.pieces() {
		if why := held[p.place()]; why != "" {
			p.freeze(why)
		}
	}
	im.readGaps()
	im.readScript()
	if err := im.guardData(); err != nil {
		return err
	}
	if err := im.unlink(); err != nil {
		return err
	}
	return im.checkRoundTrip()
}
