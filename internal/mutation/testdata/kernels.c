/* One function for each kind of code that the validator has a rule for. */
#include <stdarg.h>

#include "../../../testdata/sample/sample.c"
#include "kernels.h"

#define APART __attribute__((noinline))

int totals[8];
volatile unsigned port;
static const short weights[8] = {3, -5, 700, 11, -1300, 17, 19, 23};

void sort(int *v, int n) {
	for (int i = 1; i < n; i++) {
		int x = v[i], j = i;
		for (; j > 0 && v[j - 1] > x; j--)
			v[j] = v[j - 1];
		v[j] = x;
	}
}

int search(const int *v, int n, int key) {
	int low = 0;
	while (low < n) {
		int middle = (low + n) / 2;
		if (v[middle] == key)
			return middle;
		if (v[middle] < key)
			low = middle + 1;
		else
			n = middle;
	}
	return ~low;
}

APART int dense(unsigned op, int a, int b) {
	switch (op) {
	case 0: return a + b;
	case 1: return a - b;
	case 2: note(a); /* falls through */
	case 3: return a * b;
	case 4: return a / (b & 255 | 1);
	case 5: return a >> (b & 31);
	case 7: return totals[b & 7] += a;
	case 8: return (unsigned)a % 10;
	case 9: return (short)a ^ (unsigned char)b;
	default: return 0x12345678;
	}
}

int sparse(int key, int x) {
	switch (key) {
	case -2: x ^= 0xff00; break;
	case 3: case 4: case 5: x += weights[key]; break;
	case 100: note(x); break;
	case 255: return 0;
	case 256: x = -x; break;
	}
	return x + 1;
}

int interpret(const uint8_t *code, int n, int x) {
	int stack[4] = {1, 2, 3, 4}, top = 0;
	while (n-- > 0)
		switch (*code++ & 7) {
		case 0: stack[top++ & 3] = x; break;
		case 1: x += stack[--top & 3]; break;
		case 2: x = x << 3 | (unsigned)x >> 29; break;
		case 3: if (x & 1) continue; x--; break;
		case 4: note(x); break;
		case 5: x ^= 0x5bd1e995; break;
		case 6: x = dense(top & 7, x, n); break;
		case 7: if (x & 6) break; return top;
		}
	return x;
}

int threaded(const uint8_t *code, int n) {
	static void *const steps[] = {&&add, &&twice, &&show, &&flip};
	int x = n;
#define NEXT if (n-- == 0) return x; goto *steps[*code++ & 3]
	NEXT;
add: x += 77; NEXT;
twice: x *= 2; NEXT;
show: note(x); NEXT;
flip: x = ~x; NEXT;
}

static APART void exchange(int *a, int *b) { int t = *a; *a = *b + 1; *b = t; }

int escaped(int a, int b) {
	int kept = a * 3, filled;
	struct { short x, y; char z[4]; } s = {a, b, {1, 2, 3, 4}};
	fill(&filled, sizeof filled);
	exchange(&a, &filled);
	note_bytes(&s, sizeof s);
	s.z[b & 3] = a;
	note_bytes(&s, sizeof s);
	return kept + a - filled + b;
}

int two_buffers(int a, unsigned i) {
	uint8_t bytes[24];
	int words[6], *volatile chosen = words;
	fill(bytes, sizeof bytes);
	for (int k = 0; k < 6; k++)
		words[k] = bytes[4 * k] * a;
	words[2] = 9;
	chosen[i % 6] += bytes[i % 24];
	note(words[2]);
	note_bytes(words, sizeof words);
	return words[5] + bytes[23];
}

int variable_frame(unsigned n, int x) {
	int v[n + 1], fixed = x;
	fill(v, sizeof v);
	exchange(&fixed, &v[n]);
	return outside(v[0], x, n, fixed, v[n], v[n / 2], 5) + fixed;
}

APART int many(int a, int b, int c, int d, int e, short f, signed char g, int64_t h) {
	note(a - e);
	return outside(g, f, e, d, c, h + b, a) + e * f - g;
}

int forward(int a, int b, int c, int d, int e, int f, int g) {
	if (a & 1)
		return outside_list(6, g, f, e, 1000, c, b) + d;
	if (a & 2)
		return many(b, a, d, c, g, e, f, (int64_t)a * b);
	return outside(a, b, c, d, f, e, g);
}

int64_t listed(const char *kinds, ...) {
	va_list args;
	int64_t sum = 0;
	va_start(args, kinds);
	for (; *kinds; kinds++)
		if (*kinds == 'i')
			sum = sum * 3 + va_arg(args, int);
		else if (*kinds == 'l')
			sum ^= va_arg(args, int64_t);
		else
			sum += (int)va_arg(args, double);
	va_end(args);
	return sum;
}

struct five by_value(int k, struct five v) {
	v.word[k & 3] += v.word[4];
	note_bytes(&v, sizeof v);
	return (struct five){{v.word[4], k, v.word[0] - v.word[1], 0, v.word[2] ^ v.word[3]}};
}

uint64_t wide(uint64_t a, int64_t b, unsigned shift) {
	uint64_t x = (a << (shift & 63)) + (b >> (shift >> 6 & 63));
	x -= (uint64_t)(uint32_t)a * (uint32_t)b;
	return shift & 1 ? x * 0x100000001b3 : x / (a >> 40 | 1) ^ -b;
}

int compare_wide(int64_t a, int64_t b) { return (a < b) + 2 * ((uint64_t)a >= (uint64_t)b) + 4 * (a == b) + 8 * (a > 255); }

void update(struct record *r, int x) {
	r->total += (int64_t)r->key * r->bias;
	r->key = r->low + r->tag;
	r->count += r->mode;
	if (x & 4)
		r->mode = x >> 3;
	r->low = x < -300 ? -300 : x > 300 ? 300 : x;
	r[1] = r[0];
	r->tag++;
}

int crowded(const int *v, int n) {
	int a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7], i = v[8], j = v[9], k = v[10];
	while (n-- > 0) {
		a += b ^ k, b -= c, c ^= d << 1, d += e, e = e * 5 + f, f ^= g >> 2;
		note(a);
		g += h, h -= i, i ^= j, j += k, k += a & n;
	}
	return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k;
}

int choices(int a, int b, unsigned c) {
	int x = a < b ? a : b;
	if (c > 255 || a == 3)
		x += 7;
	if (a >= 0 && b <= 4)
		x ^= c;
	else if (c - 2 < 3)
		x = 0;
	return x + (a != b) + (c ? __builtin_clz(c) : 32) + (__builtin_bswap32(c) >> 9);
}

int recurse(unsigned n, int x) { return n < 2 ? x + n : recurse(n - 1, x ^ 5) * 3 - recurse(n - 2, x + 1); }

static APART int scaled(int x, int by) { return x * by + weights[x & 7]; }
static APART int first_twin(int x, int y) { return x > y ? x * 9 - totals[1] : y * 11 + totals[2]; }
static APART int second_twin(int x, int y) { return x > y ? x * 9 - totals[1] : y * 11 + totals[2]; }
static int difference(int x, int y) { return x - y; }

int dispatch(int (*f)(int, int), unsigned which, int x) {
	int y = scaled(x, 13) + first_twin(x, which) + scaled(which, 13);
	y += (which & 1 ? f : difference)(y, x) + second_twin(which, y);
	return f(x, y);
}

int partly_set(int a, int b) {
	int x, y;
	if (a & 1)
		x = b * 7;
	if (b & 2)
		y = a - 9;
	note(a);
	if (a & 1)
		note(x);
	return b & 2 ? y : 1;
}

unsigned device(unsigned x) {
	volatile unsigned local = x;
	port = x | 0x80000001;
	for (int i = 0; i < 3; i++)
		local += port >> i;
	port &= ~0x30u;
	totals[3] = local;
	return local;
}

double blend(double a, float b, int n, const int *v) {
	for (int i = 0; i < n; i++) {
		a = a * 0.75 + (v[i] >> 20) * b;
		if (a > 1000 || b <= -2.5f)
			b = -b / 2;
		note((int)b);
	}
	return a - b;
}

/* Allocators and assertion handlers report their caller so. */
int traced(int x) {
	int twice = x * 2;
	note(twice);
	called_from(__builtin_return_address(0));
	return twice + 1;
}

int protocol(const uint8_t *bytes, unsigned n, unsigned damage) {
	static struct ring ring;
	static struct parser parser;
	note(frame_send(&ring, bytes, n));
	if (damage % 4 == 0)
		ring.bytes[damage / 4 % RING_SIZE] ^= 1;
	int length = damage % 8 == 1 ? -1 : (int)frame_receive(&parser, &ring);
	note_bytes(&ring, sizeof ring);
	note_bytes(&parser, sizeof parser);
	return length;
}
