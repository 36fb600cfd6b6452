package verify

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// Hints is what the optimiser says about an object that it has rewritten. Offsets are
// within a section, and have no Thumb bit.
type Hints struct {
	// Preemptible says that the loader may replace the object's global functions.
	Preemptible bool `json:",omitempty"`
	// NoDebugInfo says that the object's prototypes are not to be believed.
	NoDebugInfo bool `json:",omitempty"`
	// Functions is in order of section and offset.
	Functions []Function
}

// Fate is what became of a function.
type Fate uint8

// The fates.
const (
	// Kept has its bytes, and has at most moved.
	Kept Fate = iota
	Rewritten
	// Merged has become a name for its twin.
	Merged
	Removed
)

// Function is a function, or several that could not be told apart.
type Function struct {
	Name string
	// Section counts the executable sections before its own in the old file.
	Section                      int
	Start, End, NewStart, NewEnd uint32
	Fate                         Fate `json:",omitempty"`
	// Twin is an index into Functions, if Fate is Merged.
	Twin int `json:",omitempty"`
	// Contract is nil if the optimiser did not understand the function.
	Contract *Contract `json:",omitempty"`
	// Frame is nil if the function kept its frame.
	Frame *Frame `json:",omitempty"`
	// Assumed says that it has kept its bytes, as have those that it calls and that call it,
	// and that its contract could not be proved.
	Assumed bool `json:",omitempty"`
	// MayDeepen waives the promise of a stack that is no deeper.
	MayDeepen bool `json:",omitempty"`
	// Labels maps the old offset of each place that something outside the code names to
	// its new one. Entries is those that control may come to from anywhere.
	Labels  map[uint32]uint32 `json:",omitempty"`
	Entries []uint32          `json:",omitempty"`
	// Inlined is the old offsets of the calls that the new code does the work of itself.
	Inlined []uint32 `json:",omitempty"`
}

// Contract is what the two versions of a function and of its callers expect of each other.
// The function's proof establishes it, and those of its callers rely on it.
type Contract struct {
	// Exact says that the function follows no ABI, so that every register matters at each
	// call and exit. Only Reads and NeverReturns then count.
	Exact bool `json:",omitempty"`
	// Reads is the scratch registers that must be equal on entry, and Results those that
	// then are on exit. Clobbers is those that the new code may change.
	Reads, Results, Clobbers cpu.Set
	// Passes is the floating-point words that are equal on exit if they were on entry.
	Passes uint64 `json:",omitempty"`
	// Constants holds the arguments that the old code is always given.
	Constants map[cpu.Loc]uint32 `json:",omitempty"`
	// StackBytes is how far above sp the code reaches, or -1 if that is not known.
	StackBytes int32
	// NeedsGP says that the new code must be given the global pointer.
	NeedsGP      bool `json:",omitempty"`
	NeverReturns bool `json:",omitempty"`
}

// Frame relates a new frame to the old. Its offsets are from sp on entry, in the old code.
// A byte in no area is private: only the function's own loads and stores reach it.
type Frame struct {
	// Areas is the parts that pointers may reach, or that are volatile. An address outside
	// them all is taken to lead into the first.
	Areas []Area
	// Outgoing is how many bytes above sp a callee with no prototype may read.
	Outgoing int32
}

// Extent is a range of offsets.
type Extent struct{ Start, End int32 }

// Area is a part of a frame that moved as a whole.
type Area struct {
	Extent
	Shift int32
	// Private is the parts of it that no pointer reaches after all.
	Private []Extent `json:",omitempty"`
	// Doubtful says that perhaps none reaches any of it.
	Doubtful bool `json:",omitempty"`
}

// ProofSection is the section of a rewritten object that may hold its Hints.
const ProofSection = ".zrelink.proof"

// excluded marks a section that linkers leave out.
const excluded elf.SectionFlag = 1 << 31

func isProof(s *object.Section) bool { return s.Name == ProofSection }

// Attach puts the hints in a section of a file, which linkers leave out.
func (h *Hints) Attach(f *object.File) error {
	var data bytes.Buffer
	w := zlib.NewWriter(&data)
	if err := json.NewEncoder(w).Encode(h); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	f.RemoveSections(isProof)
	f.Sections = append(f.Sections, &object.Section{Name: ProofSection, Type: elf.SHT_PROGBITS, Flags: excluded, Align: 1, Data: data.Bytes()})
	return nil
}

// ReadHints returns the hints in a file, or nil if it has none.
func ReadHints(f *object.File) (*Hints, error) {
	const mostBytes = 1 << 30
	i := slices.IndexFunc(f.Sections, isProof)
	if i < 0 {
		return nil, nil
	}
	var h Hints
	r, err := zlib.NewReader(bytes.NewReader(f.Sections[i].Data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, mostBytes)).Decode(&h)
	}
	if err != nil {
		return nil, fmt.Errorf("section %s: %w", ProofSection, err)
	}
	return &h, nil
}
