package object

import (
	"errors"
	"strings"
)

// stringTable hands out names that end in a terminator, up to maxNameBytes in all.
type stringTable struct {
	text       string
	terminator byte
	handedOut  int
}

func newStringTable(data []byte) *stringTable {
	return &stringTable{text: string(data)}
}

func (t *stringTable) at(offset uint32) (string, error) {
	rest := t.text[min(uint64(offset), uint64(len(t.text))):]
	length := strings.IndexByte(rest, t.terminator)
	if length < 0 {
		return "", errors.New("its name is outside the string table")
	}
	if t.handedOut += length; t.handedOut > maxNameBytes {
		return "", errors.New("names exceed the limit of 256 MiB")
	}
	return rest[:length], nil
}
