/* Calls each of the kernels with many inputs, and reports its result and all that it may
   have written. This file is never rewritten. */
#include <stdarg.h>

#include "kernels.h"

static unsigned seed = 1;

static __attribute__((noinline)) unsigned random_word(void) {
	seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
	return seed;
}

/* Half of these lie where conditions change. */
static __attribute__((noinline)) int any(void) {
	static const int edges[16] = {0, 1, 2, 3, 4, 5, 6, -1, -2, 100, 255, 256, 300, -301, INT32_MAX, INT32_MIN};
	unsigned x = random_word();
	return x & 256 ? edges[x & 15] : (int)random_word();
}

static int64_t any_wide(void) { return random_word() & 1 ? any() : (int64_t)((uint64_t)any() << 32 | (unsigned)any()); }
static void note_wide(uint64_t x) { note(x), note(x >> 32); }
static int callback(int a, int b) { return note(a), note(b), any(); }

void fill(void *bytes, size_t size) {
	for (uint8_t *p = bytes; size--;)
		*p++ = random_word();
}

int outside(int a, int b, int c, int d, int e, int64_t f, int g) {
	note(a), note(b), note(c), note(d), note(e), note_wide(f), note(g);
	/* A callee owns its arguments. */
	*(volatile int *)&e = *(volatile int *)&g = *(volatile int *)&a = -1;
	return any();
}

int outside_list(int count, ...) {
	va_list args;
	va_start(args, count);
	while (count--)
		note(va_arg(args, int));
	va_end(args);
	return any();
}

static __attribute__((noinline)) void call_traced(void) { note(traced(any())); }
void called_from(void *address) { note((uintptr_t)address - (uintptr_t)call_traced < 128); }

static struct { int before[4], words[12]; uint8_t bytes[40]; struct record records[2]; int after[4]; } memory;

static __attribute__((noinline)) void check(unsigned result) {
	note(result), note(port);
	note_bytes(&memory, sizeof memory);
	note_bytes(totals, sizeof totals);
}

int main(void) {
	for (unsigned round = 0; round < 60; round++) {
		int a = any(), b = any(), c = any(), n = round % 12;
		fill(&memory, sizeof memory);
		for (int i = 0; i < 12; i++)
			memory.words[i] = any();
		check(crowded(memory.words, n));
		double blended = blend(a >> 22, (b >> 28) * 0.625f, n / 3, memory.words);
		note_bytes(&blended, sizeof blended);
		sort(memory.words, n);
		check(search(memory.words, n, round & 1 ? a : memory.words[n / 3]));
		check(dense(n, a, b));
		check(sparse(a, b) + sparse(b, c) * 3 + sparse(c, a) * 5);
		check(interpret(memory.bytes, 2 * n, c));
		check(threaded(memory.bytes, n));
		check(escaped(a, b));
		check(two_buffers(c, round));
		check(variable_frame(n, a));
		check(many(a, b, c, any(), any(), any(), any(), any_wide()));
		check(forward(round, a, b, c, any(), any(), any()));
		note_wide(listed("ilidlii" + round % 2 * 7, a, any_wide(), b, (double)(c >> 4), any_wide(), c, 7));
		struct five v = by_value(a, (struct five){{b, c, any(), any(), any()}});
		note_bytes(&v, sizeof v);
		note_wide(wide(any_wide(), any_wide(), any()));
		check(compare_wide(any_wide(), any_wide()) + 16 * compare_wide(a, round & 1 ? a : b));
		update(memory.records, a);
		check(choices(a, b, c) + 3 * choices(c, a, n));
		check(recurse(n / 2, b));
		check(dispatch(callback, round, c));
		check(partly_set(a, b));
		check(device(c));
		call_traced();
		check(protocol(memory.bytes, round * 7 % 35, random_word()));
	}
	return 0;
}
