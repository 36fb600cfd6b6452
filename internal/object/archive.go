package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Archive is an ar archive.
type Archive struct {
	// Members is in file order. It leaves out the index and the name table.
	Members []*Member
}

// Member is one file in an archive. Its time, owner and mode are not kept.
type Member struct {
	// Name need not be unique.
	Name string
	Data []byte
	// Definitions is the symbols that the archive's index credits to the
	// member. The writer builds the new index from it.
	Definitions []string
}

const (
	archiveMagic     = "!<arch>\n"
	thinArchiveMagic = "!<thin>\n"
	memberHeaderSize = 60
)

// IsArchive reports whether data starts as an ar archive does.
func IsArchive(data []byte) bool {
	return bytes.HasPrefix(data, []byte(archiveMagic)) || bytes.HasPrefix(data, []byte(thinArchiveMagic))
}

// ParseArchive reads a GNU or BSD archive. The members' Data are slices of data.
func ParseArchive(data []byte) (*Archive, error) {
	switch {
	case bytes.HasPrefix(data, []byte(thinArchiveMagic)):
		return nil, errors.New("a thin archive, which only names its members; give the objects themselves or a regular archive")
	case !IsArchive(data):
		return nil, errors.New("not an ar archive")
	}
	archive, err := readMembers(data)
	if err != nil {
		return nil, fmt.Errorf("damaged archive: %w", err)
	}
	return archive, nil
}

func readMembers(data []byte) (*Archive, error) {
	var (
		archive   Archive
		index     []indexEntry
		longNames = &stringTable{}
		byOffset  = map[uint64]*Member{}
	)
	for offset := len(archiveMagic); offset < len(data); {
		m, err := readMember(data[offset:])
		if err != nil {
			return nil, fmt.Errorf("member at offset %d: %w", offset, err)
		}
		next := offset + memberHeaderSize + len(m.Data) + len(m.Data)%2
		switch m.Name {
		case "/":
			index, err = readGNUIndex(m.Data, 4)
		case "/SYM64/":
			index, err = readGNUIndex(m.Data, 8)
		case "//":
			longNames.text, longNames.terminator = string(m.Data), '\n'
		default:
			if err = m.resolveName(longNames); err != nil {
				break
			}
			if m.Name == "__.SYMDEF" || m.Name == "__.SYMDEF SORTED" {
				index, err = readBSDIndex(m.Data)
				break
			}
			archive.Members = append(archive.Members, m)
			byOffset[uint64(offset)] = m
		}
		if err != nil {
			return nil, fmt.Errorf("member at offset %d: %w", offset, err)
		}
		offset = next
	}
	for _, entry := range index {
		m := byOffset[entry.member]
		if m == nil {
			return nil, fmt.Errorf("the index puts %q in a member at offset %d, where there is none", entry.symbol, entry.member)
		}
		m.Definitions = append(m.Definitions, entry.symbol)
	}
	return &archive, nil
}

// readMember leaves the name as the header has it.
func readMember(data []byte) (*Member, error) {
	if len(data) < memberHeaderSize {
		return nil, errors.New("the file ends inside its header")
	}
	header, rest := string(data[:memberHeaderSize]), data[memberHeaderSize:]
	size, err := strconv.ParseUint(strings.TrimSpace(header[48:58]), 10, 64)
	switch {
	case err != nil || header[58:] != "`\n":
		return nil, errors.New("malformed header")
	case size > uint64(len(rest)):
		return nil, errors.New("it runs past the end of the file")
	}
	return &Member{Name: strings.TrimRight(header[:16], " "), Data: rest[:size:size]}, nil
}

// resolveName follows a GNU "/offset" into the name table, or takes a BSD
// "#1/length" name off the front of the data.
func (m *Member) resolveName(longNames *stringTable) error {
	if digits, ok := strings.CutPrefix(m.Name, "#1/"); ok && digits != "" {
		length, err := strconv.ParseUint(digits, 10, 32)
		if err != nil || length > uint64(len(m.Data)) {
			return errors.New("malformed name")
		}
		m.Name, m.Data = strings.TrimRight(string(m.Data[:length]), "\x00"), m.Data[length:]
	} else if digits, ok := strings.CutPrefix(m.Name, "/"); ok {
		offset, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return errors.New("malformed name")
		}
		if m.Name, err = longNames.at(uint32(offset)); err != nil {
			return err
		}
	}
	if m.Name = strings.TrimSuffix(m.Name, "/"); m.Name == "" || strings.Contains(m.Name, "\n") {
		return errors.New("malformed name")
	}
	return nil
}

type indexEntry struct {
	symbol string
	member uint64 // offset of its header
}

var errShortIndex = errors.New("the symbol index is cut short")

// readGNUIndex reads a count, that many big-endian offsets, and as many names.
func readGNUIndex(data []byte, width int) ([]indexEntry, error) {
	number := func(i int) (n uint64) {
		for _, b := range data[i*width:][:width] {
			n = n<<8 | uint64(b)
		}
		return n
	}
	if len(data) < width || number(0) >= uint64(len(data)/width) {
		return nil, errShortIndex
	}
	entries := make([]indexEntry, number(0))
	names := string(data[(len(entries)+1)*width:])
	for i := range entries {
		var terminated bool
		if entries[i].symbol, names, terminated = strings.Cut(names, "\x00"); !terminated {
			return nil, errShortIndex
		}
		entries[i].member = number(i + 1)
	}
	return entries, nil
}

// readBSDIndex reads pairs of name offset and member offset, then the names,
// each part after its size in bytes.
func readBSDIndex(data []byte) ([]indexEntry, error) {
	order := binary.LittleEndian
	if len(data) < 8 || uint64(order.Uint32(data)) > uint64(len(data)-8) {
		return nil, errShortIndex
	}
	pairs := data[4:][:order.Uint32(data)]
	names := newStringTable(data[8+len(pairs):])
	var entries []indexEntry
	for ; len(pairs) >= 8; pairs = pairs[8:] {
		symbol, err := names.at(order.Uint32(pairs))
		if err != nil {
			return nil, err
		}
		entries = append(entries, indexEntry{symbol, uint64(order.Uint32(pairs[4:]))})
	}
	return entries, nil
}
