// A function follows its saved frame pointer into its caller's frame, so the caller must
// keep its own although it has no use for it.
volatile int calls;

__attribute__((noinline)) void *subject(void) { return __builtin_return_address(1); }

__attribute__((noinline)) int middle(void)
{
	void *seen = subject();
	calls++;
	return seen == __builtin_return_address(0);
}

__attribute__((noinline)) void *blind(void)
{
	void *seen = subject();
	calls++;
	return seen;
}

int main(void)
{
	char *here = (char *)main, *seen = blind();
	return !middle() || seen < here || seen > here + 200;
}
