// Package explain shows what the optimiser does to one function, and why it does no more.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

// Report is the fate of the functions that a pattern names.
type Report struct {
	FormatVersion int           `json:"format_version"`
	Level         zrelink.Level `json:"level"`
	Functions     []Function    `json:"functions"`
	// Warnings is those of the objects that were rewritten.
	Warnings []string `json:"warnings,omitempty"`

	unchecked bool
}

// Function is the optimiser's own report on a function, and its code.
type Function struct {
	zrelink.FunctionReport
	// Object is the file, and the member in parentheses.
	Object    string `json:"object"`
	Demangled string `json:"demangled"`
	// Meaning and Advice put Reason in plain words, and say what the user can do.
	Meaning string `json:"meaning,omitempty"`
	Advice  string `json:"advice,omitempty"`
	// SameAs names the function whose code it now shares.
	SameAs string `json:"same_as,omitempty"`
	// PartOf names the function that it was rewritten with, which the figures are of.
	PartOf string `json:"part_of,omitempty"`
	// NewCode is followed by the shared routines that it uses.
	OldCode []disasm.Line `json:"old_code"`
	NewCode []disasm.Line `json:"new_code"`
}

// Explain rewrites each object that has a function of the pattern's.
func Explain(p *program.Program, pattern string, opts zrelink.Options) (*Report, error) {
	pieces := p.Functions(pattern)
	if len(pieces) == 0 {
		return nil, p.NoSuchFunction(pattern)
	}
	r := &Report{FormatVersion: render.FormatVersion, unchecked: opts.NoVerify}
	var done *rewrite
	for _, piece := range pieces {
		if o := piece.Section.Object; done == nil || done.input != o {
			var err error
			if done, err = rewriteObject(o, opts); err != nil {
				return nil, err
			}
			r.Level, r.Warnings = done.report.Level, append(r.Warnings, done.report.Objects[0].Warnings...)
		}
		r.Functions = append(r.Functions, done.function(piece))
	}
	return r, nil
}

// rewrite is an object before and after.
type rewrite struct {
	name   string
	input  *program.Object
	output *program.Program
	report *zrelink.Report
}

func rewriteObject(o *program.Object, opts zrelink.Options) (*rewrite, error) {
	r := &rewrite{name: o.Program.Name, input: o}
	if o.Member != "" {
		r.name = fmt.Sprintf("%s(%s)", r.name, o.Member)
	}
	opts.Name, opts.MeasurePasses = cmp.Or(o.Member, r.name), true
	output, report, err := zrelink.Optimize(o.Data, opts)
	if err != nil {
		return nil, err
	}
	r.report = report
	r.output, err = program.Load(r.name, output)
	return r, err
}

func hasName(piece *program.Piece, name string) bool {
	return piece.Symbol != nil && piece.Symbol.Name == name || slices.Contains(piece.Aliases, name)
}

// rank is how many functions of its name come before a piece, as static ones of an image may.
func rank(piece *program.Piece) (n int) {
	for _, s := range piece.Section.Object.Sections {
		for _, other := range s.Pieces {
			if other == piece {
				return n
			} else if other.IsFunction() && other.Name() == piece.Name() {
				n++
			}
		}
	}
	return n
}

// outcome is the optimiser's line on a piece, which may be part of the function before it.
func (r *rewrite) outcome(piece *program.Piece) zrelink.FunctionReport {
	pieces := piece.Section.Pieces
	for _, owner := range slices.Backward(pieces[:slices.Index(pieces, piece)+1]) {
		var found []zrelink.FunctionReport
		for _, o := range r.report.Objects {
			found = append(found, slices.DeleteFunc(slices.Clone(o.Functions), func(f zrelink.FunctionReport) bool { return !hasName(owner, f.Name) })...)
		}
		if len(found) > 0 {
			return found[min(rank(owner), len(found)-1)]
		}
	}
	return zrelink.FunctionReport{
		Name: piece.Name(), Section: piece.Section.Name, Before: piece.Size(), After: piece.Size(), Tier: zrelink.TierHeld, Reason: string(hold.NoSymbol),
	}
}

func (r *rewrite) function(piece *program.Piece) Function {
	f := Function{
		FunctionReport: r.outcome(piece), Object: r.name, Demangled: program.Demangle(piece.Name()),
		OldCode: disasm.List(piece), NewCode: []disasm.Line{},
	}
	f.Meaning, f.Advice = advise(hold.Reason(f.Reason))
	if !hasName(piece, f.Name) {
		f.PartOf = f.Name
	}
	var candidates []*program.Piece
	for other := range r.output.Pieces {
		if other.IsFunction() && hasName(other, piece.Name()) && !strings.HasPrefix(other.Section.Name, ".zrelink") {
			candidates = append(candidates, other)
		}
	}
	if len(candidates) == 0 {
		return f
	}
	after := candidates[min(rank(piece), len(candidates)-1)]
	if f.Tier == zrelink.TierRemoved {
		names := append([]string{after.Name()}, after.Aliases...)
		if i := slices.IndexFunc(names, func(name string) bool { return !hasName(piece, name) }); i >= 0 {
			f.SameAs = names[i]
		}
		return f
	}
	f.NewCode = disasm.ListAll(withRoutines(after))
	return f
}

// withRoutines is a function, and the shared routines that it calls or jumps to.
func withRoutines(function *program.Piece) []*program.Piece {
	pieces := []*program.Piece{function}
	for i := 0; i < len(pieces); i++ {
		s := pieces[i].Section
		for _, run := range pieces[i].Decode() {
			for _, line := range run.Lines {
				if line.Inst == nil {
					continue
				}
				address, named := s.Place(line.Inst)
				if to := s.Object.Program.At(address); named && to != nil && strings.HasPrefix(to.Name(), program.RoutinePrefix) && !slices.Contains(pieces, to) {
					pieces = append(pieces, to)
				}
			}
		}
	}
	return pieces
}
