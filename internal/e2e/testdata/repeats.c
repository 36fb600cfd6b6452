/* Code that repeats itself in each of the ways that -Os and -Oz look for. */
#include <stdio.h>

#define APART __attribute__((noipa))

struct counter { int hits, misses, total, last; };
volatile int log_level, sink;

APART void report(const struct counter *c, int code, int level, int weight) { sink += c->total * code + level - weight; }
APART int opaque(int x) { return x; }

#define TALLY(c, x) do { (c)->hits += 3; (c)->total += (c)->hits * (x); (c)->last ^= (c)->total >> 2; (c)->misses -= (c)->last & 15; } while (0)
#define USER(name, k) \
	APART int name(struct counter *c, int x) { \
		int a = opaque(x + k), b = opaque(a * k); \
		TALLY(c, x); \
		report(c, 1000, 77, 123); \
		return opaque(a) + b * k; \
	}
USER(first, 3) USER(second, 5) USER(third, 9) USER(fourth, 11) USER(fifth, 13) USER(hot_one, 19) USER(Timer_IRQHandler, 21)

__attribute__((section(".ramfunc"))) USER(in_ram, 23)

/* Nothing calls these, and sharing must not keep them or what they call. */
APART void only_for_unused(int x) { sink = x * 12345; }
#define UNUSED(name, k) APART int name(struct counter *c, int x) { opaque(k); TALLY(c, x); only_for_unused(c->last * 77 + 1); return k; }
UNUSED(unused_a, 1) UNUSED(unused_b, 2) UNUSED(unused_c, 3)

APART int in_loop(struct counter *c, int n) {
	while (opaque(n--))
		TALLY(c, n);
	return c->last;
}

#define MIX(name) APART int name(int x, int y) { return x > y ? (x * 31 ^ y >> 3) + sink : (y * 17 | x << 5) - log_level; }
static MIX(hidden_a)
static MIX(hidden_b)
MIX(named_a)
MIX(named_b)
int (*volatile addresses[])(int, int) = {named_a, named_b};

APART unsigned device_a(unsigned x) { return (x ^ 0x40021357) * 0x9e3779b1; }
APART unsigned device_b(unsigned x) { return (x + 0x40021357) ^ 0x9e3779b1; }

int main(void) {
	struct counter c = {1, 2, 3, 4};
	int sum = first(&c, 1);
	sum += second(&c, 2);
	sum += third(&c, 3);
	sum += fourth(&c, 4);
	sum += fifth(&c, 5);
	sum += hot_one(&c, 6);
	sum += Timer_IRQHandler(&c, 7);
	sum += in_ram(&c, 8);
	sum += in_loop(&c, 4);
	sum += hidden_a(sum & 255, c.hits) + hidden_b(c.hits, sum & 255) + addresses[0](1, 2) + addresses[1](2, 1);
	printf("%d %d %d %d %u\n", sum, c.last, sink, addresses[0] != addresses[1], device_a(sum) + device_b(sum));
	return 0;
}
