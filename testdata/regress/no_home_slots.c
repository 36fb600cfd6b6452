// Clang leaves no home slots for a local callee, so locals lie in the first 16 bytes.
static __attribute__((noinline)) void split(int value, int *low, int *high)
{
	*low = value & 0xff;
	*high = value >> 8;
}

__attribute__((noinline)) int subject(int a, int b)
{
	int low, high;
	split(a, &low, &high);
	int sum = low + high;
	split(b, &low, &high);
	return sum + low * high + a;
}

int main(void) { return subject(0x102, 0x304) != 3 + 12 + 0x102; }
