// r4 is a global variable. A function that never mentions it still may not borrow
// it, even with a save, while a callee reads it.
register int global __asm__("r4");

__attribute__((noipa)) int get(void) { return global; }

int (*volatile getter)(void) = get;

__attribute__((noipa)) int between(int a, int b)
{
	int first = getter();
	return (first + a) * b + getter();
}

int main(void)
{
	int saved = global;
	global = 100;
	int result = between(2, 3);
	global = saved;
	return result != 406;
}
