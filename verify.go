package zrelink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify"
)

// Verdict is what [Verify] found.
type Verdict struct {
	// Proved counts the rewritten functions that were proved, and ProvedBytes is their size
	// in the input. Unchanged counts the functions that have the code they had.
	Proved, Unchanged int
	ProvedBytes       int64
	// Differences is empty if the two files were shown to be equivalent.
	Differences []Difference
}

// Difference is a function that was not proved, or a change to something else.
type Difference struct {
	// Member is the name in the archive, if the files are archives. Function is empty if the
	// difference is in no function.
	Member, Function string
	// Reason is in free text.
	Reason string
	// Old and New disassemble the code around the first place where the two part. The
	// first line of each says where that is.
	Old, New []string
}

// VerifyOptions controls [Verify]. The zero value is fine.
type VerifyOptions struct {
	// OldName and NewName are what errors call the two files.
	OldName, NewName string
}

// Verify checks that an object or an archive does what another did. The second should be
// what [Optimize] made of the first under [Options.EmitProof]; without that, only simple
// changes can be proved. The error is about files that cannot be read.
func Verify(before, after []byte, opts VerifyOptions) (verdict *Verdict, err error) {
	defer catchPanic(&err)
	names := [2]string{cmp.Or(opts.OldName, "the old file"), cmp.Or(opts.NewName, "the new file")}
	var members [2][]*object.Member
	for side, data := range [][]byte{before, after} {
		if members[side], err = membersOf(data); err != nil {
			return nil, fmt.Errorf("%s: %w", names[side], err)
		}
	}
	if object.IsArchive(before) != object.IsArchive(after) {
		return nil, fmt.Errorf("only one of %s and %s is an archive", names[0], names[1])
	}
	if !slices.EqualFunc(members[0], members[1], func(a, b *object.Member) bool { return a.Name == b.Name }) {
		return &Verdict{Differences: []Difference{{Reason: "the archives have different members"}}}, nil
	}
	verdicts := make([]Verdict, len(members[0]))
	errs := make([]error, len(verdicts))
	inParallel(len(verdicts), func(i int) {
		errs[i] = verdicts[i].check(names, members[0][i].Name, members[0][i].Data, members[1][i].Data)
	})
	verdict = &Verdict{}
	for i, v := range verdicts {
		if errs[i] != nil {
			return nil, errs[i]
		}
		verdict.Proved, verdict.Unchanged, verdict.ProvedBytes = verdict.Proved+v.Proved, verdict.Unchanged+v.Unchanged, verdict.ProvedBytes+v.ProvedBytes
		verdict.Differences = append(verdict.Differences, v.Differences...)
	}
	return verdict, nil
}

func inParallel(count int, do func(int)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // none fails
}

// membersOf returns an archive's members, or an object as one with no name.
func membersOf(data []byte) ([]*object.Member, error) {
	if object.IsLinked(data) {
		return nil, errors.New("a linked image, which is checked only while it is rewritten")
	}
	if !object.IsArchive(data) {
		_, err := object.Parse(data)
		if errors.Is(err, object.ErrLTO) {
			err = nil
		}
		return []*object.Member{{Data: data}}, err
	}
	archive, err := object.ParseArchive(data)
	if err != nil {
		return nil, err
	}
	return archive.Members, nil
}

// check compares two objects, which are the named files or a member of each.
func (v *Verdict) check(names [2]string, member string, before, after []byte) (err error) {
	if member != "" {
		names = [2]string{names[0] + "(" + member + ")", names[1] + "(" + member + ")"}
	}
	var blamed string
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", blamed, err)
		}
	}()
	defer catchPanic(&err)
	var pair verify.Pair
	for side, data := range [][]byte{before, after} {
		blamed = names[side]
		pair.Files[side], err = object.Parse(data)
		if errors.Is(err, object.ErrNotELF) || errors.Is(err, object.ErrLTO) {
			if !bytes.Equal(before, after) {
				v.Differences = append(v.Differences, Difference{Member: member, Reason: "it has no machine code, and its bytes differ"})
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
	if !bytes.Equal(before, after) {
		if pair.Hints, err = verify.ReadHints(pair.Files[verify.New]); err != nil {
			return err
		}
	}
	blamed = names[verify.Old] + " or " + names[verify.New]
	note := ""
	if pair.Hints == nil {
		pair.Hints, note = verify.GuessHints(pair.Files), " (the new file was not made with --emit-proof)"
	}
	program, err := verify.NewProgram([]verify.Pair{pair}, nil)
	if err != nil {
		return err
	}
	lister := excerpter{files: pair.Files, data: [2][]byte{before, after}}
	failures := make([]*verify.Failure, len(pair.Hints.Functions))
	inParallel(len(failures), func(i int) { failures[i] = program.Check(0, i) })
	for i, failure := range failures {
		switch f := &pair.Hints.Functions[i]; {
		case failure != nil:
			d := Difference{Member: member, Function: f.Name, Reason: failure.Reason + note}
			d.Old, d.New = lister.around(verify.Old, failure.At[verify.Old]), lister.around(verify.New, failure.At[verify.New])
			v.Differences = append(v.Differences, d)
		case f.Fate == verify.Kept:
			v.Unchanged++
		case f.Fate != verify.Removed:
			v.Proved, v.ProvedBytes = v.Proved+1, v.ProvedBytes+int64(f.End-f.Start)
		}
	}
	for _, d := range program.Compare(0) {
		v.Differences = append(v.Differences, Difference{Member: member, Reason: d.Reason + note})
	}
	return nil
}
