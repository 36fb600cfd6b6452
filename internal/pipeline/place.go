package pipeline

import (
	"errors"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/relink"
)

// This file makes a module the source of code for relinking.

// Encode returns a unit's new code for an offset, or nil if it has none.
func (o *module) Encode(u *lift.Unit, start uint32, farCalls bool) (*encode.Code, error) {
	j := o.jobs[u]
	if j.chosen == nil || j.gone {
		return nil, nil
	}
	options := j.chosen.options
	options.Start, options.FarCalls = start, farCalls
	if farCalls || readsOtherPools(options) {
		return encode.Encode(j.machine, j.chosen.fn, options)
	}
	// Nearly every function moves, but few are then spelled another way.
	own, last := placedCode{j.chosen.code, j.chosen.options.Start}, o.lastPlaced[j.chosen.code]
	code := last.at(start)
	if code == nil {
		code = own.at(start)
	}
	if code == nil {
		var err error
		if code, err = encode.Encode(j.machine, j.chosen.fn, options); err != nil {
			return nil, err
		}
	}
	o.lastPlaced[j.chosen.code] = placedCode{code, start}
	return code, nil
}

// readsOtherPools reports whether the code depends on where other functions are.
func readsOtherPools(options encode.Options) bool {
	for _, offset := range options.Borrowed {
		if offset != 0 {
			return true
		}
	}
	return false
}

// placedCode is code and the start that it is for.
type placedCode struct {
	code  *encode.Code
	start uint32
}

// at returns the code for another start, or nil if that takes encoding it again.
func (p placedCode) at(start uint32) *encode.Code {
	if p.code == nil || start == p.start {
		return p.code
	}
	return p.code.Moved(start - p.start)
}

// Gone reports whether a unit is removed, and which takes its place.
func (o *module) Gone(u *lift.Unit) (bool, *lift.Unit) {
	j := o.jobs[u]
	if j.gone && j.twin != nil {
		return true, j.twin.unit
	}
	return j.gone, nil
}

// Fill pads the code after a unit.
func (o *module) Fill(u *lift.Unit, gap []byte) { o.jobs[u].machine.Fill(gap) }

// relink plans the new file: a second time if constants are borrowed, now that their
// places are known.
func (o *module) relink() (err error) {
	for _, u := range o.program.Units {
		if j := o.jobs[u]; j.loan != nil {
			for key := range j.loan.lenders {
				j.chosen.options.Borrowed[key] = 0
			}
		}
	}
	for range 2 {
		if o.plan, err = relink.Prepare(o.program, o.target, o, relink.Options{KeepPadding: o.Level == O0}); err != nil || !o.repayLoans() {
			return err
		}
	}
	return errors.New("internal error: shared constants do not stay in place")
}
