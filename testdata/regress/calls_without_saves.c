// A function that never returns calls without saving lr. A push added to it must
// not come between sp and its stack arguments.
#include <stdlib.h>

volatile int three = 3;

__attribute__((noinline)) void finish(int *p, int a, int b, int c, int d, int e) { exit(d + p[0] != 10 || e != 8); }

__attribute__((noreturn, noinline, nothrow)) void start(int i)
{
	int array[8];
	for (int k = 0; k < 8; k++)
		array[k] = three;
	array[i] = 1;
	finish(array, three, three, three, three + 4, three + 5);
	__builtin_unreachable();
}

int main(void) { start(three); }
