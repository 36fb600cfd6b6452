// An exception passes through frames that keep floating-point values in callee-saved
// registers, which only their unwind data gives back.
extern "C" int printf(const char *, ...);

#define KEEP __attribute__((noinline))

static KEEP double checked(double x) {
	if (x > 40)
		throw 1;
	return x * 1.5;
}

static KEEP double grow(double x, double by) {
	double sum = x + by;
	for (int i = 0; i < 4; i++)
		sum = checked(sum * by) + sum + by * x;
	return sum;
}

static KEEP double guarded(double x, double step) {
	double total = x * step;
	for (int i = 0; i < 4; i++) {
		try {
			total += grow(x, step) * step;
		} catch (int) {
			total -= x * step;
		}
		x += step;
	}
	return total + x;
}

int main() { printf("%d\n", int(1000 * guarded(0.5, 0.75))); }
