// Package e2e holds the tests that take programs the whole way: compiled,
// rewritten, linked, and run under QEMU. With -short they try a sample.
package e2e
