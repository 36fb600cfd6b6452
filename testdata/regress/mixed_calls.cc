// Values live into catch blocks, and arguments that straddle registers and stack:
// odd-sized and packed structures, variadic ones, and those of a tail call.
#include <stdarg.h>

#define NOINLINE __attribute__((noinline))

static unsigned hash;
NOINLINE void mix(unsigned x) { hash = hash * 31 + x; }

struct Guard {
	int value;
	~Guard() { mix(value); }
};
struct Odd { short s[7]; };
struct __attribute__((packed)) Packed { char c; int x; short y; int z; };

NOINLINE void may_throw(int x)
{
	if (x & 1)
		throw x;
	if (x == 6)
		throw 1.5;
}

static NOINLINE int guarded(int x)
{
	Guard guard{x * 7};
	may_throw(x);
	return x + 1;
}

NOINLINE int catches(int a, int b, int t)
{
	int s = a * b;
	double d = a * .5;
	for (int i = 0; i < 8; i++) {
		try {
			Guard guard{s};
			t += i;
			s += guarded(i + a);
			t ^= s;
			may_throw(t & 2);
		} catch (int e) {
			s -= e + t;
			d += e;
		} catch (double e) {
			d *= e;
			t++;
		}
	}
	return s + t + (int)d;
}

NOINLINE int odd(int i, Odd a, Odd b) { return i + a.s[i] + b.s[6] + a.s[6]; }
NOINLINE int packed(char k, Packed a, Packed b) { return k + a.x + a.z + b.y + b.z; }

NOINLINE int variadic(int n, ...)
{
	va_list list, copy;
	va_start(list, n);
	va_copy(copy, list);
	int sum = va_arg(copy, int);
	while (n--) {
		sum += va_arg(list, int);
		sum += (int)va_arg(list, double);
		sum += va_arg(list, Odd).s[5];
	}
	va_end(copy);
	va_end(list);
	return sum;
}

NOINLINE long long six(int a, int b, int c, long long d, int e, int f) { return a + b * c + d * e - f; }
NOINLINE long long tail(int a, int b, int c, long long d, int e, int f) { return six(f, e, a, d + 1, b, c); }
NOINLINE _Complex double multiply_add(int a, _Complex double b, _Complex double c) { return b * c + a; }

int main()
{
	mix(catches(1, 2, 3));
	mix(catches(2, 5, 9));
	Odd a = {{1, 2, 3, 4, 5, 6, 7}}, b = a;
	b.s[6] = 9;
	mix(odd(2, a, b));
	mix(packed(1, {1, 2, 3, 4}, {5, 6, 7, 8}));
	mix(variadic(2, 1, 2.0, a, 3, 4.0, b));
	mix(tail(1, 2, 3, 4, 5, 6));
	_Complex double z = multiply_add(1, 2.0 + 3.0i, 4.0 + 1.0i);
	mix(__real__ z);
	mix(__imag__ z);
	return hash != 1408961192u;
}
