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
	// used counts what has been handed out of chunk, and total of all chunks.
	used, total int
	// resets is its Space's count, as of when it was last used.
	resets int
}

// Take returns n zero values.
func (s *Slab[T]) Take(n int) []T {
	if s.total += n; s.used+n > len(s.chunk) {
		s.chunk, s.used = make([]T, max(s.total+s.total/4, 16)), n
		return s.chunk[:n:n]
	}
	values := s.chunk[s.used:][:n:n]
	s.used += n
	clear(values)
	return values
}

// New returns a pointer to a copy of a value.
func (s *Slab[T]) New(value T) *T {
	p := &s.Take(1)[0]
	*p = value
	return p
}

// Reset takes back all that was handed out.
func (s *Slab[T]) Reset() { s.used, s.total = 0, 0 }

// Space is a Slab for each type. A nil Space stands for the heap.
type Space struct {
	slabs  []any
	resets int
}

// Reset takes back all that was handed out.
func (s *Space) Reset() { s.resets++ }

// SlabOf returns the slab for a type, which serves until the space is reset.
func SlabOf[T any](s *Space) *Slab[T] {
	if s == nil {
		return new(Slab[T])
	}
	for _, other := range s.slabs {
		if slab, ok := other.(*Slab[T]); ok {
			if slab.resets != s.resets {
				slab.resets = s.resets
				slab.Reset()
			}
			return slab
		}
	}
	slab := &Slab[T]{resets: s.resets}
	s.slabs = append(s.slabs, slab)
	return slab
}

// Take returns n zero values, which last until the space is reset.
func Take[T any](s *Space, n int) []T {
	if s == nil {
		return make([]T, n)
	}
	return SlabOf[T](s).Take(n)
}

// Empty returns an empty list with room for n values, which lasts as long.
func Empty[T any](s *Space, n int) []T { return Take[T](s, n)[:0] }
