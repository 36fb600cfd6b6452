// Copying a large structure into the arguments takes many registers. On MIPS, GCC
// keeps a frame address in a scratch register across a call and stores arguments
// through it, and Clang stores from $gp what is data and not the GOT pointer.
#define NOINLINE __attribute__((noinline))

struct Big { unsigned a[30]; };

NOINLINE unsigned digest(int k, Big b, unsigned sum)
{
	b.a[k]++;
	for (unsigned x : b.a)
		sum = sum * 3 + x;
	return sum;
}

NOINLINE Big make(unsigned x)
{
	Big b;
	for (int i = 0; i < 30; i++)
		b.a[i] = x * i;
	return b;
}

NOINLINE long long six(int a, int b, int c, long long d, int e, int f) { return a + b * c + d * e - f; }

NOINLINE unsigned thrice(int x)
{
	Big b = make(x);
	unsigned r = digest(1, b, 2);
	r += six(1, 2, 3, 4, r, x);
	b.a[3] = r;
	r += digest(2, b, r);
	return r + digest(3, make(r), x);
}

int main() { return thrice(3) != 2544579188u; }
