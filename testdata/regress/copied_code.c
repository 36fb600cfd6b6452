// A function is copied to RAM and run there, as one that programs the flash is. Others have
// the same code, the same ending and the same constants, but it cannot lean on them.
#include <string.h>

__asm__(".pushsection .ram, \"awx\", %progbits\n.balign 8\n.globl ram\nram: .space 1024\n.popsection");
extern char ram[];

#define WORKER(linkage, name, step)                                                   \
	__attribute__((noinline, noclone, no_icf)) linkage unsigned name(volatile unsigned *p) \
	{                                                                                 \
		p[0] += step;                                                                 \
		p[1] = p[0] * 0x45670123u;                                                    \
		p[2] = p[1] ^ 0xcdef89abu;                                                    \
		p[3] = p[2] + p[0];                                                           \
		return p[3] - p[1];                                                           \
	}

WORKER(, twin, 1)
WORKER(, by_memcpy, 1)
WORKER(static, by_loop, 2)
WORKER(, first_called, 3)
WORKER(, second_called, 4)

typedef unsigned worker(volatile unsigned *);
enum { size = 256 };

static unsigned run_copy(unsigned long address, char *copy)
{
	volatile unsigned words[4] = {5};
	__builtin___clear_cache(copy, copy + size);
	return ((worker *)(copy + (address & 1)))(words);
}

int main(void)
{
	unsigned long first = (unsigned long)by_memcpy, second = (unsigned long)by_loop;
	memcpy(ram + (first & 6), (void *)(first & ~1ul), size);
	for (int i = 0; i < size; i++)
		ram[2 * size + (second & 6) + i] = ((volatile char *)(second & ~1ul))[i];

	volatile unsigned a[4] = {5}, b[4] = {0};
	if (run_copy(first, ram + (first & 6)) != twin(a))
		return 1;
	first_called(b);
	b[0] = 3;
	return run_copy(second, ram + 2 * size + (second & 6)) != second_called(b);
}
