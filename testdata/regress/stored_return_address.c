// A function that has no need to save its return address stores it as data.
__attribute__((noinline)) void *subject(int i, void *other)
{
	void *volatile table[4];
	table[0] = table[1] = other;
	table[2] = __builtin_return_address(0);
	table[3] = 0;
	return table[i];
}

__attribute__((noinline)) void *plain(int i, void *other)
{
	void *table[4] = { other, other, __builtin_return_address(0), 0 };
	return table[i];
}

volatile int two = 2;

int main(void)
{
	char *here = (char *)main, *a = subject(two, 0), *b = plain(two, 0);
	return a < here || a > here + 400 || b < here || b > here + 400;
}
