/* newlib's longjmp does not restore d8 to d15, which unoptimised code never uses. */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf back;

void fail(int yes) {
	if (yes)
		longjmp(back, 1);
}

float inner(float x) {
	float y = x * x + x;
	fail(1);
	return y * y + y * x - x / y;
}

int attempt(float x) { return setjmp(back) ? -1 : (int)inner(x); }

float outer(float x) {
	float y = x * x - x;
	int n = attempt(7);
	return y * y + y * x - x / y + n;
}

int main(void) {
	printf("%d\n", (int)(outer(3) * 100));
	return 0;
}
