package object

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"
)

// These bound what the compressed sections of one file expand to. Debug information
// shrinks to about a fifth, and the proportion keeps an archive of small files in check.
const (
	maxInflatedBytes = 1 << 30
	maxInflation     = 256
)

// contents returns a copy of what a section holds.
func (p *parser) contents(raw *elf.Section) ([]byte, error) {
	if !isCompressed(raw) {
		data, err := p.table(raw, 1)
		return bytes.Clone(data), err
	}
	raw.Open() // sets the Size of a .zdebug section
	if p.inflated += min(raw.Size, maxInflatedBytes+1); p.inflated > min(maxInflatedBytes, maxInflation*uint64(len(p.data))) {
		return nil, fmt.Errorf("section %q: compressed sections exceed the limit of 1 GiB, or of 256 times the file's size", raw.Name)
	}
	data, err := raw.Data()
	if err != nil {
		return nil, damaged("section %q cannot be read: %w", raw.Name, err)
	}
	return data, nil
}

func isCompressed(raw *elf.Section) bool {
	return raw.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(raw.Name, ".zdebug")
}

// table returns a section of entries of one size, which may be part of the input.
func (p *parser) table(raw *elf.Section, entrySize int) (data []byte, err error) {
	switch {
	case raw.Type == elf.SHT_NOBITS || raw.Type == elf.SHT_NULL:
		return nil, damaged("section %q has no contents", raw.Name)
	case isCompressed(raw):
		data, err = p.contents(raw)
	default:
		data = p.data[raw.Offset:][:raw.FileSize] // checkSectionTable has seen to that
	}
	if len(data)%entrySize != 0 {
		return nil, damaged("section %q ends inside an entry", raw.Name)
	}
	return data, err
}

// words reads a section that is an array of words.
func (p *parser) words(raw *elf.Section) ([]uint32, error) {
	data, err := p.table(raw, 4)
	words := make([]uint32, len(data)/4)
	for i := range words {
		words[i] = p.file.Order.Uint32(data[4*i:])
	}
	return words, err
}
