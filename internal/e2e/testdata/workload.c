// Gives every pass something to do, and prints what came of it.
#include <stdio.h>

#define OPAQUE __attribute__((noipa))

OPAQUE unsigned stir(unsigned x) { return x * 2654435761u >> 3; }

// More values live across calls than ARM has registers for.
OPAQUE unsigned pressure(unsigned a)
{
	unsigned b = stir(a), c = stir(b), d = stir(c), e = stir(d), f = stir(e), g = stir(f), h = stir(g), i = stir(h);
	return stir(i) + (a ^ b) * (c ^ d) + (e - f) * (g | h) + i;
}

OPAQUE int choose(int which, int x)
{
	switch (which) {
	case 0: return x + 1;
	case 1: return x < 0 ? -x : x;
	case 2: return (signed char)x;
	case 3: return x >> 4 & 7;
	case 4: return x ? stir(x) : 0;
	case 5: return x & 16 ? 3 : 0x12345678;
	}
	return 0;
}

OPAQUE unsigned sum(const short *p, const short *end)
{
	unsigned total = 0;
	while (p != end)
		total += *p++;
	return total;
}

int main(void)
{
	short table[40];
	for (int i = 0; i < 40; i++)
		table[i] = choose(i % 7, pressure(i) - 0x7000000);
	printf("%x %x\n", sum(table, table + 40), pressure(table[3]));
	return 0;
}
