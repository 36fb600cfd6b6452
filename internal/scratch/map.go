package scratch

import (
	"hash/maphash"
	"math/bits"
)

// Map is a hash table in a Space. A built-in map cannot be, and either grows anew for
// each function or takes as long to clear as the largest one did.
type Map[K comparable, V any] struct {
	space   *Space
	entries *Slab[entry[K, V]]
	buckets []*entry[K, V]
	count   int
}

type entry[K comparable, V any] struct {
	next  *entry[K, V]
	hash  uint64
	key   K
	value V
}

var seed = maphash.MakeSeed()

// NewMap makes an empty map.
func NewMap[K comparable, V any](s *Space) Map[K, V] { return Map[K, V]{space: s} }

// Len counts the keys.
func (m *Map[K, V]) Len() int { return m.count }

// At returns the place of a key's value, which is zero if the key is new.
func (m *Map[K, V]) At(key K) *V {
	if m.count == len(m.buckets) {
		m.grow()
	}
	hash := maphash.Comparable(seed, key)
	bucket := m.bucket(hash)
	for e := *bucket; e != nil; e = e.next {
		if e.hash == hash && e.key == key {
			return &e.value
		}
	}
	e := &m.entries.Take(1)[0]
	e.next, e.hash, e.key = *bucket, hash, key
	*bucket = e
	m.count++
	return &e.value
}

func (m *Map[K, V]) bucket(hash uint64) **entry[K, V] {
	index, _ := bits.Mul64(hash, uint64(len(m.buckets)))
	return &m.buckets[index]
}

func (m *Map[K, V]) grow() {
	old := m.buckets
	if m.buckets = Take[*entry[K, V]](m.space, max(64, 4*len(old))); old == nil {
		m.entries = SlabOf[entry[K, V]](m.space)
	}
	for _, e := range old {
		for e != nil {
			moved, bucket := e, m.bucket(e.hash)
			e = e.next
			moved.next, *bucket = *bucket, moved
		}
	}
}
