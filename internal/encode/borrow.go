package encode

import mir "github.com/zrelink/zrelink/internal/machineir"

// A function may load a constant from the pool of a later one in its section. That one's
// place depends on this one's size, so a borrowed constant counts as near while sizes are
// settled, and its real offset matters only to the bytes.

// Pooled is a constant and its offset.
type Pooled struct {
	*mir.Const
	Offset uint32
}

// lend points an item at its constant, and reports true, if that is borrowed and its place
// is known.
func (a *assembler) lend(it *item) bool {
	if it.loads == nil || len(a.Borrowed) == 0 || a.Borrowed[it.loads.Key()] == 0 {
		return false
	}
	it.entry = &item{offset: a.Borrowed[it.loads.Key()]}
	return true
}

// needs is the constant that an item needs a pool for, or nil.
func (a *assembler) needs(it *item) *mir.Const {
	c := it.loads
	if c != nil && len(a.Borrowed) > 0 {
		if _, borrowed := a.Borrowed[c.Key()]; borrowed {
			return nil
		}
	}
	return c
}
