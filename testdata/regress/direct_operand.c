// Instructions other than plain loads and stores name a variable by the frame pointer and
// an offset, with no address made first.
#ifdef __mips__
#define LOAD "ll"
#else
#define LOAD "ldrex"
#endif

int subject(int x)
{
	int before = x + 1, word = x, after = x + 2, got;
	__asm__ volatile(LOAD " %0, %1" : "=r"(got) : "m"(word));
	return got + after - before;
}

int counted(int x)
{
	int first = x, count = x, last = x;
	__sync_fetch_and_add(&count, 5);
	return first + count + last;
}

// Here the variable is an argument on the stack, and the frame below it shrinks.
__attribute__((noinline)) int incoming(int a, int b, int c, int d, int word)
{
	int got;
	__asm__ volatile(LOAD " %0, %1" : "=r"(got) : "m"(word));
	return counted(a) + got;
}

int main(void) { return subject(41) != 42 || counted(2) != 11 || incoming(2, 0, 0, 0, 31) != 42; }
