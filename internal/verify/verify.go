// Package verify proves that rewritten functions do what the originals did.
//
// It starts from the bytes and relocations of both files, and shares no decoding and no
// analysis with the optimiser. It runs the two versions of a function side by side on
// symbolic values, and requires that they make the same accesses, calls and returns with
// equal operands. docs/verification.md says what that proves and what it assumes.
package verify

import (
	"fmt"
	"sync"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/scratch"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// Failure says why something was not proved.
type Failure struct {
	Reason string
	// Differs says that the two versions were seen to part. Otherwise the checker gave up.
	Differs bool
	// Moved says that a function that was to keep its bytes did not.
	Moved bool
	// At is where each side was, as far as that is known.
	At [2]Location
	// work is how far the attempt got.
	work int
}

// Location is a place in a file. Its Section is nil if it is none.
type Location struct {
	Section *object.Section
	Offset  uint32
}

func (f *Failure) Error() string { return f.Reason }

// proof is the work on one function. It is reused for others, for the sake of its storage.
type proof struct {
	*Program
	term.Table
	subject
	groundwork
	trial

	builder  cpu.Builder
	values   []making
	operands [64]value
	// atoms is indexed by the labels of their variables, which placed and named find.
	atoms  []atom
	placed pairMap
	named  map[string]term.Term
	// linkage changes whenever the meaning of a relocation may.
	linkage int32
	// loaded holds the address of each load, in functions with jump tables in data.
	loaded map[term.Term]value
	// candidates is indexed by the labels of variables that are undefined on some paths.
	candidates [][]term.Term
	incoming   map[int32]value
	// namedData holds the places that functions with jump tables refer to.
	namedData map[*function]map[Location]bool
	known     [2]knowledge
	choice    term.Substitution
	assumed   pairMap

	points    [2]points
	nodes     []*node
	pointRoom scratch.Slab[point]
	flowRoom  scratch.Slab[flow]
	nodeRoom  scratch.Slab[node]
	factRoom  scratch.Slab[fact]
	wordRoom  scratch.Slab[wordStretch]
	// graph is the old code's points, the last first, and words the offsets of the words
	// of the frame that they access, of which they load those in reloaded and write those in stored.
	graph                   []*point
	words, reloaded, stored []int32
	// digested is room for a digester.
	digested []byte

	queue        queue
	ready, spare []*state
	merger       merger
}

// subject is what is being proved.
type subject struct {
	unit     *unit
	function *function
	contract Contract
	exact    bool
	// alone takes all to be equal on entry and after each call.
	alone bool
	// start is the old offset that both sides begin at.
	start uint32
	// limit is the work that is left for this attempt and those after it.
	limit int
	// uppers is set while the bytes of a function that has kept them are compared.
	uppers *keptUppers
}

// groundwork is what all attempts have in common.
type groundwork struct {
	keepsFrame    bool
	sp            cpu.Loc
	stack         [2]term.Term
	globalPointer term.Term

	// tracked is the places that matter, and the next three are parts of it. A fixed register
	// is neither the caller's nor the callee's to change.
	tracked, scratch, general, fixed cpu.Set
	// written is what the old code's instructions overwrite, and needed what they need.
	written cpu.Set
	needed  cpu.Features
	// floats is the floating-point state that they name. The new code must not name what
	// is unused, as that is not tracked.
	floats, unused cpu.Set
	hasTables      bool
	// wasHasty says that an attempt has taken a shortcut.
	wasHasty bool

	// entered is the functions whose own code is being run. The survey met the first few.
	entered  []*function
	surveyed int
	// gotBases is the unknown values that the old code has used as the address of the GOT.
	gotBases []term.Term

	// lastPoint is the id of the newest.
	lastPoint   int32
	surveying   bool
	returning   []comeback
	liveOnEntry wordSet
	exits       [2]*point
	// runs counts the runs, and passed the conditions that the last one has found decided.
	runs, passed int32
}

// trial is what each attempt starts afresh with.
type trial struct {
	attempt
	areas   []Area
	deepest [2]int32
	// saves is the offsets in the new frame of the cells that have been a side's own, and
	// everSaved says by their indices which side's.
	saves     []int32
	everSaved [2]uint64
	// pureLoads is the addresses of each side's loads from the GOT that name no known slot.
	pureLoads [2]map[term.Term]bool

	// entry is what each side's registers start with. The values in the range callers
	// are the return address and those that have to be given back.
	entry                 [2][cpu.FirstTemp]value
	callers               [2]value
	returnAddress, filler value

	// last is where each side is, and joins the trail of the state that is being followed.
	last     [2]*point
	joins    trail
	work     int
	patience int
	suspects []*point
	// leavesFunction says that the instruction last compared refers to what lies outside.
	leavesFunction bool
}

var proofs = sync.Pool{New: func() any {
	return &proof{
		named: map[string]term.Term{}, loaded: map[term.Term]value{}, incoming: map[int32]value{},
		namedData: map[*function]map[Location]bool{},
		points:    [2]points{{other: map[pointKey]*point{}}, {other: map[pointKey]*point{}}},
	}
}}

// Check proves that one of a pair's functions meets its contract, given that its callees
// meet theirs. It returns nil if it does.
//
// One that kept its bytes has to go through the proof too, as others have changed around
// it. If that proof is given up with no difference in sight, its contract is assumed.
func (p *Program) Check(pair, index int) *Failure {
	f := p.units[pair].functions[index]
	switch {
	case f.Fate >= Merged && f.exported:
		return &Failure{Reason: "it is gone, though others may call it", Differs: true}
	case f.Fate == Removed:
		return nil
	case f.Fate != Kept:
		return p.prove(f)
	}
	var moved *Failure
	if failure := caught(func() { moved = p.compareKept(f) }); failure != nil {
		moved, failure.Moved = failure, true
	}
	if moved != nil || f.Contract == nil || f.Contract.Exact || f.Assumed || !p.changed {
		return moved
	}
	if failure := p.prove(f); failure != nil && failure.Differs && p.provesAlone(f) {
		return failure
	}
	return nil
}

// provesAlone reports whether a function is proved equal to itself when no contract is in the
// way. If it is not, a difference says more about the checker than about the contracts.
func (p *Program) provesAlone(f *function) bool {
	work := p.borrow()
	defer proofs.Put(work)
	return work.proveFrom(f, f.Start, true) == nil
}

func (p *Program) borrow() *proof {
	work := proofs.Get().(*proof)
	work.Program = p
	return work
}

func (p *Program) prove(f *function) *Failure {
	work := p.borrow()
	defer proofs.Put(work)
	if failure := work.proveFrom(f, f.Start, false); failure != nil {
		return failure
	}
	for _, entry := range f.Entries {
		if entry == f.Start {
			continue
		}
		if failure := work.proveFrom(f, entry, false); failure != nil {
			return failure
		}
	}
	return nil
}

func (p *proof) proveFrom(f *function, start uint32, alone bool) *Failure {
	p.subject = subject{unit: f.unit, function: f, start: start, alone: alone}
	if p.exact = f.Contract == nil || f.Contract.Exact || len(f.Entries) > 0; p.exact {
		all := cpu.Span(0, cpu.FirstTemp-1)
		p.contract = Contract{Reads: all, Results: all, Clobbers: all, StackBytes: -1}
	} else if p.contract = *f.Contract; f.exported {
		p.contract.Results = p.contract.Results.Or(f.unit.resultsOf(f.prototype))
		p.contract.Constants, p.contract.NeedsGP = nil, false
	}
	if alone {
		all := cpu.Span(0, cpu.FirstTemp-1)
		p.contract = Contract{Reads: all, Clobbers: all, StackBytes: -1}
	}
	return p.tryAll()
}

// caught returns the failure that some work ends with, or nil.
func caught(work func()) (failure *Failure) {
	defer func() {
		if cause := recover(); cause != nil {
			var ok bool
			if failure, ok = cause.(*Failure); !ok {
				failure = &Failure{Reason: fmt.Sprint("internal error: ", cause)}
			}
		}
	}()
	work()
	return nil
}
