/* An address far past a local lies among the incoming arguments, but has to move with the local. */
#include <stdlib.h>

__attribute__((noinline)) static char *advance(char *p, int by) { return p + by; }

int subject(int a, int b) {
	char buffer[8];
	int sum = a + b;
	return advance(buffer, sum) == buffer + 600;
}

int main(void) {
	if (!subject(200, 400))
		abort();
	return 0;
}
