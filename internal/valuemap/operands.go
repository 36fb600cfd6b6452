package valuemap

import (
	"encoding/binary"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// locationOf is the location of a general register or a spilled value, or none.
func locationOf(arg *mir.Operand) mir.Location {
	switch {
	case arg.Kind == mir.KindSpill:
		return spillLocation(arg)
	case arg.Kind == mir.KindReg && arg.Reg.IsGeneral():
		return mir.InReg(arg.Reg)
	}
	return 0
}

// sourceOf is the operand whose value a definition copies, or nil. An access to spilled
// values names them last, one for each of its registers.
func (p *program) sourceOf(in *mir.Inst, def int) *mir.Operand {
	spills := slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.Kind == mir.KindSpill })
	if spills < 0 {
		if e := p.Expr(in); e.Kind == mir.Move && e.A.IsPlain() {
			return &in.Args[slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.IsUse() && arg.Reg == e.A.Reg })]
		}
		return nil
	}
	count, data := len(in.Args)-spills, 0
	switch {
	case in.Op.Width == 0:
		data = spills - count
	case in.Op.Width != 4*count || in.Op.Base != count:
		return nil
	}
	if def >= spills {
		return &in.Args[data+def-spills]
	}
	return &in.Args[spills+def-data]
}

// highHalf is the input location of a double's high half, given that of its low one.
func (p *program) highHalf(low mir.Location) mir.Location {
	if word, ok := low.Float(); ok {
		return mir.InFloat(word + 1)
	}
	offset, inFrame := low.Frame()
	switch {
	case !inFrame:
		return 0
	case p.ByteOrder() == binary.BigEndian:
		return mir.InFrame(offset - 4)
	}
	return mir.InFrame(offset + 4)
}
