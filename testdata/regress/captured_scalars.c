/* The locals that a nested function uses are members of one record, and the address of that
   is all that escapes. DWARF still lists each as a scalar of its own. */
#include <stdlib.h>

__attribute__((noinline)) static int pass(int x) { return x; }

int subject(void) {
	int first, second, third;
	int sum(void) { return first * 100 + second * 10 + third; }
	first = pass(1), second = pass(2), third = pass(3);
	return sum();
}

int main(void) {
	if (subject() != 123)
		abort();
	return 0;
}
