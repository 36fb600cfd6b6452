// A helper takes its operand and leaves its result in callee-saved registers, so
// its caller's registers may be neither renamed nor taken for dead.
static __attribute__((naked, used)) void twice(void) { __asm__("add r6, r5, r5; bx lr"); }

__attribute__((noipa)) int call(int x)
{
	register int operand __asm__("r5") = x + 1;
	register int result __asm__("r6");
	__asm__ volatile("bl twice" : "=r"(result) : "r"(operand) : "ip", "lr", "cc");
	return result;
}

int main(void) { return call(20) != 42; }
