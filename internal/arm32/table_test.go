package arm32

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/arch/arm/armasm"

	"github.com/zrelink/zrelink/internal/isa/isatest"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const samplesPerName = 12

// specimen is an instruction that decodes.
type specimen struct {
	code []byte
	in   *mir.Inst
}

// specimens lays out, one after another, those of the words that decode.
func specimens(c *codec, words []uint32, inIT bool) (all []specimen) {
	var section []byte
	for _, word := range words {
		offset := len(section)
		if c.thumb {
			word = word<<16 | word>>16
		}
		section = binary.LittleEndian.AppendUint32(section, word)
		in, size := c.decode(section, uint32(offset), inIT)
		if in == nil {
			section = section[:offset]
			continue
		}
		section = section[:offset+size]
		all = append(all, specimen{section[offset:], in})
	}
	return all
}

var a32Words = sync.OnceValue(func() []uint32 { return isatest.Sample(a32Table(), samplesPerName) })

// thumbWords is every narrow encoding, and a sample of the wide ones.
var thumbWords = sync.OnceValue(func() []uint32 {
	const firstWide = 0xe800
	words := slices.DeleteFunc(isatest.Sample(thumbTable(), samplesPerName), func(word uint32) bool { return word>>16 < firstWide })
	for half := range uint32(firstWide) {
		words = append(words, half<<16)
	}
	return words
})

func forEachSet(t *testing.T, test func(t *testing.T, c *codec, inIT bool, all []specimen)) {
	for _, set := range []struct {
		name  string
		codec codec
		inIT  bool
		words []uint32
	}{
		{"A32", codec{features: testV8A}, false, a32Words()},
		{"Thumb", codec{thumb: true, features: testV8A}, false, thumbWords()},
		{"IT", codec{thumb: true, features: testV7M}, true, thumbWords()},
	} {
		t.Run(set.name, func(t *testing.T) { test(t, &set.codec, set.inIT, specimens(&set.codec, set.words, set.inIT)) })
	}
}

func TestHintedEncodingRestoresTheBytes(t *testing.T) {
	forEachSet(t, func(t *testing.T, c *codec, inIT bool, all []specimen) {
		bare := codec{thumb: c.thumb} // the hint alone must be enough
		for _, s := range all {
			for _, live := range []mir.RegSet{0, mir.Flags} {
				var got [4]byte
				size := bare.encode(got[:], s.in, context{offset: s.in.Origin, inIT: inIT, liveFlags: live, hinted: true})
				if !bytes.Equal(got[:size], s.code) {
					t.Fatalf("%x (%s) came back as %x", s.code, format(s.in), got[:size])
				}
			}
		}
	})
}

func TestShortestEncodingMeansTheSame(t *testing.T) {
	forEachSet(t, func(t *testing.T, c *codec, inIT bool, all []specimen) {
		for _, s := range all {
			want := s.in
			section := make([]byte, 8)
			offset := want.Origin & 2
			if address := want.Find(mir.KindAddress); address != nil {
				address.Imm -= int32(want.Origin - offset)
			}
			size := c.encode(section[offset:], want, context{offset: offset, inIT: inIT, liveFlags: mir.Flags})
			got, _ := c.decode(section, offset, inIT)
			if size == 0 || size > len(s.code) || got == nil {
				t.Fatalf("%x (%s) became %x", s.code, format(want), section[offset:][:size])
			}
			if want.Op.Is(mir.Commutes) && !slices.Equal(got.Args, want.Args) {
				got.Args[1], got.Args[2] = got.Args[2], got.Args[1]
			}
			if got.Op != want.Op || !slices.Equal(got.Args, want.Args) || got.Cond != want.Cond ||
				got.Indexing != want.Indexing || got.Reads != want.Reads || got.Writes != want.Writes || got.Partial != want.Partial {
				t.Fatalf("%x (%s) became %x (%s)", s.code, format(want), section[offset:][:size], format(got))
			}
		}
	})
}

func TestShapesAgreeWithEncoding(t *testing.T) {
	forEachSet(t, func(t *testing.T, c *codec, inIT bool, all []specimen) {
		var ctx context
		allocation := isatest.Allocation{
			Random: rand.New(rand.NewPCG(3, 4)),
			Regs:   []mir.Reg{r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12, lr},
			Shapes: func(in *mir.Inst) []mir.Shape { return c.appendShapes(nil, in, ctx) },
			Size:   func(in *mir.Inst) int { return c.encode(make([]byte, 4), in, ctx) },
		}
		cores := []features{c.features, testV4T, testV6M}
		for i, s := range all {
			// Shapes take no notice of distances.
			if s.in.Find(mir.KindAddress) != nil {
				continue
			}
			c.features = cores[i%len(cores)]
			ctx = context{inIT: inIT, liveFlags: mir.Flags & mir.RegSet(allocation.Random.Uint64())}
			isList := strings.Contains(operations.Family(s.in.Op).Syntax, "%l")
			isPair := !c.thumb && (s.in.Op.Width == 8 || strings.HasSuffix(s.in.Op.Name, "exd"))
			pinned := func(index int) bool {
				isBase := index == 0 || s.in.Indexing != mir.NotIndexed && index == len(s.in.Args)-1
				return isPair && index < max(s.in.Op.Base, 3) || isList && (!isBase || s.in.Op == opPUSH || s.in.Op == opPOP)
			}
			if choice, size := allocation.Disagreement(s.in, pinned); choice != nil {
				t.Fatalf("%s: the shapes say %d bytes and the encoder %d", format(choice), size, allocation.Size(choice))
			}
		}
	})
}

const anyCond = `(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?`

// commonSpelling applies to this package's text and to LLVM's.
var commonSpelling = isatest.Respell(
	` *[@<].*`, "",
	`\.w\b`, "",
	`^(add|sub|mov)w`, "$1",
	`^(\w+)hs\b`, "${1}cs",
	`^(\w+)lo\b`, "${1}cc",
	`^it(\w*) hs`, "it$1 cs",
	`^it(\w*) lo`, "it$1 cc",
	`#-0\b`, "#0",
	`, #0\]$`, "]",
	`^(v(?:ldr|str)\w*)\.\d+`, "$1",
	`^str(`+anyCond+`) (\w+), \[sp, #-4\]!`, "push$1 {$2}",
	`^ldr(`+anyCond+`) (\w+), \[sp\], #4$`, "pop$1 {$2}",
	`^stmdb(\w*) sp!,`, "push$1",
	`^ldm(`+anyCond+`) sp!,`, "pop$1",
	`^mov(`+anyCond+`) r0, r0$|^mov r8, r8$`, "nop$1",
	`^trap$|^udf #(254|65006)$`, "trap",
	`^__brkdiv0`, "udf #249",
	`^ssbb`, "dsb #0",
	`^pssbb`, "dsb #4",
	`^dfb`, "dsb #12",
	`^eret`, "subs pc, lr, #0",
	`^isb [^s].*|^isb st$`, "isb reserved",
	`^(msr\w*) cpsr_f,`, "$1 apsr_nzcvq,",
)

var (
	assemblyNumber = regexp.MustCompile(`#-?(0x[0-9a-f]+|\d+)(, #\d+$|\.\d+e.\d+)?`)
	pcOffset       = regexp.MustCompile(`\[pc(?:, #(-?\d+))?\]$|pc, #(-?\d+)$|#(-?\d+)$`)
)

// canonical respells the assembly of in.
func canonical(text string, in *mir.Inst, thumb bool) string {
	text = commonSpelling.Apply(strings.ToLower(text))
	mnemonic, operands, _ := strings.Cut(text, " ")
	last := mir.Operand{}
	if len(in.Args) > 0 {
		last = in.Args[len(in.Args)-1]
	}
	rotates := last.Kind == mir.KindImm && operations.Family(in.Op).Flags != 0 || in.Op == opADR || in.Op == opMSR || in.Op.Name == "subs_return"
	operands = assemblyNumber.ReplaceAllStringFunc(operands, func(number string) string {
		first, second, isPair := strings.Cut(number[1:], ", #")
		value, err := strconv.ParseInt(first, 0, 64)
		if err != nil || isPair && !rotates {
			return number
		}
		rotation, _ := strconv.Atoi(second)
		return fmt.Sprintf("#%d", int32(uint32(value)>>rotation|uint32(value)<<(32-rotation)))
	})
	if m := pcOffset.FindStringSubmatch(operands); m != nil && in.Find(mir.KindAddress) != nil {
		distance, _ := strconv.Atoi(m[1] + m[2] + m[3])
		if strings.HasPrefix(mnemonic, "sub") {
			distance = -distance
		}
		if in.Op == opADR {
			mnemonic = "adr" + mnemonic[3:]
		}
		base := in.Origin + 8
		if thumb {
			base = in.Origin&^3 + 4
		}
		operands = fmt.Sprintf("%s%#x", strings.TrimSuffix(operands, m[0]), base+uint32(distance))
	}
	// Narrow forms leave out the first source, and LLVM turns one of them round.
	parts := strings.Split(operands, ", ")
	if thumb && len(parts) == 2 && len(in.Args) == 3 && operations.Family(in.Op).Flags != 0 {
		parts = []string{parts[0], parts[0], parts[1]}
	}
	if in.Op == opADD && len(parts) == 3 && parts[1] == "sp" && parts[0] == parts[2] {
		parts[1], parts[2] = parts[2], parts[1]
	}
	return mnemonic + " " + strings.Join(parts, ", ")
}

func TestDecodingAgreesWithLLVM(t *testing.T) {
	const extensions = "+fp-armv8,+neon,+crc,+dsp,+hwdiv,+hwdiv-arm,+mp,+trustzone,+virtualization,+8msecext"
	compare := func(t *testing.T, c *codec, words []uint32, triples ...string) {
		all := specimens(c, words, false)
		var source strings.Builder
		for _, s := range all {
			switch word := s.code; {
			case s.in.Op == opIT:
				source.WriteString("nop\n") // it would predicate the next ones
			case len(word) == 2:
				fmt.Fprintf(&source, ".inst.n %#x\n", binary.LittleEndian.Uint16(word))
			case c.thumb:
				fmt.Fprintf(&source, ".inst.w %#x\n", []byte{word[1], word[0], word[3], word[2]})
			default:
				fmt.Fprintf(&source, ".inst %#x\n", binary.LittleEndian.Uint32(word))
			}
		}
		// No one architecture has everything, so an instruction must agree with any.
		verdicts := map[*mir.Inst][]string{}
		for _, triple := range triples {
			texts := isatest.Disassemble(t, source.String(), triple, extensions)
			all = slices.DeleteFunc(all, func(s specimen) bool {
				ours, theirs := format(s.in), texts[s.in.Origin]
				if ours == theirs || s.in.Op == opIT || isOpaque(s.in) || canonical(ours, s.in, c.thumb) == canonical(theirs, s.in, c.thumb) {
					return true
				}
				verdicts[s.in] = append(verdicts[s.in], theirs)
				return false
			})
		}
		reported := map[*mir.Op]int{}
		for _, s := range all {
			if reported[s.in.Op]++; reported[s.in.Op] <= 2 {
				t.Errorf("%x is %q, but LLVM says %q", s.code, format(s.in), verdicts[s.in])
			}
		}
	}
	t.Run("A32", func(t *testing.T) { compare(t, &codec{}, a32Words(), "armv7a", "armv8a") })
	t.Run("Thumb", func(t *testing.T) {
		compare(t, &codec{thumb: true}, thumbWords(), "thumbv7a", "thumbv8a", "thumbv8m.main")
	})
}

// isOpaque reports whether an instruction's text is not meant to be assembly.
func isOpaque(in *mir.Inst) bool {
	switch in.Op.Name {
	case "neon", "vldn", "vstn":
		return true
	case "mrs", "vmrs":
		return strings.Contains(format(in), "#")
	case "msr", "vmsr":
		return strings.Contains(format(in), " #")
	}
	return false
}

// TestA32AgreesWithArmasm checks mnemonics and general registers against Go's decoder.
func TestA32AgreesWithArmasm(t *testing.T) {
	register := regexp.MustCompile(`\b(r\d+|sp|lr|pc)\b`)
	named := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(register.FindAllString(text, -1))))
	}
	respelling := isatest.Respell(`\bsl\b`, "r10", `\bfp\b`, "r11", `\bip\b`, "r12", `^stmfd`, "stmdb", `^ldmfd`, "ldm")
	compared, reported := 0, map[*mir.Op]bool{}
	for _, s := range specimens(&codec{}, a32Words(), false) {
		inst, err := armasm.Decode(s.code, armasm.ModeARM)
		if err != nil || s.in.Op.Is(mir.Effect) || s.in.Find(mir.KindAddress) != nil {
			continue
		}
		ours, theirs := commonSpelling.Apply(format(s.in)), commonSpelling.Apply(respelling.Apply(armasm.GNUSyntax(inst)))
		if s.in.Op == opLDRD || s.in.Op == opSTRD {
			theirs += " " + regName(s.in.Args[0].Reg+1)
		}
		compared++
		if (strings.Fields(ours)[0] != strings.Fields(theirs)[0] || !slices.Equal(named(ours), named(theirs))) && !reported[s.in.Op] {
			reported[s.in.Op] = true
			t.Errorf("%x is %q, but armasm says %q", s.code, ours, theirs)
		}
	}
	if compared < 1000 {
		t.Errorf("compared only %d instructions", compared)
	}
}
