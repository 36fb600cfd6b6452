// The delay slot overwrites the FPU condition that its branch tests, so it cannot
// move above the branch.
__attribute__((noinline)) int order(double a, double b)
{
	int result;
	__asm__ volatile(".set push; .set noreorder\n"
			 "li %0, 1; c.lt.d %1, %2; nop\n"
			 "bc1t 1f; c.lt.d %2, %1\n"
			 "li %0, 2\n"
			 "1: .set pop"
			 : "=&r"(result)
			 : "f"(a), "f"(b));
	return result;
}

int main(void) { return order(1, 2) != 1 || order(2, 1) != 2; }
