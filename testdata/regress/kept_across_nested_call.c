// GCC keeps values in scratch registers across mid, as it knows what mid and leaf
// write. It knows that even if leaf could be preempted, or is called by address.
__attribute__((noinline)) int leaf(int x) { return x * 3; }

static __attribute__((noinline)) int mid(int x) { return leaf(x) + 1; }

__attribute__((noinline)) int top(int a, int b, int c, int d)
{
	int k = b * c, j = d ^ b;
	volatile int t = a;
	return mid(t) + k * j + j;
}

int (*volatile entry)(int, int, int, int) = top;

int main(void) { return entry(1, 2, 3, 4) != 46; }
