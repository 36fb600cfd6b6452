// Package zrelink makes ARM32 and MIPS32 machine code smaller.
//
// [Optimize] lifts the functions of an ELF object, an ar archive or a bare-metal image to
// a machine IR, optimises them for size, encodes them again and checks each against the
// original. [Link] does so for all the inputs of a link at once, which saves the most.
// [Verify] repeats the check on two files. All three may run concurrently.
//
// # Compatibility
//
// Structs may gain fields, so name the fields in literals. [Level] and [Tier] may gain
// values. The output bytes, the words of messages, the names of passes and the printed IR
// may change with any version.
package zrelink
