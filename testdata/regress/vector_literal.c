// Clang loads a vector literal with an alignment hint, which faults unless the
// literal stays on a 16-byte boundary.
typedef int vector __attribute__((vector_size(16)));

__attribute__((noinline)) void add(vector *p) { *p += (vector){1, 22, 333, 4444}; }

__attribute__((noinline)) void store_and_add(vector *p, int n)
{
	if (n > 3)
		p[1][0] = n;
	*p += (vector){5, 22, 333, 4444};
}

int main(void)
{
	vector v[2] = {0};
	add(v);
	store_and_add(v, 2);
	return v[0][0] != 6 || v[0][3] != 8888;
}
