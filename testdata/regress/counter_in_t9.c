// GCC keeps a loop counter in $t9 across a jal. Calls between sections are left to
// the linker, but it puts no stub that writes $t9 before these static functions.
static __attribute__((noinline)) unsigned inner(unsigned x) { return x + 3; }
static __attribute__((noinline)) unsigned outer(unsigned x) { return inner(x) ^ 5; }

__attribute__((noipa)) unsigned subject(unsigned a)
{
	// GCC turns to $t9 only when it has no other scratch register, hence the pin.
	register int n __asm__("$25") = 9;
	do {
		a = a * 3 + outer(a);
		__asm__ volatile("" : "+r"(n));
	} while (--n);
	return a;
}

int main(void) { return subject(1) != 262142; }
