package toolchain

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

// FuzzDamage fuzzes with damaged copies of sound files. It seeds f with so many of them.
// The fuzzer also chooses a number, for check to pick options by.
func FuzzDamage(f *testing.F, files [][]byte, seeds int, check func(t *testing.T, sound int, damaged []byte, choice int)) {
	f.Helper()
	// Much of an image is padding, where damage does nothing.
	const word = 4
	words := make([][]int, len(files))
	for i, file := range files {
		for at := word; at+word <= len(file); at += word {
			if len(bytes.Trim(file[at-word:at+word], "\x00")) > 0 {
				words[i] = append(words[i], at)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range seeds {
		var damage []byte
		for range 1 + i%3 {
			damage = binary.LittleEndian.AppendUint32(damage, random.Uint32())
		}
		f.Add(uint8(i), uint8(i/len(files)), damage, uint16(i%10/9*i))
	}
	// Each four bytes of damage are a place and its new value. Cut is what the file loses at its end.
	f.Fuzz(func(t *testing.T, which, choice uint8, damage []byte, cut uint16) {
		sound := int(which) % len(files)
		data, places := slices.Clone(files[sound]), words[sound]
		for ; len(damage) >= 4; damage = damage[4:] {
			place := int(binary.LittleEndian.Uint32(damage) >> 8)
			data[places[place/word%len(places)]+place%word] = damage[0]
		}
		check(t, sound, data[:len(data)-int(cut)%len(data)], int(choice))
	})
}
