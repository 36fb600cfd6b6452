package elfout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

const (
	archiveMagic     = "!<arch>\n"
	memberHeaderSize = 60
	maxShortName     = 15
)

// Archive encodes a GNU archive, with an index of the members' Definitions.
// Times and owners are zero, as with "ar D".
func Archive(a *object.Archive) ([]byte, error) {
	var longNames, symbolNames []byte
	headerNames := make([]string, len(a.Members))
	symbols := 0
	for i, m := range a.Members {
		switch {
		case m.Name == "" || strings.Contains(m.Name, "\n"):
			return nil, fmt.Errorf("%q cannot name an archive member", m.Name)
		case len(m.Name) > maxShortName || strings.Contains(m.Name, "/"):
			headerNames[i] = fmt.Sprint("/", len(longNames))
			longNames = append(longNames, m.Name+"/\n"...)
		default:
			headerNames[i] = m.Name + "/"
		}
		for _, name := range m.Definitions {
			symbolNames = append(append(symbolNames, name...), 0)
			symbols++
		}
	}

	data := []byte(archiveMagic)
	if len(a.Members) > 0 {
		// The members' offsets are filled in as they become known.
		index := binary.BigEndian.AppendUint32(nil, uint32(symbols))
		index = append(append(index, make([]byte, 4*symbols)...), symbolNames...)
		data = appendMember(data, "/", 0, pad(index, 2))
	}
	if len(longNames) > 0 {
		data = appendMember(data, "//", 0, longNames)
	}
	slot := len(archiveMagic) + memberHeaderSize + 4
	for i, m := range a.Members {
		for range m.Definitions {
			binary.BigEndian.PutUint32(data[slot:], uint32(len(data)))
			slot += 4
		}
		data = appendMember(data, headerNames[i], 0o644, m.Data)
	}
	if uint64(len(data)) > math.MaxUint32 {
		return nil, errors.New("the archive exceeds the 4 GiB that its index can describe")
	}
	return data, nil
}

func appendMember(data []byte, name string, mode int, contents []byte) []byte {
	// The name is padded by bytes, where fmt would count characters.
	data = append(data, name+strings.Repeat(" ", maxShortName+1-len(name))...)
	data = fmt.Appendf(data, "%-12d%-6d%-6d%-8o%-10d`\n", 0, 0, 0, mode, len(contents))
	data = append(data, contents...)
	if len(contents)%2 != 0 {
		data = append(data, '\n')
	}
	return data
}
