// Package scratch helps passes to reuse their working space. Most functions are small,
// and allocating for each would cost more than the work that is done on it.
package scratch

import "slices"

// Zeroed returns n zero values, in the space of s if that is enough.
func Zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// Slab hands out values from a few large allocations. The zero value is ready for use.
type Slab[T any] struct {
	chunk []T
}

// Take returns n zero values.
func (s *Slab[T]) Take(n int) []T {
	used := len(s.chunk)
	if used+n > cap(s.chunk) {
		s.chunk, used = make([]T, 0, max(n, 2*used, 16)), 0
	}
	s.chunk = s.chunk[:used+n]
	return s.chunk[used : used+n : used+n]
}

// New returns a pointer to a copy of a value.
func (s *Slab[T]) New(value T) *T {
	p := &s.Take(1)[0]
	*p = value
	return p
}

// Reset takes back all that was handed out.
func (s *Slab[T]) Reset() {
	clear(s.chunk)
	s.chunk = s.chunk[:0]
}
