// DWARF places p at its copy among the outgoing arguments, which does not make
// that copy, or the argument above it, private to the caller.
struct point { int x, y; };

__attribute__((noipa)) int weigh(int a, int b, int c, int d, struct point p, int z)
{
	return a + b + c + d + p.x * 100 + p.y * 1000 + z * 10000;
}

int (*volatile callee)(int, int, int, int, struct point, int) = weigh;

__attribute__((noipa)) int identity(int a) { return a; }

__attribute__((noipa)) int built(int a, int b)
{
	struct point p;
	p.x = identity(a) + 1;
	p.y = b * 3;
	int z = identity(b);
	return callee(a, b, a * b, a - b, p, z) + 1;
}

__attribute__((noipa)) int copied(int a, int b, struct point *from)
{
	struct point p = *from;
	p.x++;
	p.y += a;
	return callee(a, b, a * b, a - b, p, a ^ b) + 1;
}

int main(void)
{
	struct point p = {1, 2};
	return built(1, 2) != 26205 || copied(3, 4, &p) != 75219;
}
