// Compilers push scratch registers only to align the stack, but assembly pushes
// them to keep their values across a call.
int product(int a, int b, int c, int d);
int identity(int x);

#ifndef OTHER_OBJECT
int product(int a, int b, int c, int d)
{
	int result = a * d;
	__asm__ volatile("push {r3, ip, lr}; bl hook; pop {r3, ip, lr}" : : : "r0", "r1", "r2", "cc", "memory");
	return result;
}

// The dead moves make a rewrite pay.
__attribute__((naked)) int identity(int x) { __asm__("push {r0, lr}; mov r1, #1; mov r1, #2; bl hook; pop {r0, pc}"); }
#else
__attribute__((naked)) void hook(void) { __asm__("mov r0, #0; mov r1, r0; mov r2, r0; mov r3, r0; mov ip, r0; bx lr"); }

int main(void) { return (product(3, 5, 7, 11) != 33) | (identity(9) != 9) << 1; }
#endif
