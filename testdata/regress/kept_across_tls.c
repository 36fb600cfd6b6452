// GCC keeps values in scratch registers across mid, whose call of __aeabi_read_tp
// writes only r0.
__thread int offset = 5;

static __attribute__((noinline)) int mid(int x) { return x + offset; }

__attribute__((noinline)) int top(int a, int b, int c, int d)
{
	int k = b * c, j = d ^ b;
	volatile int t = a;
	return mid(t) + k * j + j;
}

int (*volatile entry)(int, int, int, int) = top;

int main(void) { return entry(1, 2, 3, 4) != 48; }
