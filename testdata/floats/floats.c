/* Floating-point code of the kinds that firmware has. It prints the bits of every
   result, so any build that computes something else prints something else. */
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KEEP __attribute__((noinline))

typedef struct { float x, y, z; } vec3;
typedef struct { double re, im; } pair;
typedef struct { float kp, ki, kd, sum, last; } controller;

static void show(const char *name, double value) {
	uint32_t words[2];
	memcpy(words, &value, sizeof value);
	printf("%s %08lx\n", name, (unsigned long)(words[0] ^ words[1]));
}

KEEP float clamp(float x, float low, float high) {
	if (x < low)
		return low;
	if (x > high)
		return high;
	return x;
}

KEEP float lerp(float a, float b, float t) {
	float span = b - a;
	float part = span * t;
	return a + part;
}

KEEP float dot(const float *a, const float *b, int n) {
	float sum = 0;
	for (int i = 0; i < n; i++)
		sum += a[i] * b[i];
	return sum;
}

KEEP float biquad(const float *in, float *out, int n, float b0, float b1, float b2, float a1, float a2) {
	float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
	for (int i = 0; i < n; i++) {
		float x = in[i];
		float y = b0 * x + b1 * x1 + b2 * x2 - a1 * y1 - a2 * y2;
		x2 = x1, x1 = x, y2 = y1, y1 = y;
		out[i] = y;
	}
	return y1;
}

/* Its values live across calls. */
KEEP float steer(controller *c, float wanted, float measured, float dt) {
	float error = wanted - measured;
	float slope = clamp((error - c->last) / dt, -50, 50);
	c->sum = clamp(c->sum + error * dt, -10, 10);
	c->last = error;
	return c->kp * error + c->ki * c->sum + c->kd * slope;
}

KEEP vec3 cross(vec3 a, vec3 b) {
	vec3 c = {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
	return c;
}

KEEP vec3 unit(vec3 v) {
	float length = sqrtf(v.x * v.x + v.y * v.y + v.z * v.z);
	v.x /= length, v.y /= length, v.z /= length;
	return v;
}

KEEP pair square(pair p) { return (pair){p.re * p.re - p.im * p.im, 2 * p.re * p.im}; }

KEEP int escapes(double re, double im) {
	double x = 0, y = 0;
	int n;
	for (n = 0; n < 50 && x * x + y * y < 4; n++) {
		double t = x * x - y * y + re;
		y = 2 * x * y + im;
		x = t;
	}
	return n;
}

KEEP double integrate(double (*f)(double), double from, double to, int steps) {
	double h = (to - from) / steps, sum = (f(from) + f(to)) / 2;
	for (int i = 1; i < steps; i++)
		sum += f(from + i * h);
	return sum * h;
}

KEEP double horner(double x) { return ((0.25 * x - 1.5) * x + 2) * x + 7; }

/* The values go round, which no set of moves can do without a spare register. */
KEEP double rotate(double a, double b, double c, int n) {
	while (n-- > 0) {
		double t = a;
		a = b, b = c, c = t + 1;
	}
	return a * 100 + b * 10 + c;
}

/* More values than there are registers, and more arguments. */
KEEP float crowd(float a, double b, float c, double d, float e, float f, double g, float h, double i, double j, double k, float l, float m) {
	float p = a + c, q = e - f, r = h * l, s = m + a, t = p * q, u = r - s, v = t + u, w = lerp(p, q, r);
	double x = b + d, y = g - i, z = j * k, o = horner(x);
	for (int n = 0; n < 3; n++) {
		p += q, q += r, r += s, s += t, t += u, u += v, v += w, w += a;
		x += y, y += z, z += o, o += b;
	}
	return p + q + r + s + t + u + v + w + (float)(x + y + z + o) + a + c + e + f + h + l + m + (float)(d + g + i + j + k);
}

KEEP float mix(int a, float b, int c, double d, float e) { return a * b + (float)(c * d) - e; }

KEEP double total(int n, ...) {
	va_list list;
	double sum = 0;
	va_start(list, n);
	while (n-- > 0)
		sum += va_arg(list, double);
	va_end(list);
	return sum;
}

/* The same bytes are a number and its bits. */
KEEP float inverse_root(float x) {
	union { float f; uint32_t bits; } u = {x};
	u.bits = 0x5f3759df - (u.bits >> 1);
	return u.f * (1.5f - 0.5f * x * u.f * u.f);
}

KEEP double halves(double x) {
	union { double d; uint32_t words[2]; uint8_t bytes[8]; } u, v;
	u.d = x * 3, v.d = x;
	u.words[0] ^= 1u << 19, u.words[1] ^= 1u << 19;
	v.bytes[3] ^= 4;
	return u.d + v.d;
}

KEEP void split(float x, float *whole, float *part) { *whole = (float)(int)x, *part = x - *whole; }

KEEP float through_pointers(float x) {
	float whole, part, scale = x * 2;
	split(x, &whole, &part);
	return whole * scale + part;
}

/* An optimising GCC keeps values in the scratch registers that this does not write. */
static KEEP float scaled(float x) {
	volatile float copy = x;
	return copy * 3;
}

static __attribute__((noinline, optimize("O0"))) float offset(float x) {
	float a = x + 1, b = x + 2, c = a * b;
	return c - a * x + b;
}

KEEP float across(float a, float b, float c, float d) {
	float x = scaled(a), y = offset(b);
	return x * a + y * b + offset(c) * d + c;
}

KEEP float complex turn(float complex z, float complex by) { return z * by + 1; }

KEEP float choose(int which, float a, float b) {
	float result;
	switch (which) {
	case 0: result = a + b; break;
	case 1: result = a; break;
	case 2: result = b; break;
	case 3: result = -0.0f; break;
	case 4: result = lerp(b, a, 0.25f); break;
	default: result = a > b ? a : b;
	}
	return result;
}

int main(void) {
	float in[16], out[16], position = 0;
	controller c = {1.5f, 0.25f, 0.01f, 0, 0};
	for (int i = 0; i < 16; i++)
		in[i] = lerp(-3, 5, i / 7.0f);
	show("biquad", biquad(in, out, 16, 0.2f, 0.4f, 0.2f, -0.5f, 0.3f));
	show("dot", dot(in, out, 16) + dot(in, out, 0));
	for (int i = 0; i < 20; i++)
		position += steer(&c, 10, position, 0.1f) * 0.1f;
	show("steer", position);
	vec3 v = unit(cross((vec3){1, 2, 3}, (vec3){-2, 0.5f, 4}));
	show("cross", v.x + 2 * v.y + 4 * v.z);
	pair p = square(square((pair){0.5, -1.25}));
	show("square", p.re - 3 * p.im);
	show("escapes", escapes(0.3, 0.6) + 100 * escapes(-0.75, 0.2));
	show("integrate", integrate(horner, -1, 3, 12));
	show("rotate", rotate(1, 2, 3, 7));
	show("crowd", crowd(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13));
	show("mix", mix(3, 1.5f, -2, 0.125, 7));
	show("total", total(3, 1.5, (double)position, -4.0));
	show("inverse_root", inverse_root(7));
	show("halves", halves(1.1));
	show("through_pointers", through_pointers(6.625f));
	show("across", across(1.5f, -2, 3.25f, position));
	float complex z = turn(1 + 2 * I, 0.5f - I);
	show("turn", crealf(z) + 8 * cimagf(z));
	for (int i = 0; i < 6; i++)
		show("choose", choose(i, 2.5f, position));
	return 0;
}
