// An offset is folded into an address in .text, so that it lands in another function, or
// outside the section. The symbols are static, so the object does not say which was meant.
#define FILLER(name) \
	__attribute__((noinline)) int name(int a, int b) { int s = 0; for (int i = 0; i < a; i++) s += i * b + __LINE__; return s; }

volatile int three = 3, offset = OFFSET;

FILLER(first)
FILLER(second)
FILLER(third)
FILLER(fourth)
FILLER(fifth)
FILLER(sixth)
__attribute__((noinline)) static int subject(int a, int b) { return a * b + 20; }

#ifdef TABLE
static const char letters[8] __attribute__((section(".text"))) = "abcdefg";
__attribute__((optimize("O2"))) int look(void)
{
	volatile int code = 2 - OFFSET;
	return letters[code + OFFSET];
}
#endif

#ifdef IN_DATA
char *volatile pointer = (char *)subject + OFFSET;
#else
char *volatile pointer;
#endif

int main(void)
{
	if (first(three, 1) + second(three, 1) + third(three, 1) + subject(three, 7) == 0)
		return 1;
#ifdef TABLE
	return look() != 'c';
#elif !defined IN_DATA
	pointer = (char *)subject + OFFSET;
#endif
	return ((int (*)(int, int))(pointer - offset))(three, 2) != 26;
}
