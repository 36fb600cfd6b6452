package linkdriver

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/files"
)

const thinMagic = "!<thin>\n"

// beside is the path of a name that is relative to a file's folder.
func beside(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	folder, _ := filepath.Split(file)
	return folder + name
}

// thicken turns a thin archive into a regular one, by putting each member's file
// after its header and moving the index's offsets along.
func thicken(path string, thin []byte) ([]byte, error) {
	const headerSize, sizeField, sizeWidth = 60, 48, 10
	thick := []byte("!<arch>\n")
	moved := map[uint32]uint32{}
	var longNames string
	indexAt := 0
	for at := len(thinMagic); at+headerSize <= len(thin); {
		header := slices.Clone(thin[at : at+headerSize])
		moved[uint32(at)] = uint32(len(thick))
		at += headerSize
		name := strings.TrimSpace(string(header[:16]))
		size, err := strconv.Atoi(strings.TrimSpace(string(header[sizeField:][:sizeWidth])))
		var data []byte
		switch offset, nameErr := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(strings.TrimSuffix(name, "/")), "/")); {
		case (name == "/" || name == "//") && err == nil && size >= 0 && size <= len(thin)-at:
			data, at = thin[at:at+size], at+size+size%2
			if name == "/" {
				indexAt = len(thick) + headerSize
			} else {
				longNames = string(data)
			}
		case nameErr == nil && offset >= 0 && offset < len(longNames):
			member, _, _ := strings.Cut(longNames[offset:], "/\n")
			if data, err = files.Read(beside(path, member), files.MaxBinary); err != nil {
				return nil, err
			}
			copy(header, fmt.Sprintf("/%-15d", offset))
		default:
			return nil, fmt.Errorf("the thin archive has a member %q that is not a file of its own", name)
		}
		copy(header[sizeField:], fmt.Sprintf("%-*d", sizeWidth, len(data)))
		thick = append(append(append(thick, header...), data...), "\n"[:len(data)%2]...)
	}
	if indexAt > 0 {
		moveOffsets(thick[indexAt:], moved)
	}
	return thick, nil
}

// moveOffsets updates an index: a count, and as many offsets of headers.
func moveOffsets(index []byte, moved map[uint32]uint32) {
	const word = 4
	order := binary.BigEndian
	for i := 1; (i+1)*word <= len(index) && i <= int(order.Uint32(index)); i++ {
		order.PutUint32(index[i*word:], moved[order.Uint32(index[i*word:])])
	}
}
