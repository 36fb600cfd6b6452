// The compiler refers to the array as letters - OFFSET, which may lie anywhere before it.
#include "board.h"

#define SLACK(n) int slack##n(int a, int b) { int c = a + b, d = c * a, e = d - b; return c + d + e; }
#define SLACK4(n) SLACK(n##0) SLACK(n##1) SLACK(n##2) SLACK(n##3)
#define SLACK16(n) SLACK4(n##0) SLACK4(n##1) SLACK4(n##2) SLACK4(n##3)
#define SLACK64(n) SLACK16(n##0) SLACK16(n##1) SLACK16(n##2) SLACK16(n##3)

// With no alignment the assembler gives them no mapping symbol.
__attribute__((aligned(1))) static const char letters[] = "abcdefghijklmnop", capitals[] = "ABCDEFGHIJKLMNOP";

__attribute__((optimize("O2"))) int look(void)
{
	volatile int code = OFFSET + 2;
	#if defined STRING
	return "abcdefg"[code - OFFSET] == 'c' ? 42 : 1;
#elif defined TWO
	return letters[code - OFFSET] == 'c' && capitals[code - OFFSET] == 'C' ? 42 : 1;
#else
	return letters[code - OFFSET] == 'c' ? 42 : 1;
#endif
}

SLACK64(0)
SLACK64(1)
SLACK64(2)
SLACK64(3)

int main(void) { return look(); }
