package dwarfedit

import (
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// translator restates an expression about the input's registers and frame in
// terms of the output's, for one span. Each method appends to out, and reports
// whether it could; if not, what it appended is to be discarded.
type translator struct {
	cpu   *cpu
	unit  *dwarfobj.Unit
	frame frameBases
	fn    *function
	when  codemap.Moment
	out   dwarfobj.Expr
	// asked is all that out depends on of the moment.
	asked []answer
	// forWholeScope says that the expression was a single location. That counts from sp as it
	// is in the body, though a statement may now start at what came from an epilogue.
	forWholeScope bool
}

// frameBases is what DW_OP_fbreg counted from, and whether it now counts from
// the canonical frame address.
type frameBases struct {
	old    dwarfobj.FrameBase
	nowCFA bool
}

func (b frameBases) unchanged() bool { return !b.nowCFA || b.old.Kind == dwarfobj.FrameBaseCFA }

const (
	wordSize = 4
	// maxScattered is the largest variable that is looked for word by word.
	maxScattered = 8 * wordSize
)

// readsMachine reports whether an expression depends on registers or the frame.
// What is inside DW_OP_entry_value does not count: call sites answer for that.
func readsMachine(x dwarfobj.Expr) bool {
	return slices.ContainsFunc(x, func(op dwarfobj.Op) bool {
		switch op.Code {
		case dwarfobj.OpRegx, dwarfobj.OpBregx, dwarfobj.OpFbreg, dwarfobj.OpCallFrameCFA, dwarfobj.OpRegvalType, dwarfobj.OpGNURegval:
			return true
		}
		return false
	})
}

func (t *translator) emit(code dwarfobj.Opcode, args ...int64) {
	t.out = append(t.out, dwarfobj.NewOp(code, args...))
}

// location translates where a variable of that size is. It succeeds if any piece is left.
func (t *translator) location(x dwarfobj.Expr, size uint32) (found bool) {
	for len(x) > 0 {
		piece, end, rest := x.CutPiece()
		x = rest
		if end != nil && end.Code == dwarfobj.OpPiece {
			size = uint32(end.Args[0])
		} else if end != nil {
			size = 0
		}
		start := len(t.out)
		if t.piece(piece, size) {
			found = true
		} else if t.out = t.out[:start]; t.scattered(piece, size) {
			found = true
			continue
		} else {
			t.out = t.out[:start]
		}
		if end != nil {
			t.out = append(t.out, *end)
		}
	}
	return found
}

// piece translates a location that is in one place. Size is 0 if not known.
func (t *translator) piece(x dwarfobj.Expr, size uint32) bool {
	if len(x) == 0 {
		return false
	}
	if n := len(x) - 1; x[n].Code == dwarfobj.OpGNUUninit {
		ok := t.piece(x[:n], size)
		t.out = append(t.out, x[n])
		return ok
	}
	if word, moved := t.movedFloat(x[0].Args[0]); moved && x.Is(dwarfobj.OpRegx) {
		return t.place(mir.InFloat(word), size)
	}
	if reg := x[0].Args[0]; x.Is(dwarfobj.OpRegx) && !t.isUntouched(reg) {
		return size <= wordSize && t.register(mir.Reg(reg), size)
	}
	if offset, rest, ok := t.frameAddress(x); ok && len(rest) == 0 {
		return size > 0 && t.place(mir.InFrame(offset), size)
	}
	return t.value(x)
}

// register translates a variable that was in the low bytes of a register.
func (t *translator) register(reg mir.Reg, size uint32) bool {
	now, ok := t.locate(mir.InReg(reg), wordSize)
	if !ok {
		// An address in the frame need not be kept anywhere to be known.
		offset, isAddress := t.frameBase(int64(reg))
		ok = isAddress && size == wordSize && t.pointer(offset)
		t.emit(dwarfobj.OpStackValue)
		return ok
	}
	if offset, inFrame := now.Frame(); inFrame && t.cpu.bigEndian {
		t.name(mir.InFrame(offset + wordSize - int32(size)))
		return size > 0
	}
	t.name(now)
	return true
}

// scattered translates a variable whose words may have gone separate ways.
func (t *translator) scattered(x dwarfobj.Expr, size uint32) (found bool) {
	if size <= wordSize || size > maxScattered || len(x) == 0 {
		return false
	}
	offset, rest, inFrame := t.frameAddress(x)
	inRegs := x.Is(dwarfobj.OpRegx) && size%wordSize == 0 && t.cpu.isGeneral(x[0].Args[0]+int64(size/wordSize)-1)
	if !inRegs && (!inFrame || len(rest) > 0) {
		return false
	}
	for done := uint32(0); done < size; done += wordSize {
		old, part := mir.InFrame(offset+int32(done)), min(size-done, wordSize)
		if inRegs {
			old = mir.InReg(mir.Reg(x[0].Args[0]) + mir.Reg(done/wordSize))
		}
		found = t.place(old, part) || found
		t.emit(dwarfobj.OpPiece, int64(part))
	}
	return found
}

// place names where some bytes of the input are now. It appends nothing if they are gone.
func (t *translator) place(old mir.Location, size uint32) bool {
	if reg, ok := t.floatRegister(old, size); ok {
		t.emit(dwarfobj.OpRegx, reg)
		return true
	}
	now, ok := t.locate(old, size)
	if ok {
		t.name(now)
	}
	return ok
}

// name appends a location of the output.
func (t *translator) name(now mir.Location) {
	if reg, ok := now.Reg(); ok {
		t.emit(dwarfobj.OpRegx, int64(reg))
	} else if offset, _ := now.Frame(); t.frame.nowCFA {
		t.emit(dwarfobj.OpFbreg, int64(offset))
	} else {
		t.emit(dwarfobj.OpCallFrameCFA)
		t.add(int64(offset))
	}
}

func (t *translator) add(n int64) {
	if n > 0 {
		t.emit(dwarfobj.OpPlusUconst, n)
	} else if n < 0 {
		t.emit(dwarfobj.OpConsts, n)
		t.emit(dwarfobj.OpPlus)
	}
}

// value translates a computation.
func (t *translator) value(x dwarfobj.Expr) bool {
	if offset, rest, ok := t.frameAddress(x); ok && (len(rest) == 0 || rest.Is(dwarfobj.OpStackValue)) {
		ok = t.pointer(offset)
		t.out = append(t.out, rest...)
		return ok
	}
	for len(x) > 0 {
		// Any use of a frame address but a load may reach bytes that went elsewhere.
		if offset, rest, ok := t.frameAddress(x); ok {
			if len(rest) == 0 || !t.load(offset, rest[0]) {
				return false
			}
			x = rest[1:]
		} else if t.operation(x[0]) {
			x = x[1:]
		} else {
			return false
		}
	}
	return true
}

// operation translates an operation that is not a known address in a new frame.
func (t *translator) operation(op dwarfobj.Op) bool {
	if word, moved := t.movedFloat(op.Args[0]); moved && readsRegister(op) {
		return t.floatValue(op, word)
	}
	switch op.Code {
	case dwarfobj.OpFbreg:
		t.out = append(t.out, op)
		return t.fn.Frame == nil && t.frame.unchanged()
	case dwarfobj.OpRegx, dwarfobj.OpBregx:
		if !t.isUntouched(op.Args[0]) {
			return t.registerValue(op)
		}
	case dwarfobj.OpRegvalType, dwarfobj.OpGNURegval:
		if !t.isUntouched(op.Args[0]) {
			return t.typedRegisterValue(op)
		}
	}
	t.out = append(t.out, op)
	return true
}

func (t *translator) registerValue(op dwarfobj.Op) bool {
	now, ok := t.locate(mir.InReg(mir.Reg(op.Args[0])), wordSize)
	if reg, inReg := now.Reg(); inReg {
		t.emit(op.Code, int64(reg), op.Args[1])
	} else {
		t.name(now)
		t.emit(dwarfobj.OpDeref)
		t.add(op.Args[1])
	}
	return ok
}

// typedRegisterValue translates a value that may fill consecutive registers.
func (t *translator) typedRegisterValue(op dwarfobj.Op) bool {
	old, size := mir.Reg(op.Args[0]), dwarfobj.SizeOf(t.unit.EntryAt(uint64(op.Args[1])))
	now, ok := t.locate(mir.InReg(old), wordSize)
	first, inReg := now.Reg()
	if !inReg {
		load := dwarfobj.OpDerefType
		if op.Code == dwarfobj.OpGNURegval {
			load = dwarfobj.OpGNUDerefType
		}
		t.name(now)
		t.emit(load, wordSize, op.Args[1])
		return ok && size == wordSize
	}
	for n := mir.Reg(1); ok && uint32(n)*wordSize < size; n++ {
		if ok = t.cpu.isGeneral(int64(old + n)); ok {
			now, ok = t.locate(mir.InReg(old+n), wordSize)
			ok = ok && now == mir.InReg(first+n)
		}
	}
	t.emit(op.Code, int64(first), op.Args[1])
	return ok
}

// load translates an operation that reads the input's frame at an offset.
func (t *translator) load(offset int32, op dwarfobj.Op) bool {
	size, isTyped := uint32(op.Args[0]), false
	switch op.Code {
	case dwarfobj.OpDeref:
		size = wordSize
	case dwarfobj.OpDerefSize:
	case dwarfobj.OpDerefType, dwarfobj.OpGNUDerefType:
		isTyped = true
	default:
		return false
	}
	if size == 0 {
		return false
	}
	now, ok := t.locate(mir.InFrame(offset), size)
	reg, inReg := now.Reg()
	if !inReg {
		t.name(now)
		t.out = append(t.out, op)
		return ok
	}
	t.emit(dwarfobj.OpBregx, int64(reg), 0)
	if size < wordSize {
		t.emit(dwarfobj.OpConstu, 1<<(8*size)-1)
		t.emit(dwarfobj.OpAnd)
	}
	return ok && !isTyped
}

// pointer translates an address in the input's frame. It could as well point
// just past the byte before, so if that byte went another way it is in doubt.
func (t *translator) pointer(offset int32) bool {
	now, ok := t.locate(mir.InFrame(offset), 1)
	moved, inFrame := now.Frame()
	if before, known := t.locate(mir.InFrame(offset-1), 1); known {
		if previous, stored := before.Frame(); stored && previous != moved-1 {
			return false
		}
	}
	t.name(now)
	return ok && inFrame
}

// frameAddress recognises an expression that starts with an address in a frame
// that has been replaced. It returns the offset from the canonical frame address.
func (t *translator) frameAddress(x dwarfobj.Expr) (offset int32, rest dwarfobj.Expr, ok bool) {
	if t.fn.Frame == nil {
		return 0, nil, false
	}
	switch op, base := x[0], t.frame.old; {
	case op.Code == dwarfobj.OpCallFrameCFA:
		ok = true
	case op.Code == dwarfobj.OpFbreg && base.Kind == dwarfobj.FrameBaseCFA:
		offset, ok = int32(op.Args[0]), true
	case op.Code == dwarfobj.OpFbreg && base.Kind == dwarfobj.FrameBaseReg:
		offset, ok = t.frameBase(base.Reg)
		offset += int32(base.Offset + op.Args[0])
	case op.Code == dwarfobj.OpBregx:
		offset, ok = t.frameBase(op.Args[0])
		offset += int32(op.Args[1])
	}
	for rest = x[1:]; ok && len(rest) > 0 && rest[0].Code == dwarfobj.OpPlusUconst; rest = rest[1:] {
		offset += int32(rest[0].Args[0])
	}
	return offset, rest, ok
}

// isUntouched reports whether a register holds what it did in the input.
func (t *translator) isUntouched(reg int64) bool {
	isFrameBase := t.frame.old.Kind == dwarfobj.FrameBaseReg && reg == t.frame.old.Reg
	return !t.cpu.isGeneral(reg) || t.fn.Frame == nil && (reg == t.cpu.stackPointer || isFrameBase)
}

func (t *translator) frameBase(reg int64) (int32, bool) {
	if t.fn.Frame == nil || t.fn.Values == nil || !t.cpu.isGeneral(reg) {
		return 0, false
	}
	if offset, ok := t.fn.Values.BaseInBody(mir.Reg(reg)); ok && t.forWholeScope {
		return offset, true
	}
	a := t.ask(question{old: mir.InReg(mir.Reg(reg)), frameBase: true})
	return a.offset, a.ok
}

func (t *translator) locate(old mir.Location, size uint32) (mir.Location, bool) {
	switch {
	case old == mir.InReg(mir.Reg(t.cpu.stackPointer)):
		return old, t.fn.Frame == nil
	case t.fn.Values == nil:
		return old, true
	}
	a := t.ask(question{old: old, size: size})
	_, inFloat := a.now.Float() // only floatRegister can name that
	return a.now, a.ok && !inFloat
}
