// Package isa turns a table of encodings into a decoder, an encoder and the
// allocator's shapes, so that the three cannot disagree.
//
// A row of a table names operations, lists their operands, and draws the bits:
//
//	"add sub"   "=d, n, #i"   "0001 11oi iinn nddd"
//
// # Patterns
//
// A pattern has 16 or 32 bits, the highest first. A digit is a fixed bit, and a
// letter belongs to that letter's field. Four letters are reserved:
//
//	o   picks the operation from the row's names, where "-" leaves a gap
//	c   the condition, in ARM's numbering
//	S   set if the instruction writes the flags
//	L   set if the branch annuls its delay slot
//
// # Operands
//
// An operand reads its bits by joining letters and digits, highest first: "Dd"
// is D above d, and "i00" is four times i. A coder may stand between the bits
// and their meaning, as in "signed(i0)".
//
//	n            a register of the table's default class
//	any.n        a register of a named class
//	sp           one particular register
//	m<shift(i)   a register whose shift and sign come from a coder
//	{r}          a list of registers, as a mask
//	=d  ={r}     the same, written rather than read
//	#i           an immediate
//	@i           an address, as its distance from the pc
//
// Two operands that read the same bits must be the same register.
//
// # Rules
//
// Rules follow the operands, after a semicolon.
//
//	t!=n         these two must be different registers
//	t==d         field t repeats field d
//
// # Choice of row
//
// Decoding takes the row with the most fixed bits whose operands and rules
// accept the word. Encoding takes the shortest row that fits. Both break ties
// by the order of the table.
package isa
