// Package mutation tests the validator. It damages rewritten code, runs the result under
// QEMU, and requires that whatever behaves differently is rejected.
//
// The tests try a seeded sample. For the full set and its table of counts:
//
//	go test ./internal/mutation -v -full
package mutation
