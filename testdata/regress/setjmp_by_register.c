// A call through a register does not name setjmp, yet it returns twice, so the
// volatile local must stay in memory.
#include <setjmp.h>

jmp_buf buffer;

__attribute__((noinline)) void leave(void) { longjmp(buffer, 1); }

int main(void)
{
	volatile int x = 1;
	if (!setjmp(buffer)) {
		x = 2;
		leave();
	}
	return x != 2;
}
