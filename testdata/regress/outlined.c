// Clang moves code that these functions share into OUTLINED_FUNCTION_n, which
// reads and writes its callers' saved registers.
volatile int total;

__attribute__((noinline)) int add(int a, int b, int c, int d)
{
	total += a * b + c - d;
	return total;
}

#define SIMILAR(name, k) \
	__attribute__((noinline)) int name(int a, int b, int c) \
	{ \
		int r = add(a, b, c, k); \
		r += add(b, c, a, 7); \
		total = k; \
		r ^= add(c ^ a, a + b, b * c, 9); \
		total = r; \
		return add(r, a, b, c) + k * a; \
	}

SIMILAR(first, 1)
SIMILAR(second, 2)
SIMILAR(third, 3)
SIMILAR(fourth, 5)

int main(void)
{
	int sum = first(1, 2, 3);
	sum += second(4, 5, 6);
	sum += third(7, 8, 9);
	sum += fourth(3, 2, 1);
	return sum != 55075;
}
