package machineir

import "github.com/zrelink/zrelink/internal/scratch"

// SameAs reports whether two operands mean the same, with references and constants
// compared by value.
func (o *Operand) SameAs(other *Operand) bool {
	switch {
	case o.plainKey() != other.plainKey():
		return false
	case o.Kind == KindRef:
		return *o.Ref() == *other.Ref()
	case o.Kind == KindConst:
		return o.Const().Key() == other.Const().Key()
	}
	return o.target == other.target
}

// Key is equal for operands that mean the same.
type Key [3]uint32

// plainKey leaves out what the operand points to.
func (o *Operand) plainKey() Key {
	return Key{uint32(o.Kind) | uint32(o.Shift)<<4 | uint32(truth(o.Def))<<8 | uint32(truth(o.Negated))<<9, uint32(o.Imm), uint32(o.Reg)}
}

// Keys makes keys, which compare only with others that it has made.
type Keys struct {
	refs      scratch.Map[Ref, uint32]
	constants scratch.Map[ConstKey, uint32]
	others    scratch.Map[any, uint32]
	count     uint32
}

// Keys returns a maker of keys that lasts until the end of the pass.
func (f *Func) Keys() Keys {
	temp := f.Temp()
	return Keys{refs: scratch.NewMap[Ref, uint32](temp), constants: scratch.NewMap[ConstKey, uint32](temp), others: scratch.NewMap[any, uint32](temp)}
}

// Of returns what an operand means.
func (k *Keys) Of(o *Operand) Key {
	key := o.plainKey()
	var number *uint32
	switch target := o.target.(type) {
	case nil:
		return key
	case *Ref:
		number = k.refs.At(*target)
	case *Const:
		number = k.constants.At(target.Key())
	default:
		number = k.others.At(target)
	}
	if *number == 0 {
		k.count++
		*number = k.count
	}
	key[2] = *number
	return key
}
