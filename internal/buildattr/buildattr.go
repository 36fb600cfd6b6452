// Package buildattr reads the build attributes that toolchains leave in
// .ARM.attributes and .gnu.attributes.
//
// After a version byte, such a section holds one subsection for each vendor,
// and each of those holds tag-value pairs in scopes: the file, some sections
// or some symbols. A value is a ULEB128 number or a string, and only its tag
// says which.
package buildattr

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Tag names an attribute.
type Tag uint64

// Values holds the numeric attributes of a file. An absent one means 0.
type Values map[Tag]uint64

const (
	formatVersion = 'A'
	fileScope     = 1
	// tagCompatibility has a number and then a string, for every vendor.
	tagCompatibility Tag = 32
)

var errMalformed = errors.New("malformed build attributes")

// Parse returns the numbers that vendor records for the whole file. isString
// tells which of the vendor's tags have strings.
func Parse(data []byte, order binary.ByteOrder, vendor string, isString func(Tag) bool) (Values, error) {
	values := Values{}
	if len(data) == 0 {
		return values, nil
	}
	if data[0] != formatVersion {
		return nil, errMalformed
	}
	for data = data[1:]; len(data) > 0; {
		var subsection []byte
		var ok bool
		if subsection, data, ok = cutRecord(data, 0, order); !ok {
			return nil, errMalformed
		}
		name, scopes, _ := bytes.Cut(subsection, []byte{0})
		for string(name) == vendor && len(scopes) > 0 {
			scope := scopes[0]
			var pairs []byte
			pairs, scopes, ok = cutRecord(scopes, 1, order)
			if !ok || scope == fileScope && !values.read(pairs, isString) {
				return nil, errMalformed
			}
		}
	}
	return values, nil
}

// cutRecord splits off a record that has its whole length at lengthOffset.
func cutRecord(data []byte, lengthOffset int, order binary.ByteOrder) (body, rest []byte, ok bool) {
	start := lengthOffset + 4
	if len(data) < start {
		return nil, nil, false
	}
	length := uint64(order.Uint32(data[lengthOffset:]))
	if length < uint64(start) || length > uint64(len(data)) {
		return nil, nil, false
	}
	return data[start:length], data[length:], true
}

func (v Values) read(pairs []byte, isString func(Tag) bool) bool {
	ok := true
	number := func() uint64 {
		n, size := binary.Uvarint(pairs)
		pairs, ok = pairs[max(size, 0):], ok && size > 0
		return n
	}
	for ok && len(pairs) > 0 {
		tag := Tag(number())
		if !isString(tag) {
			v[tag] = number()
		}
		if ok && (isString(tag) || tag == tagCompatibility) {
			_, pairs, ok = bytes.Cut(pairs, []byte{0})
		}
	}
	return ok
}
