// Package scratch helps passes to reuse their working space. Most functions are small,
// and allocating for each would cost more than the work that is done on it.
package scratch

// Grow makes room for n more values, and at least doubles what there was. Unlike
// slices.Grow and append it does not write to the room, whose pages cost nothing until used.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n+n/4, 2*cap(s))), s...)
}

// Zeroed returns n zero values, in the space of s if that is enough.
func Zeroed[T any](s []T, n int) []T {
	s = Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// Slab hands out values from a few large allocations. The zero value is ready for use.
type Slab[T any] struct {
	// free is what is left of the chunk in use, which is the last of the first so many.
	free   []T
	chunks [][]T
	used   int
	// resets is its Space's count, as of when it was last used.
	resets int
}

// Take returns n zero values.
func (s *Slab[T]) Take(n int) []T {
	values := s.Empty(n)[:n]
	clear(values)
	return values
}

// Empty returns an empty list with room for n values.
func (s *Slab[T]) Empty(n int) []T {
	if n > len(s.free) {
		s.nextChunk(n)
	}
	room := s.free[:0:n]
	s.free = s.free[n:]
	return room
}

func (s *Slab[T]) nextChunk(least int) {
	i := s.used
	for i < len(s.chunks) && len(s.chunks[i]) < least {
		i++
	}
	if i == len(s.chunks) {
		// Chunks start small, for the sake of short runs. One that is made to measure
		// leaves room for a larger request.
		const doublings = 8
		s.chunks = append(s.chunks, make([]T, max(least+least/4, 16<<min(i, doublings))))
	}
	s.chunks[s.used], s.chunks[i] = s.chunks[i], s.chunks[s.used]
	s.free = s.chunks[s.used]
	s.used++
}

// New returns a pointer to a copy of a value.
func (s *Slab[T]) New(value T) *T {
	return &append(s.Empty(1), value)[0]
}

// Reset takes back all that was handed out.
func (s *Slab[T]) Reset() { s.free, s.used = nil, 0 }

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
func Empty[T any](s *Space, n int) []T {
	if s == nil {
		return make([]T, 0, n)
	}
	return SlabOf[T](s).Empty(n)
}
