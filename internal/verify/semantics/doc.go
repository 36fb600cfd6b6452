// Package semantics tests what the validator takes instructions to mean against QEMU.
//
// Seeded random encodings run from random states. Where a decoder's steps give a number,
// QEMU must give the same. Where they give an uninterpreted function, QEMU must give one
// value wherever that term comes up, whatever the encoding and the rest of the state.
// Nothing else may change. For a longer run:
//
//	go test ./internal/verify/semantics -v -rounds 12 -seed 100
package semantics
