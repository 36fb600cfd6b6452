// GCC keeps values in scratch registers across mid. The trap in mid may write any
// of them, but that does not make them dead in the caller.
static __attribute__((noinline)) int mid(int x)
{
	if (x == 77)
		__builtin_trap();
	return x + 1;
}

__attribute__((noinline)) int top(int a, int b, int c, int d)
{
	int k = b * c, j = d ^ b;
	volatile int t = a;
	return mid(t) + k * j + j;
}

int (*volatile entry)(int, int, int, int) = top;

int main(void) { return entry(1, 2, 3, 4) != 44; }
