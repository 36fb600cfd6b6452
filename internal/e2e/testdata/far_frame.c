// Two frame accesses out of sp's reach, with a call through a veneer between them.
// The callee writes no register, so only the veneer can spoil a base in ip.
static __attribute__((section(".far"), noinline)) void far(void) { __asm__ volatile(""); }

__attribute__((noipa)) void fill(unsigned *buffer) { buffer[2001] = 40; }

__attribute__((noipa)) int holds(const unsigned *buffer) { return buffer[2000] == 1 && buffer[2001] == 2; }

__attribute__((noipa)) int around_call(void)
{
	unsigned buffer[3000];
	fill(buffer);
	buffer[2000] = 1;
	far();
	buffer[2001] = 2;
	return holds(buffer);
}

int main(void) { return !around_call(); }
