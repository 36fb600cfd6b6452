// Two depths of stack meet after the call of use, which does return. The global
// register makes the function irregular for a second reason.
register int global __asm__("r8");
volatile int total;

__attribute__((noipa)) void use(char *p) {}
__attribute__((noipa)) void add(int x) { total += x; }

__attribute__((noipa)) int subject(int c, int d)
{
	if (c)
		use(__builtin_alloca(16));
	global = d;
	add(d);
	add(c);
	return 0;
}

int main(void)
{
	int saved = global;
	subject(1, 2);
	global = saved;
	return total != 3;
}
